// A cube of a lattice's sites, and vectors on it. One process holds the whole lattice.
#pragma once

#include "core/particles.hpp"

namespace manticore {

// The sites from `first` to before `first + side`, along every axis.
struct Cube {
  int first = 0, side = 0;

  MC_KERNEL Index sites() const { return Index(side) * side * side; }
  MC_KERNEL bool contains(int i) const { return i >= first && i < first + side; }
  MC_KERNEL bool contains(Node site) const {
    return contains(site.x) && contains(site.y) && contains(site.z);
  }
  // On a lattice with so many times more sites along a side.
  Cube refined(int ratio) const { return {first * ratio, side * ratio}; }
};

// A vector for each site of a cube, in C order. On a lattice that is `ratio` times finer, each
// stands for a block of particles.
template <class T>
struct CubeVectors {
  Vec3<T>* data = nullptr;
  Cube cube;
  int ratio = 1;

  // Zero outside the cube.
  template <class Lanes>
  MC_KERNEL Vec3<typename Lanes::Value> at(Batch batch) const {
    Vec3<typename Lanes::Value> result{};
    const int x = batch.site.x / ratio, y = batch.site.y / ratio;
    if (!cube.contains(x) || !cube.contains(y)) return result;
    const Vec3<T>* row = data + (Index(x - cube.first) * cube.side + y - cube.first) * cube.side;
    MC_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      result[axis] = Lanes::gather([&](int lane) {
        const int z = (batch.site.z + lane) / ratio;
        return cube.contains(z) ? row[z - cube.first][axis] : T(0);
      });
    }
    return result;
  }
};

// The adjoint of `at`, times `scale`: overwrites each of `sums` from its block of `vectors`.
template <class Backend, class T, class V>
void collect(Backend& backend, Lattice lattice, const Vec3<V>* vectors, T scale,
             CubeVectors<T> sums) {
  using Lanes = typename Backend::Lanes;
  const int side = sums.cube.side, first = sums.cube.first, ratio = sums.ratio;
  backend.for_each_in({side, side, side}, [=] MC_DEVICE(Node site) {
    Vec3<T> sum{};
    for (int x = (first + site.x) * ratio; x < (first + site.x + 1) * ratio; ++x) {
      for (int y = (first + site.y) * ratio; y < (first + site.y + 1) * ratio; ++y) {
        const Vec3<V>* row = vectors + lattice.batch(x, y, 0).index;
        for (int z = (first + site.z) * ratio; z < (first + site.z + 1) * ratio; ++z) {
          for (int axis = 0; axis < 3; ++axis) {
            sum[axis] += Lanes::at(row[z / Lanes::kWidth][axis], z % Lanes::kWidth);
          }
        }
      }
    }
    sums.data[Slab{side, 0, side}.dense_offset(site)] = sum * scale;
  });
}

}  // namespace manticore
