// The host's memory for a `Buffer`: aligned, and in huge pages where it is large.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "core/buffer.hpp"
#include "cpu/cache.hpp"
#include "cpu/threads.hpp"

namespace manticore::cpu {

class Memory {
 public:
  static void* allocate(Index bytes) {
    void* memory = std::aligned_alloc(alignment(bytes), padded(bytes));
    if (!memory) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    // A line along x touches one small page per plane, which would thrash the TLB.
    if (alignment(bytes) == kHugePage) madvise(memory, padded(bytes), MADV_HUGEPAGE);
#endif
    return memory;
  }
  static void release(void* memory) { std::free(memory); }

  // Of a whole allocation.
  static void clear(void* memory, Index bytes) {
    const Index total = padded(bytes);
    parallel_for((total + kHugePage - 1) / kHugePage, [=](Index page) {
      std::memset(static_cast<char*>(memory) + page * kHugePage, 0,
                  std::min(kHugePage, total - page * kHugePage));
    });
  }
  static void upload(void* to, const void* from, Index bytes) {
    std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
  }

 private:
  static constexpr Index kHugePage = 2 << 20;

  static Index alignment(Index bytes) { return bytes >= kHugePage ? kHugePage : kCacheLine; }
  static Index padded(Index bytes) { return round_up(bytes, alignment(bytes)); }
};

template <class Element>
using Buffer = manticore::Buffer<Memory, Element>;

}  // namespace manticore::cpu
