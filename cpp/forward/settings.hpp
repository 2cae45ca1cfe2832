// What defines a particle model. Lengths are in voxels of the noise grid.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "core/cube.hpp"
#include "kernels/light_cone.hpp"

namespace manticore {

// The combination first * psi1 + second * psi2 of the two Lagrangian displacement fields.
struct LptMix {
  double first = 0, second = 0;

  int order() const { return second != 0 ? 2 : first != 0; }
};

// One step of every integrator, for the move u that a particle makes between two forces:
//   u <- keep * u + kick * A(x) + lpt;   x <- x + u,   where div A = -delta.
struct Step {
  double keep, kick;
  LptMix lpt;
};

struct Schedule {
  LptMix position, move;  // x and u before the first step
  std::vector<Step> steps;
  double velocity_per_move;  // at the end, dx/dln(a) = velocity_per_move * u + velocity
  LptMix velocity;
  // If given, x and u start as LPT's displacement and dx/dln(a), at the epoch of each site.
  std::optional<LightCone<double>> light_cone{};

  bool moves() const { return !steps.empty() || velocity_per_move != 0; }
  int lpt_order() const {
    return std::max({1, position.order(), move.order(), order_after_start()});
  }
  int order_after_start() const {
    int order = velocity.order();
    for (const Step& step : steps) order = std::max(order, step.lpt.order());
    return order;
  }
};

enum class Assignment { kCic, kTsc };

// Within so many voxels of a zoom's faces, its particles are disturbed and are not painted.
inline constexpr int kZoomMargin = 3;

struct ModelSettings {
  int n;
  int particle_factor = 1, force_factor = 1;
  bool centred_lattice = true;
  Assignment assignment = Assignment::kCic;
  // A gradient stores this many of the first steps, and finds the others by running time backwards.
  int taped_steps = 0;
  std::vector<double> amplitude;  // sqrt(P n^3 / L^3), indexed by the integer k^2
  Schedule schedule;
  Vec3<double> centre{};  // the box's, from the observer
  // Unless this cube of voxels is empty, only it has the particle and force factors above.
  Cube zoom{};
  int outer_force_factor = 1;

  // Of the whole box around a zoom, with one particle for each voxel.
  ModelSettings outer() const {
    ModelSettings result = *this;
    result.particle_factor = 1;
    result.force_factor = outer_force_factor;
    return result;
  }
  // For a stepper that takes those voxels as a periodic box.
  ModelSettings within(Cube voxels) const {
    ModelSettings result = *this;
    result.n = voxels.side;
    return result;
  }

  // Where the first lattice site of that voxel along the diagonal lies, in lattice spacings from
  // the observer.
  template <class T>
  Vec3<T> first_site(int voxel = 0) const {
    const auto along = [&](int i) {
      return T((centre[i] - 0.5 * n + voxel) * particle_factor + lattice_shift());
    };
    return {along(0), along(1), along(2)};
  }
  int particles_per_side() const { return n * particle_factor; }
  double lattice_shift() const { return centred_lattice ? 0.5 : 0.0; }
};

}  // namespace manticore
