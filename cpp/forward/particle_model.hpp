// White noise to fields through LPT, time steps and painting, and the adjoint of the whole.
//
// With a zoom there are two sets of particles: coarse ones in the whole box, and fine ones in a
// cube. The fine ones are a periodic box of their own, with `OuterForce` to make up the difference.
#pragma once

#include <deque>
#include <optional>
#include <span>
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

  // What those fields and their gradient need.
  Index bytes(std::span<const Painted> wanted) const {
    const bool redshift_space =
        std::any_of(wanted.begin(), wanted.end(), [](Painted x) { return x.redshift_space; });
    Index total = outer_force_ ? outer_force_->bytes() : 0;
    Index scratch = 0;
    for (const Level& level : levels_) {
      total += level.lpt.bytes(weights_of(wanted)) + level.stepper.bytes() +
               level.painter.bytes(redshift_space);
      scratch = std::max(scratch, backend_.scratch_bytes(level.widest_mesh, level.lattice));
    }
    return total + scratch;
  }
  bool can_pull_back() const { return !recorded_.empty(); }

  // One simulation gives each of the `wanted` fields, in the matching array.
  void paint(const T* noise, std::span<const Painted> wanted, std::span<T* const> fields,
             bool record) {
    recorded_.clear();
    for (Level& level : levels_) {
      level.evolve(noise, weights_of(wanted), record);
      level.painter.begin(level.stepper.particles());
      for (size_t i = 0; i < wanted.size(); ++i) {
        const Weight weight = wanted[i].weight;
        const AtSites<T> at_sites{is_operator(weight) ? level.lpt.operator_values(weight)
                                                      : Mesh<T>{}};
        level.painter.paint(wanted[i], fields[i], at_sites);
      }
    }
    if (record) recorded_.assign(wanted.begin(), wanted.end());
  }

  // One adjoint pass takes the cotangents of any of the recorded fields.
  void pullback(std::span<const Painted> given, std::span<const T* const> cotangents, T* gradient) {
    const auto is_recorded = [&](Painted field) {
      return std::count(recorded_.begin(), recorded_.end(), field);
    };
    if (given.empty() || !std::all_of(given.begin(), given.end(), is_recorded)) {
      throw std::logic_error("a pullback needs a recorded run that painted its fields");
    }
    if (outer_force_ || !levels_[0].stepper.adjoint_keeps_state()) recorded_.clear();
    for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
      auto& lpt = level->lpt;
      for (size_t i = 0; i < given.size(); ++i) {
        const Weight weight = given[i].weight;
        AtSites<T> at_sites;
        if (is_operator(weight))
          at_sites = {lpt.operator_values(weight), lpt.operator_cotangent(weight)};
        level->painter.paint_adjoint(given[i], cotangents[i], at_sites, level->stepper.cotangents(),
                                     i > 0);
      }
      lpt.adjoint(level->stepper.adjoint(level->coupling), gradient,
                  level == levels_.rbegin() ? Output::kReplace : Output::kAdd);
    }
  }

  // The displacement and dx/dln(a) of the whole box's particles, as arrays of shape (3, lattice).
  void particles(const T* noise, T* displacement, T* velocity) {
    recorded_.clear();
    levels_[0].evolve(noise, {}, false);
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

    void evolve(const T* noise, const Weights& weights, bool record) {
      lpt.forward(noise, stepper.displacements(), weights);
      stepper.forward(record, coupling);
    }

    Lattice lattice;
    int widest_mesh;
    Coupling<T, V>& coupling;
    Lpt<Backend> lpt;
    Stepper<Backend> stepper;
    Painter<Backend> painter;
  };

  static Weights weights_of(std::span<const Painted> fields) {
    Weights weights;
    for (const Painted& field : fields) weights.insert(field.weight);
    return weights;
  }

  Backend& backend_;
  Coupling<T, V> uncoupled_;
  std::optional<OuterForce<Backend>> outer_force_;
  std::deque<Level> levels_;
  std::vector<Painted> recorded_;
};

}  // namespace manticore
