// Particles hold displacements from their lattice sites, and are stored in batches: one SIMD
// register's worth of neighbours along z.
#pragma once

#include <cmath>

#include "core/mesh.hpp"

namespace manticore {

struct Batch {
  Index index;  // into a particle array
  Node site;    // of the first lane
  int count;    // lanes that hold a particle; the rest pad the row and have no mass
};

struct Lattice {
  Slab slab;
  int lanes;

  MC_KERNEL int batches_per_row() const { return (slab.n + lanes - 1) / lanes; }
  MC_KERNEL Index batches() const { return Index(slab.planes) * slab.n * batches_per_row(); }
  MC_KERNEL Batch batch(int x, int y, int in_row) const {
    const int z = in_row * lanes;
    return {(Index(x) * slab.n + y) * batches_per_row() + in_row,
            {x, y, z},
            slab.n - z < lanes ? slab.n - z : lanes};
  }
  MC_KERNEL Batch batch(Index index) const {
    const int row = int(index / batches_per_row());
    return batch(row / slab.n, row % slab.n, int(index - Index(row) * batches_per_row()));
  }
  // The lattice indices of a batch's particles, over the whole box.
  template <class Lanes>
  MC_KERNEL Vec3<typename Lanes::Value> sites(Batch batch) const {
    using T = typename Lanes::Real;
    return {Lanes::broadcast(T(slab.first_plane + batch.site.x)), Lanes::broadcast(T(batch.site.y)),
            Lanes::iota() + T(batch.site.z)};
  }
  // The same, counted from `first` in place of 0.
  template <class Lanes, class T>
  MC_KERNEL Vec3<typename Lanes::Value> sites(Batch batch, Vec3<T> first) const {
    const auto indices = sites<Lanes>(batch);
    return {indices[0] + first[0], indices[1] + first[1], indices[2] + first[2]};
  }
};

// Where a stencil lies on a mesh.
template <class Lanes>
struct Location {
  Vec3<typename Lanes::Integer> corner;  // its lowest node, within the window
  Vec3<typename Lanes::Value> fraction;  // the particle's place in its cell, in [0, 1]
};

// Maps particles to a mesh: position in cells = site * per_site + origin + displacement *
// per_voxel.
template <class T>
struct Placement {
  Lattice lattice;
  int cells;
  T per_site, origin, per_voxel;

  template <class Stencil>
  MC_KERNEL T corner_origin() const {
    return origin + T(Stencil::kCornerOffset);
  }

  // The planes, not wrapped, that hold any stencil's corner, for particles from lattice plane x
  // with displacements along x in that range. If those are huge or not finite, it is the whole box.
  MC_KERNEL PlaneRange corner_planes(int x, T lowest, T highest) const {
    constexpr T kFarthest = 1e5, kRounding = 0.05;
    const T start = T(lattice.slab.first_plane + x) * per_site + origin;
    const T first = start + lowest * per_voxel, last = start + highest * per_voxel;
    if (!(first > -kFarthest && last < kFarthest)) return {0, cells};
    return {int(std::floor(first - kRounding)) - 2, int(std::floor(last + kRounding))};
  }

  // `window` is the slab of a mesh that covers the particles' `corner_planes`.
  template <class Stencil, class Lanes>
  MC_KERNEL Location<Lanes> locate(Slab window, Batch batch,
                                   const Vec3<typename Lanes::Value>& displacement) const {
    const auto sites = lattice.sites<Lanes>(batch);
    Location<Lanes> location;
    MC_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      // The site's whole cells are kept apart, so that precision does not depend on the box size.
      const auto start = sites[axis] * per_site + corner_origin<Stencil>();
      const auto whole = Lanes::floor(start);
      const auto rest = (start - whole) + displacement[axis] * per_voxel;
      const auto moved = Lanes::floor(rest);
      location.fraction[axis] = rest - moved;
      const auto corner = axis == 0 ? whole + moved - T(window.first_plane) : whole + moved;
      const auto boxes = Lanes::floor((corner + T(0.5)) * (T(1) / T(cells)));
      location.corner[axis] =
          Lanes::index_below(corner - boxes * T(cells), axis == 0 ? window.planes : cells);
    }
    return location;
  }
};

}  // namespace manticore
