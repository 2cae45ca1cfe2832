// The particle-mesh potential, whose gradient is the force A with div A = -delta.
#pragma once

#include <numeric>

#include "forward/settings.hpp"
#include "kernels/force.hpp"
#include "kernels/poisson.hpp"

namespace manticore {

template <class Backend>
class Gravity {
  using T = typename Backend::Real;
  using V = typename Backend::Lanes::Value;

 public:
  Gravity(Backend& backend, const ModelSettings& settings)
      : Gravity(backend, place(backend, settings), settings.n) {}

  // Lengths are in `voxels`, of which the box has so many along a side.
  Gravity(Backend& backend, const Placement<T>& placement, int voxels)
      : backend_(backend),
        placement_(placement),
        green_(green_function(placement, voxels)),
        field_(backend, placement.cells) {}

  // The mesh is shifted so that undisplaced particles lie as far from its nodes as they can: at
  // cell centres, when it is a whole number of times finer than the lattice.
  static Placement<T> place(Backend& backend, const ModelSettings& settings) {
    const double particles = settings.particle_factor;
    return {backend.lattice(settings.particles_per_side()), settings.n * settings.force_factor,
            T(settings.force_factor / particles),
            T(0.5 * std::gcd(settings.force_factor, settings.particle_factor) / particles),
            T(settings.force_factor)};
  }

  Index bytes() const { return field_.bytes(); }
  Placement<T> placement() const { return placement_; }

  // The mesh for `read_force`.
  Mesh<T> potential(const Vec3<V>* position) { return solve_for_mass(position, green_); }
  template <class Filter>
  Mesh<T> potential(const Vec3<V>* position, const Filter& filter) {
    return solve_for_mass(position, Filtered<T, Filter>{green_, filter});
  }

  // Given the forces' cotangent (times `scale`), the mesh for `deposit_adjoint`.
  Mesh<T> potential_adjoint(const Vec3<V>* position, const Vec3<V>* cotangent, T scale) {
    return solve<ForceStencil>(
        position, green_, [=] MC_DEVICE(Batch batch, const Vec3<V>& fraction, auto& sink) {
          read_force_adjoint<T>(cotangent[batch.index] * scale, fraction, sink);
        });
  }

  MC_LAUNCHERS

  template <class Green>
  Mesh<T> solve_for_mass(const Vec3<V>* position, const Green& green) {
    return solve<Cic>(position, green, [] MC_DEVICE(Batch, const Vec3<V>& fraction, auto& sink) {
      deposit<Cic, T>(V{} + T(1), fraction, sink);
    });
  }

 private:
  // Turns particle counts into -phi, scaled so that differences between cells are per voxel.
  static InverseLaplacian<T> green_function(const Placement<T>& placement, int voxels) {
    const double ratio = double(placement.cells) / placement.lattice.slab.n;
    return {placement.cells, double(voxels), -ratio * ratio * ratio * placement.per_voxel};
  }

  template <class Stencil, class Green, class Deposit>
  Mesh<T> solve(const Vec3<V>* position, const Green& green, const Deposit& deposit) {
    backend_.template scatter<Stencil>(field_, placement_, position, deposit);
    field_.convolve(green);
    return backend_.fill_ghosts(field_);
  }

  Backend& backend_;
  Placement<T> placement_;
  InverseLaplacian<T> green_;
  typename Backend::Field field_;
};

}  // namespace manticore
