// Particles hold displacements from their lattice sites, and are stored in batches: one SIMD
// register's worth of neighbours along z.
#pragma once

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
};

// Where a stencil lies on a mesh.
template <class Lanes>
struct Location {
  Vec3<typename Lanes::Integer> corner;  // its lowest node, in [0, n)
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

  template <class Stencil, class Lanes>
  MC_KERNEL Location<Lanes> locate(Batch batch,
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
      const auto corner = whole + moved;
      const auto boxes = Lanes::floor((corner + T(0.5)) * (T(1) / T(cells)));
      location.corner[axis] = Lanes::index_below(corner - boxes * T(cells), cells);
    }
    return location;
  }
};

}  // namespace manticore
