// Zeroed memory that is allocated on first use and then kept.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "core/portability.hpp"

namespace manticore {

// `Memory` is the host's or a device's. It can allocate, clear, upload and release bytes.
template <class Memory, class Element>
class Buffer {
 public:
  explicit Buffer(Index size) : size_(size) {}
  explicit Buffer(std::span<const Element> values) : size_(values.size()) {
    Memory::upload(data(), values.data(), bytes());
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
  struct Release {
    void operator()(Element* memory) const { Memory::release(memory); }
  };

  void allocate() const {
    const Index size = std::max<Index>(bytes(), 1);
    memory_.reset(static_cast<Element*>(Memory::allocate(size)));
    Memory::clear(memory_.get(), size);
  }

  Index size_;
  mutable std::unique_ptr<Element, Release> memory_;
};

}  // namespace manticore
