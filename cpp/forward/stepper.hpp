// The time loop of every integrator, and its adjoint. See `Step` for the update.
//
// A taped step keeps its positions and its force Jacobian. The steps after the tape keep nothing:
// the adjoint runs them backwards, and pays one more Poisson solve for each.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "forward/coupling.hpp"
#include "forward/gravity.hpp"
#include "forward/lpt.hpp"

namespace manticore {

// The particles at the end of the time loop. `move` is null where nothing uses it.
template <class T, class V>
struct Particles {
  const Vec3<V>*position, *move;
  Displacements<T, V> psi;
  T velocity_per_move;
  LptMix velocity_mix;

  MC_KERNEL Vec3<V> velocity(Batch batch) const {
    const Vec3<V> of_psi = psi.mix(batch, velocity_mix);
    return move ? move[batch.index] * velocity_per_move + of_psi : of_psi;
  }
};

template <class T, class V>
struct ParticleCotangents {
  Vec3<V>*position, *move;
  Displacements<T, V> psi;
  T velocity_per_move;
  LptMix velocity_mix;

  // The adjoint of `Particles`. The first painted field sets the cotangents, and the rest add.
  MC_KERNEL void set(Batch batch, const Vec3<V>& of_position, const Vec3<V>& of_velocity) const {
    position[batch.index] = of_position;
    if (move) move[batch.index] = of_velocity * velocity_per_move;
    psi.set(batch, velocity_mix, of_velocity);
  }
  MC_KERNEL void add(Batch batch, const Vec3<V>& of_position, const Vec3<V>& of_velocity) const {
    position[batch.index] = position[batch.index] + of_position;
    if (move) move[batch.index] = move[batch.index] + of_velocity * velocity_per_move;
    psi.mix_adjoint(batch, velocity_mix, of_velocity);
  }
};

template <class Backend>
class Stepper {
  using T = typename Backend::Real;
  using Lanes = typename Backend::Lanes;
  using V = typename Lanes::Value;
  template <class Element>
  using Buffer = typename Backend::template Buffer<Element>;

  // The particles' state, or its cotangent, with room for psi up to `lpt_order`.
  struct State {
    State(Index batches, bool moves, int lpt_order)
        : position(batches),
          move(moves ? batches : 0),
          first(lpt_order > 0 ? batches : 0),
          second(lpt_order > 1 ? batches : 0) {}

    Index bytes() const { return position.bytes() + move.bytes() + first.bytes() + second.bytes(); }

    Buffer<Vec3<V>> position, move, first, second;
  };

  struct TapedStep {
    Buffer<Vec3<V>> position;
    Buffer<Jacobian<V>> jacobian;
  };

 public:
  Stepper(Backend& backend, const ModelSettings& settings)
      : backend_(backend),
        schedule_(settings.schedule),
        lattice_(backend.lattice(settings.particles_per_side())),
        first_site_(settings.first_site<T>()),
        gravity_(backend, settings),
        state_(lattice_.batches(), schedule_.moves(), schedule_.lpt_order()),
        cotangent_(lattice_.batches(), schedule_.moves(),
                   schedule_.order_after_start() ? schedule_.lpt_order() : 0) {
    for (int s = 0; s < std::min(settings.taped_steps, steps()); ++s) {
      tape_.push_back({Buffer<Vec3<V>>(lattice_.batches()),
                       Buffer<Jacobian<V>>(round_up(lattice_.batches(), Lanes::kStreamGroup))});
    }
    for (int s = taped() + 1; s < steps(); ++s) {
      if (schedule_.steps[s].keep == 0) {
        throw std::invalid_argument("a step that forgets the velocity cannot be run backwards");
      }
    }
  }

  Index bytes() const {
    const Index per_step = lattice_.batches() * Index(sizeof(Vec3<V>) + sizeof(Jacobian<V>));
    return state_.bytes() + cotangent_.bytes() + taped() * per_step +
           (steps() ? gravity_.bytes() : 0);
  }
  bool adjoint_keeps_state() const { return taped() == steps(); }

  Displacements<T, V> displacements() const { return psi(state_); }
  Particles<T, V> particles() const { return view<Particles<T, V>>(state_); }
  ParticleCotangents<T, V> cotangents() const { return view<ParticleCotangents<T, V>>(cotangent_); }

  // From `displacements` to `particles`. The adjoint needs a run with `record` set.
  void forward(bool record, Coupling<T, V>& coupling) {
    const int taped_now = record ? taped() : 0;
    const auto position = [&](int s) {
      return (s < taped_now ? tape_[s].position : state_.position).data();
    };
    schedule_.light_cone ? start_on_light_cone(position(0)) : start(position(0));
    for (int s = 0; s < steps(); ++s) {
      const Mesh<T> potential = gravity_.potential(position(s));
      coupling.see(s, position(s), potential);
      advance(schedule_.steps[s], {potential, gravity_.placement(), coupling.outside_force(s)},
              position(s), position(s + 1), s < taped_now ? tape_[s].jacobian.data() : nullptr);
    }
  }

  // From `cotangents` to the cotangents of the displacements.
  Displacements<T, V> adjoint(Coupling<T, V>& coupling) {
    for (int s = steps() - 1; s >= 0; --s) {
      const Step step = schedule_.steps[s];
      if (s == steps() - 1) drift_adjoint();
      const bool stored = s < taped();
      if (!stored) undo_drift();
      const Vec3<V>* x = (stored ? tape_[s].position : state_.position).data();
      const auto of_force = coupling.adjoint(s, x, {cotangent_.move.data(), T(step.kick)},
                                             cotangent_.position.data());
      if (!stored) {
        undo_kick(step, {gravity_.potential(x), gravity_.placement(), coupling.outside_force(s)},
                  of_force, s > taped());
      }
      kick_adjoint(step, x, of_force, stored ? tape_[s].jacobian.data() : nullptr, s > 0);
    }
    schedule_.light_cone ? start_on_light_cone_adjoint() : start_adjoint();
    return psi(cotangent_);
  }

  MC_LAUNCHERS

  int steps() const { return int(schedule_.steps.size()); }
  int taped() const { return int(tape_.size()); }

  // Where psi is not needed after the start, its cotangent takes its place.
  Displacements<T, V> psi(const State& state) const {
    const State& owner = state.first.bytes() ? state : state_;
    return {owner.first.data(), owner.second.bytes() ? owner.second.data() : nullptr};
  }

  Vec3<V>* move(const State& state) const {
    return schedule_.moves() ? state.move.data() : nullptr;
  }

  template <class View>
  View view(const State& state) const {
    return {state.position.data(), move(state), psi(state), T(schedule_.velocity_per_move),
            schedule_.velocity};
  }

  void start(Vec3<V>* x) {
    const auto psi = displacements();
    Vec3<V>* u = move(state_);
    const LptMix position = schedule_.position, move = schedule_.move;
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      x[batch.index] = psi.mix(batch, position);
      if (u) u[batch.index] = psi.mix(batch, move);
    });
  }

  void start_adjoint() {
    const auto bar = cotangents();
    const LptMix position = schedule_.position, move = schedule_.move;
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      bar.psi.mix_adjoint(batch, position, bar.position[batch.index]);
      if (bar.move) bar.psi.mix_adjoint(batch, move, bar.move[batch.index]);
    });
  }

  struct Epochs {
    LightCone<T> cone;
    Lattice lattice;
    Vec3<T> first_site;

    MC_KERNEL Epoch<V> operator()(Batch batch) const {
      return cone.template at<Lanes>(lattice.sites<Lanes>(batch, first_site));
    }
  };

  Epochs epochs() const { return {schedule_.light_cone->template as<T>(), lattice_, first_site_}; }

  void start_on_light_cone(Vec3<V>* x) {
    const auto psi = displacements();
    const Epochs epoch_of = epochs();
    Vec3<V>* u = state_.move.data();
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      const Epoch<V> epoch = epoch_of(batch);
      const Vec3<V> first = psi.first[i], second = psi.second ? psi.second[i] : Vec3<V>{};
      x[i] = first * epoch.first + second * epoch.second;
      u[i] = first * epoch.first_rate + second * epoch.second_rate;
    });
  }

  // It follows no steps, so nothing else has added to the cotangents of psi.
  void start_on_light_cone_adjoint() {
    const auto bar = cotangents();
    const Epochs epoch_of = epochs();
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      const Epoch<V> epoch = epoch_of(batch);
      const Vec3<V> x = bar.position[i], u = bar.move[i];
      bar.psi.first[i] = x * epoch.first + u * epoch.first_rate;
      if (bar.psi.second) bar.psi.second[i] = x * epoch.second + u * epoch.second_rate;
    });
  }

  struct Forces {
    Mesh<T> potential;
    Placement<T> placement;
    CubeVectors<T> outside;

    MC_KERNEL Force<V> at(Batch batch, const Vec3<V>& displacement) const {
      Force<V> force = read_force<Lanes>(potential, placement, batch, displacement);
      if (outside.data) force.value = force.value + outside.template at<Lanes>(batch);
      return force;
    }
  };

  void advance(Step step, Forces forces, const Vec3<V>* x, Vec3<V>* next_x, Jacobian<V>* jacobian) {
    const auto psi = displacements();
    Vec3<V>* u = state_.move.data();
    const T keep = step.keep, kick = step.kick;
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      const Force<V> force = forces.at(batch, x[i]);
      u[i] = u[i] * keep + force.value * kick + psi.mix(batch, step.lpt);
      next_x[i] = x[i] + u[i];
      if (jacobian) Lanes::stream(jacobian, i, force.jacobian);
    });
  }

  // The last drift's adjoint. `kick_adjoint` does the earlier ones while it has the data at hand.
  void drift_adjoint() {
    const auto bar = cotangents();
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      bar.move[batch.index] = bar.move[batch.index] + bar.position[batch.index];
    });
  }

  void undo_drift() {
    Vec3<V>*x = state_.position.data(), *u = state_.move.data();
    backend_.for_each_batch(
        lattice_, [=] MC_DEVICE(Batch batch) { x[batch.index] = x[batch.index] - u[batch.index]; });
  }

  // It also applies the force Jacobian that an untaped step did not keep.
  void undo_kick(Step step, Forces forces, ScaledVectors<T, V> of_force, bool needs_move) {
    Vec3<V>*x = state_.position.data(), *u = state_.move.data();
    const auto psi = displacements();
    const auto bar = cotangents();
    const T restore = needs_move ? 1 / step.keep : 0, kick = step.kick;
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      const Force<V> force = forces.at(batch, x[i]);
      u[i] = (u[i] - force.value * kick - psi.mix(batch, step.lpt)) * restore;
      bar.position[i] = bar.position[i] + force.jacobian.transposed_times(of_force[i]);
    });
  }

  void kick_adjoint(Step step, const Vec3<V>* x, ScaledVectors<T, V> of_force,
                    const Jacobian<V>* jacobian, bool follows_drift) {
    const auto bar = cotangents();
    const T keep = step.keep;
    const Mesh<T> response = gravity_.potential_adjoint(x, of_force.vectors, of_force.scale);
    const auto placement = gravity_.placement();
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      const Vec3<V> u_bar = bar.move[i];
      Vec3<V> x_bar =
          bar.position[i] + deposit_adjoint<Cic, Lanes>(response, placement, batch, x[i]).gradient;
      if (jacobian) x_bar = x_bar + Lanes::streamed(jacobian, i).transposed_times(of_force[i]);
      bar.psi.mix_adjoint(batch, step.lpt, u_bar);
      bar.position[i] = x_bar;
      bar.move[i] = follows_drift ? u_bar * keep + x_bar : u_bar * keep;
    });
  }

 private:
  Backend& backend_;
  Schedule schedule_;
  Lattice lattice_;
  Vec3<T> first_site_;
  Gravity<Backend> gravity_;
  State state_, cotangent_;
  std::vector<TapedStep> tape_;
};

}  // namespace manticore
