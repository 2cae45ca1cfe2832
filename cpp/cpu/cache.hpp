// Use of the cache: prefetching, and the order in which loops visit a lattice's rows.
#pragma once

#include <algorithm>

#include "core/mesh.hpp"

namespace manticore::cpu {

inline constexpr int kCacheLine = 64;

// The address need not be valid.
inline void prefetch(const void* base, Index bytes_on) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + bytes_on));
}

// A few planes advance together along y, so the cells that they share are fetched once.
struct RowBlocks {
  static constexpr int kPlanes = 4, kRows = 16;

  Slab slab;

  int along_y() const { return (slab.n + kRows - 1) / kRows; }
  Index count() const { return Index((slab.planes + kPlanes - 1) / kPlanes) * along_y(); }

  template <class Visit>
  void for_each_row(Index block, const Visit& visit) const {
    const int first_x = block / along_y() * kPlanes, first_y = block % along_y() * kRows;
    for (int y = first_y; y < std::min(first_y + kRows, slab.n); ++y) {
      for (int x = first_x; x < std::min(first_x + kPlanes, slab.planes); ++x) visit(x, y);
    }
  }
};

// Fetches cells that later rows will need, just past a stencil along y. Neighbours are displaced
// alike, so a batch's lanes share the work.
template <class T>
void prefetch_beside(const Mesh<T>& mesh, const T* corner, int width, int lane) {
  const Index offset = mesh.offset(width / 2 - 1 + lane % 2, width + 2 + lane / 2 % 2, 0);
  prefetch(corner, offset * sizeof(T));
}

}  // namespace manticore::cpu
