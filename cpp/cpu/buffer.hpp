// Aligned, zeroed memory that is allocated on first use and then kept.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>

#include "cpu/cache.hpp"
#include "cpu/threads.hpp"

namespace manticore::cpu {

template <class Element>
class Buffer {
 public:
  explicit Buffer(Index size) : size_(size) {}
  explicit Buffer(std::span<const Element> values) : size_(values.size()) {
    std::copy(values.begin(), values.end(), data());
  }

  Element* data() const {
    if (!memory_) allocate();
    return memory_.get();
  }
  Index bytes() const { return size_ * Index(sizeof(Element)); }

  // Room for at least `size` elements. Growing discards the contents.
  Element* reserve(Index size) {
    if (size > size_) *this = Buffer(size);
    return data();
  }

 private:
  static constexpr Index kHugePage = 2 << 20;

  struct Free {
    void operator()(Element* memory) const { std::free(memory); }
  };

  void allocate() const {
    const Index alignment = bytes() >= kHugePage ? kHugePage : kCacheLine;
    const Index total = round_up(std::max<Index>(bytes(), 1), alignment);
    char* memory = static_cast<char*>(std::aligned_alloc(alignment, total));
    if (!memory) throw std::bad_alloc();
    memory_.reset(reinterpret_cast<Element*>(memory));
#ifdef MADV_HUGEPAGE
    // A line along x touches one small page per plane, which would thrash the TLB.
    if (alignment == kHugePage) madvise(memory, total, MADV_HUGEPAGE);
#endif
    parallel_for((total + kHugePage - 1) / kHugePage, [=](Index page) {
      std::memset(memory + page * kHugePage, 0, std::min(kHugePage, total - page * kHugePage));
    });
  }

  Index size_;
  mutable std::unique_ptr<Element, Free> memory_;
};

}  // namespace manticore::cpu
