// White noise to density through LPT, time steps and painting, and the adjoint of the whole.
#pragma once

#include <stdexcept>

#include "forward/painter.hpp"

namespace manticore {

// Arrays are this process's slab of the noise grid, in C order.
template <class Backend>
class ParticleModel {
  using T = typename Backend::Real;

 public:
  // Allocates no field: each is made when it is first needed, and then kept.
  ParticleModel(Backend& backend, const ModelSettings& settings)
      : backend_(backend),
        lattice_(backend.lattice(settings.particles_per_side())),
        scratch_bytes_(backend.scratch_bytes(
            settings.n * std::max(settings.particle_factor, settings.force_factor))),
        lpt_(backend, settings),
        stepper_(backend, settings),
        painter_(backend, settings) {}

  // What a value and gradient needs.
  Index bytes() const {
    return lpt_.bytes() + stepper_.bytes() + painter_.bytes() + scratch_bytes_;
  }
  bool can_pull_back() const { return recorded_; }

  void density(const T* noise, T* contrast, bool record) {
    evolve(noise, record);
    painter_.observed_density(stepper_.particles(), contrast);
    recorded_ = record;
  }

  void pullback(const T* cotangent, T* gradient) {
    if (!recorded_) throw std::logic_error("a pullback needs a recorded forward run");
    recorded_ = stepper_.adjoint_keeps_state();
    painter_.observed_density_adjoint(stepper_.particles(), cotangent, stepper_.cotangents());
    lpt_.adjoint(stepper_.adjoint(), gradient);
  }

  void real_space_fields(const T* noise, T* contrast, T* momentum) {
    evolve(noise, false);
    painter_.density(stepper_.particles().position, contrast);
    painter_.momentum(stepper_.particles(), momentum);
  }

  // Each particle's displacement and dx/dln(a), as arrays of shape (3, lattice).
  void particles(const T* noise, T* displacement, T* velocity) {
    evolve(noise, false);
    const auto particles = stepper_.particles();
    store_vectors(backend_, lattice_, displacement,
                  [=] MC_DEVICE(Batch batch) { return particles.position[batch.index]; });
    store_vectors(backend_, lattice_, velocity,
                  [=] MC_DEVICE(Batch batch) { return particles.velocity(batch); });
  }

 private:
  void evolve(const T* noise, bool record) {
    recorded_ = false;
    lpt_.forward(noise, stepper_.displacements());
    stepper_.forward(record);
  }

  Backend& backend_;
  Lattice lattice_;
  Index scratch_bytes_;
  Lpt<Backend> lpt_;
  Stepper<Backend> stepper_;
  Painter<Backend> painter_;
  bool recorded_ = false;
};

}  // namespace manticore
