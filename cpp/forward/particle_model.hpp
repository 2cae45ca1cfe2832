// White noise to density through LPT, time steps and painting, and the adjoint of the whole.
//
// With a zoom there are two sets of particles: coarse ones in the whole box, and fine ones in a
// cube. The fine ones are a periodic box of their own, with `OuterForce` to make up the difference.
#pragma once

#include <deque>
#include <optional>
#include <stdexcept>

#include "forward/outer_force.hpp"
#include "forward/painter.hpp"

namespace manticore {

// Arrays are this process's slab of the noise grid, in C order.
template <class Backend>
class ParticleModel {
  using T = typename Backend::Real;
  using V = typename Backend::Lanes::Value;

 public:
  // Allocates no field: each is made when it is first needed, and then kept.
  ParticleModel(Backend& backend, const ModelSettings& settings) : backend_(backend) {
    const Cube box{0, settings.n}, zoom = settings.zoom;
    if (!zoom.side) {
      levels_.emplace_back(backend, settings, box, Share{}, uncoupled_);
      return;
    }
    const int ratio = settings.particle_factor, side = zoom.side - 2 * kZoomMargin;
    outer_force_.emplace(backend, settings.outer(), zoom, ratio);
    levels_.emplace_back(backend, settings.outer(), box,
                         Share{{zoom.first + kZoomMargin, side}, false}, outer_force_->source);
    levels_.emplace_back(backend, settings, zoom,
                         Share{Cube{kZoomMargin, side}.refined(ratio), true}, outer_force_->sink);
  }
  ParticleModel(const ParticleModel&) = delete;

  // What a value and gradient needs.
  Index bytes() const {
    Index total = outer_force_ ? outer_force_->bytes() : 0;
    Index scratch = 0;
    for (const Level& level : levels_) {
      total += level.lpt.bytes() + level.stepper.bytes() + level.painter.bytes();
      scratch = std::max(scratch, backend_.scratch_bytes(level.widest_mesh, level.lattice));
    }
    return total + scratch;
  }
  bool can_pull_back() const { return recorded_; }

  void density(const T* noise, T* contrast, bool record) {
    evolve(noise, record);
    for (Level& level : levels_)
      level.painter.observed_density(level.stepper.particles(), contrast);
    recorded_ = record;
  }

  void pullback(const T* cotangent, T* gradient) {
    if (!recorded_) throw std::logic_error("a pullback needs a recorded forward run");
    recorded_ = !outer_force_ && levels_[0].stepper.adjoint_keeps_state();
    for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
      auto& stepper = level->stepper;
      level->painter.observed_density_adjoint(stepper.particles(), cotangent, stepper.cotangents());
      level->lpt.adjoint(stepper.adjoint(level->coupling), gradient,
                         level == levels_.rbegin() ? Output::kReplace : Output::kAdd);
    }
  }

  void real_space_fields(const T* noise, T* contrast, T* momentum) {
    evolve(noise, false);
    for (Level& level : levels_) {
      level.painter.density(level.stepper.particles().position, contrast);
      level.painter.momentum(level.stepper.particles(), momentum);
    }
  }

  // The displacement and dx/dln(a) of the whole box's particles, as arrays of shape (3, lattice).
  void particles(const T* noise, T* displacement, T* velocity) {
    recorded_ = false;
    levels_[0].evolve(noise, false);
    const auto particles = levels_[0].stepper.particles();
    store_vectors(backend_, levels_[0].lattice, displacement,
                  [=] MC_DEVICE(Batch batch) { return particles.position[batch.index]; });
    store_vectors(backend_, levels_[0].lattice, velocity,
                  [=] MC_DEVICE(Batch batch) { return particles.velocity(batch); });
  }

 private:
  // The particles of one resolution, which start in a cube of voxels.
  struct Level {
    Level(Backend& backend, const ModelSettings& settings, Cube voxels, Share share,
          Coupling<T, V>& coupling)
        : lattice(backend.lattice(voxels.side * settings.particle_factor)),
          widest_mesh(std::max(settings.particles_per_side(), voxels.side * settings.force_factor)),
          coupling(coupling),
          lpt(backend, settings, voxels),
          stepper(backend, settings.within(voxels)),
          painter(backend, settings, voxels, share) {}

    void evolve(const T* noise, bool record) {
      lpt.forward(noise, stepper.displacements());
      stepper.forward(record, coupling);
    }

    Lattice lattice;
    int widest_mesh;
    Coupling<T, V>& coupling;
    Lpt<Backend> lpt;
    Stepper<Backend> stepper;
    Painter<Backend> painter;
  };

  void evolve(const T* noise, bool record) {
    recorded_ = false;
    for (Level& level : levels_) level.evolve(noise, record);
  }

  Backend& backend_;
  Coupling<T, V> uncoupled_;
  std::optional<OuterForce<Backend>> outer_force_;
  std::deque<Level> levels_;
  bool recorded_ = false;
};

}  // namespace manticore
