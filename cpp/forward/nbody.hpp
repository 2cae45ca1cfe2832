// Particle-mesh gravity with a short-range force between pairs. It has no adjoint, and runs on one
// process.
//
// Lengths are in lattice spacings. Arrays have shape (3, lattice), in C order.
#pragma once

#include <vector>

#include "forward/isotropic.hpp"
#include "forward/painter.hpp"
#include "kernels/force_split.hpp"

namespace manticore {

inline constexpr int kForceCellsPerSite = 2;
inline constexpr double kPairReach = 3.0 / kForceCellsPerSite;

template <class Backend>
class NBody {
  using T = typename Backend::Real;
  using Lanes = typename Backend::Lanes;
  using V = typename Lanes::Value;
  template <class Element>
  using Buffer = typename Backend::template Buffer<Element>;

 public:
  NBody(Backend& backend, int n, double softening)
      : backend_(backend),
        lattice_(backend.lattice(n)),
        gravity_(mesh_gravity(backend, n)),
        window_(tabulate_window(n)),
        gain_(tabulate_gain(n * kForceCellsPerSite)),
        pairs_(kPairReach, softening),
        cell_list_(backend, lattice_.slab.cells(), n, kPairReach),
        displacement_(lattice_.batches()),
        move_(lattice_.batches()),
        sorted_(lattice_.batches()),
        position_(lattice_.slab.cells()) {}

  // What stepping needs.
  Index bytes() const {
    return gravity_.bytes() + backend_.scratch_bytes(gravity_.placement().cells, lattice_) +
           cell_list_.bytes() + displacement_.bytes() + move_.bytes() + sorted_.bytes() +
           position_.bytes();
  }

  void load(const T* displacement, const T* move) {
    load_vectors(backend_, lattice_, displacement, displacement_.data());
    load_vectors(backend_, lattice_, move, move_.data());
  }

  void store(T* displacement, T* move) {
    const Vec3<V>*x = displacement_.data(), *u = move_.data();
    store_vectors(backend_, lattice_, displacement,
                  [=] MC_DEVICE(Batch batch) { return x[batch.index]; });
    store_vectors(backend_, lattice_, move, [=] MC_DEVICE(Batch batch) { return u[batch.index]; });
  }

  // A `Step` with no LPT term.
  void step(T keep, T kick) {
    Vec3<V>*x = displacement_.data(), *u = move_.data();
    const Vec3<T>* all_forces = forces();
    const Slab slab = lattice_.slab;
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      u[i] = u[i] * keep + into_lanes(all_forces + slab.dense_offset(batch.site), batch) * kick;
      x[i] = x[i] + u[i];
    });
  }

  // The contrast on n^3 nodes by TSC, and unless `momentum` is null, (1 + delta) times the move.
  void paint(int n, T* contrast, T* momentum) {
    const T scale = T(n) / T(lattice_.slab.n);
    Painter<Backend> painter(backend_, {lattice_, n, scale, scale / 2, scale}, Assignment::kTsc);
    painter.begin({displacement_.data(), move_.data(), {}, 1, {}});
    painter.paint({Weight::kMass}, contrast);
    if (momentum) painter.paint({Weight::kVelocity}, momentum);
  }

  MC_LAUNCHERS

  // In the lattice's order. They are found in the cells' order, which keeps the mesh in the cache.
  const Vec3<T>* forces() {
    const Cells<T> cells = cell_list_.sort(positions());
    const Slab slab = lattice_.slab;
    Vec3<V>* sorted = sorted_.data();
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      sorted[batch.index] = into_lanes(cells.position + slab.dense_offset(batch.site), batch);
    });

    const auto placement = gravity_.placement();
    const Mesh<T> potential =
        gravity_.potential(sorted, MeshPart<T>{window_.data(), gain_.data(), placement.cells});
    const PairPart<Lanes> pairs = pairs_;
    const Index* origins = cell_list_.origins();
    Vec3<T>* result = cell_list_.spare();
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      const Index first = slab.dense_offset(batch.site);
      const Vec3<V> here = sorted[batch.index];
      const Vec3<V> force = read_force<Lanes>(potential, placement, batch, here).value +
                            pairs.on(cells, first, batch.count, here);
      for (int lane = 0; lane < batch.count; ++lane)
        result[origins[first + lane]] = at(force, lane);
    });
    return result;
  }

  Vec3<T>* positions() {
    Vec3<T>* result = position_.data();
    const Vec3<V>* x = displacement_.data();
    const Lattice lattice = lattice_;
    const T box = T(lattice.slab.n);
    backend_.for_each_batch(lattice, [=] MC_DEVICE(Batch batch) {
      Vec3<V> position = lattice.sites<Lanes>(batch) + x[batch.index];
      for (int axis = 0; axis < 3; ++axis) {
        position[axis] -= Lanes::floor(position[axis] / box) * box;
      }
      Vec3<T>* to = result + lattice.slab.dense_offset(batch.site);
      for (int lane = 0; lane < batch.count; ++lane) to[lane] = at(position, lane);
    });
    return result;
  }

  MC_KERNEL static Vec3<T> at(const Vec3<V>& values, int lane) {
    return {Lanes::at(values[0], lane), Lanes::at(values[1], lane), Lanes::at(values[2], lane)};
  }

  // Lanes with no particle repeat the first.
  MC_KERNEL static Vec3<V> into_lanes(const Vec3<T>* from, Batch batch) {
    Vec3<V> values;
    for (int axis = 0; axis < 3; ++axis) {
      values[axis] =
          Lanes::gather([&](int lane) { return from[lane < batch.count ? lane : 0][axis]; });
    }
    return values;
  }

 private:
  // Sorted particles have left their sites, so it takes whole positions. Unmoved ones lie at the
  // centres of its cells.
  static Gravity<Backend> mesh_gravity(Backend& backend, int n) {
    constexpr double kCells = kForceCellsPerSite;
    return {backend, {backend.lattice(n), n * kForceCellsPerSite, 0, T(0.5), T(kCells)}, n};
  }

  static std::vector<T> tabulate_window(int n) {
    std::vector<T> table(squared_wavenumber_count(n * kForceCellsPerSite));
    for (int k2 = 0; k2 < std::ssize(table); ++k2) {
      table[k2] = T(ball_window(2 * std::numbers::pi / n * std::sqrt(k2) * kPairReach));
    }
    return table;
  }

  // CIC smooths twice: when it deposits, and when it reads.
  static std::vector<T> tabulate_gain(int cells) {
    std::vector<T> table(cells, 1);
    for (int index = 1; index < cells; ++index) {
      const double x = std::numbers::pi * wavenumber(index, cells) / cells;
      table[index] = T(std::pow(x / std::sin(x), 4));
    }
    return table;
  }

  Backend& backend_;
  Lattice lattice_;
  Gravity<Backend> gravity_;
  Buffer<T> window_, gain_;
  PairPart<Lanes> pairs_;
  CellList<Backend> cell_list_;
  Buffer<Vec3<V>> displacement_, move_, sorted_;
  Buffer<Vec3<T>> position_;
};

}  // namespace manticore
