// Scatter-add without atomics. Each thread owns a range of planes, and adds what falls in them in a
// fixed order, so the result is the same to the last bit for any number of threads.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/simd.hpp"
#include "cpu/threads.hpp"

namespace manticore::cpu {

// Collects what a batch deposits, two neighbours along z at a time, then adds it lane by lane.
template <class T, class Stencil>
class Deposits {
  using Lanes = Simd<T>;
  using Value = typename Lanes::Value;
  using Pair = Vector<T, 2>;

 public:
  explicit Deposits(const Mesh<T>& mesh) : mesh_(mesh) {}

  void add_pair(int x, int y, int z, Value first, Value second) {
    values_[count_][0] = shuffle(first, second, [](int i) { return interleaved(i); });
    values_[count_][1] = shuffle(first, second, [](int i) { return interleaved(i) + kGroup / 2; });
    plane_[count_] = x;
    offset_[count_++] = mesh_.offset(x, y, z);
  }

  void apply(const Vec3<typename Lanes::Integer>& corner, int lanes, PlaneRange owned) const {
    const auto in_plane = corner[1] * mesh_.row_stride + corner[2];
    for (int lane = 0; lane < lanes; ++lane) {
      const int x = corner[0][lane];
      T* target = mesh_.data + x * mesh_.plane_stride + in_plane[lane];
      const int place = lane % kGroup / (kGroup / 2) * Lanes::kWidth + lane / kGroup * kGroup +
                        lane % (kGroup / 2) * 2;
      if (x >= owned.first && x + Stencil::kWidth - 1 <= owned.last) {
        prefetch_beside(mesh_, target, Stencil::kWidth, lane);
        MC_UNROLL
        for (int pair = 0; pair < Stencil::kPairs; ++pair) add(target, pair, place);
      } else if (x <= owned.last && x + Stencil::kWidth > owned.first) {
        MC_UNROLL
        for (int pair = 0; pair < Stencil::kPairs; ++pair) {
          if (owned.contains(x + plane_[pair])) add(target, pair, place);
        }
      }
    }
  }

 private:
  // Interleaving is cheap only within 16 bytes.
  static constexpr int kGroup = 16 / sizeof(T);

  static constexpr int interleaved(int i) {
    return i % 2 * Lanes::kWidth + i / kGroup * kGroup + i % kGroup / 2;
  }

  void add(T* corner, int pair, int place) const {
    T* target = corner + offset_[pair];
    const Pair sum = load_unaligned<Pair>(target) +
                     load_unaligned<Pair>(reinterpret_cast<const T*>(values_[pair]) + place);
    store_unaligned(target, sum);
  }

  Mesh<T> mesh_;
  int count_ = 0;
  Value values_[Stencil::kPairs][2];
  Index offset_[Stencil::kPairs];
  int plane_[Stencil::kPairs];
};

// Planes that still hold old values. Each is cleared just before its first deposit, and so is in
// cache for that. Deposits advance from the low end, and wrap round to the high one.
template <class T>
struct StalePlanes {
  Mesh<T> mesh;
  PlaneRange planes;

  void clear(PlaneRange some) const {
    if (some.count() > 0)
      std::memset(&mesh[{some.first, 0, 0}], 0, some.count() * mesh.plane_stride * sizeof(T));
  }

  void clear_around(typename Simd<T>::Integer corner, int width) {
    if (planes.count() <= 0 ||
        !Simd<T>::any((corner + width > planes.first) & (corner <= planes.last)))
      return;
    for (int lane = 0; lane < Simd<T>::kWidth; ++lane) {
      const int first = std::max<int>(corner[lane], planes.first),
                last = std::min<int>(corner[lane] + width - 1, planes.last);
      if (first > last) continue;
      if (last - planes.first <= planes.last - first) {
        clear({std::exchange(planes.first, last + 1), last});
      } else {
        clear({first, std::exchange(planes.last, first - 1)});
      }
    }
  }
};

// For each row of the lattice, its `corner_planes`.
template <class T>
void bound_rows(const Placement<T>& placement, const Vec3<typename Simd<T>::Value>* displacement,
                PlaneRange* bounds) {
  const Lattice lattice = placement.lattice;
  parallel_for(lattice.slab.planes, [=](Index x) {
    for (int y = 0; y < lattice.slab.n; ++y) {
      const auto* row = displacement + lattice.batch(x, y, 0).index;
      auto low = row[0][0], high = low, sum = low;
      for (int i = 1; i < lattice.batches_per_row(); ++i) {
        low = row[i][0] < low ? row[i][0] : low;
        high = row[i][0] > high ? row[i][0] : high;
        sum += row[i][0];
      }
      T lowest = low[0], highest = high[0];
      for (int lane = 0; lane < lattice.lanes; ++lane) {
        lowest = std::min<T>(lowest, low[lane]);
        highest = std::max<T>(highest, high[lane]);
      }
      const T nan_or_zero = T(0) * Simd<T>::sum(sum);
      bounds[x * lattice.slab.n + y] = placement.corner_planes(x, lowest + nan_or_zero, highest);
    }
  });
}

// Overwrites a window, ghosts included, with the sum of deposit(batch, fraction, deposits). Without
// `bounds`, every thread looks at every row.
template <class Stencil, class T, class Deposit>
void scatter(const Mesh<T>& mesh, const Placement<T>& placement,
             const Vec3<typename Simd<T>::Value>* displacement, const PlaneRange* bounds,
             const Deposit& deposit) {
  const int planes = mesh.slab.planes + kGhosts;
  const int owners = std::clamp(planes / Stencil::kWidth, 1, thread_count());

  parallel_for(owners, [=](Index owner) {
    const Lattice lattice = placement.lattice;
    const auto boundary = [&](Index i) {
      return int(i * (mesh.slab.planes + Stencil::kWidth - 1) / owners);
    };
    const PlaneRange owned{boundary(owner),
                           (owner + 1 == owners ? planes : boundary(owner + 1)) - 1};
    const PlaneRange corners{std::max(owned.first - Stencil::kWidth + 1, 0),
                             std::min(owned.last, mesh.slab.planes - 1)};
    const PlaneRange in_box{mesh.slab.first_plane + corners.first,
                            mesh.slab.first_plane + corners.last};
    StalePlanes<T> stale{mesh, owned};

    const RowBlocks blocks{lattice.slab};
    for (Index block = 0; block < blocks.count(); ++block) {
      blocks.for_each_row(block, [&](int x, int y) {
        const Index row = Index(x) * lattice.slab.n + y;
        if (bounds && !bounds[row].meets_periodically(in_box, mesh.slab.n)) return;
        for (int i = 0; i < lattice.batches_per_row(); ++i) {
          const Batch batch = lattice.batch(x, y, i);
          const auto [corner, fraction] = placement.template locate<Stencil, Simd<T>>(
              mesh.slab, batch, displacement[batch.index]);
          if (!Simd<T>::any((corner[0] >= corners.first) & (corner[0] <= corners.last))) continue;
          stale.clear_around(corner[0], Stencil::kWidth);
          Deposits<T, Stencil> deposits(mesh);
          deposit(batch, fraction, deposits);
          deposits.apply(corner, batch.count, owned);
        }
      });
    }
    stale.clear(stale.planes);
  });
}

}  // namespace manticore::cpu
