// Weighted particles to fields on the output grid, in real or in redshift space, and the adjoint.
#pragma once

#include <utility>

#include "forward/stepper.hpp"
#include "kernels/redshift_space.hpp"

namespace manticore {

// The particles that are painted: those outside a cube of sites, or else those inside it. The
// latter are added to what the former left.
struct Share {
  Cube sites;
  bool inside = false;
};

// The mass times a weight, in one space. With no weight but the mass, it is the contrast.
struct Painted {
  Weight weight = Weight::kMass;
  bool redshift_space = false;

  bool operator==(const Painted&) const = default;
};

// An operator at the particles' sites, and its cotangent. Other weights have neither.
template <class T>
struct AtSites {
  Mesh<T> values{}, cotangent{};
};

template <class Backend>
class Painter {
  using T = typename Backend::Real;
  using Lanes = typename Backend::Lanes;
  using V = typename Lanes::Value;

 public:
  // The particles are those of a cube of voxels.
  Painter(Backend& backend, const ModelSettings& settings, Cube voxels, Share share)
      : Painter(backend,
                {backend.lattice(voxels.side * settings.particle_factor), settings.n,
                 T(1.0 / settings.particle_factor),
                 T(voxels.first + settings.lattice_shift() / settings.particle_factor), T(1)},
                settings.assignment, settings.first_site<T>(voxels.first), share) {}

  Painter(Backend& backend, const Placement<T>& placement, Assignment assignment,
          Vec3<T> first_site = {}, Share share = {})
      : backend_(backend),
        assignment_(assignment),
        first_site_(first_site),
        placement_(placement),
        mass_{placement.per_site * placement.per_site * placement.per_site, share},
        field_(backend, placement.cells),
        shifted_(placement.lattice.batches()) {}

  Index bytes(bool redshift_space) const {
    return field_.bytes() + (redshift_space ? shifted_.bytes() : 0);
  }

  // Takes the particles that the next fields are painted from.
  void begin(Particles<T, V> particles) {
    particles_ = particles;
    is_shifted_ = false;
    covered_ = nullptr;
  }

  // A vector's components come one after another.
  void paint(Painted painted, T* fields, AtSites<T> at_sites = {}) {
    const bool is_mass = painted.weight == Weight::kMass;
    const Output output = mass_.share.inside ? Output::kAdd
                          : is_mass          ? Output::kContrast
                                             : Output::kReplace;
    covered_ = positions(painted.redshift_space);
    for (int axis = 0; axis < components(painted.weight); ++axis) {
      is_mass ? scatter(mass_)
              : scatter(Weighted{mass_, painted.weight, particles_, axis, at_sites});
      store_mesh(backend_, field_.mesh(), fields + axis * field_.mesh().slab.cells(), output);
    }
  }

  // Sets the particles' cotangents, or else adds to them. It always adds to an operator's.
  void paint_adjoint(Painted painted, const T* cotangent, AtSites<T> at_sites,
                     ParticleCotangents<T, V> result, bool add) {
    const Vec3<V>* position = positions(painted.redshift_space);
    if (std::exchange(covered_, position) != position) backend_.cover(field_, placement_, position);
    for (int axis = 0; axis < components(painted.weight); ++axis, add = true) {
      load_mesh(backend_, cotangent + axis * field_.mesh().slab.cells(), field_.mesh());
      const Weighted weighted{mass_, painted.weight, particles_, axis, at_sites};
      assignment_ == Assignment::kCic
          ? pull_back<Cic>(weighted, painted.redshift_space, result, add)
          : pull_back<Tsc>(weighted, painted.redshift_space, result, add);
    }
  }

  MC_LAUNCHERS

  struct Mass {
    T each;
    Share share;

    MC_KERNEL V operator()(Batch batch) const {
      if (!share.sites.side) return Lanes::broadcast(share.inside ? 0 : each);
      return Lanes::gather([&](int lane) {
        const Node site{batch.site.x, batch.site.y, batch.site.z + lane};
        return share.sites.contains(site) == share.inside ? each : T(0);
      });
    }
  };

  // The mass times one component of a weight.
  struct Weighted {
    Mass mass;
    Weight weight;
    Particles<T, V> particles;
    int axis;
    AtSites<T> at_sites;

    MC_KERNEL V operator()(Batch batch) const {
      if (weight == Weight::kMass) return mass(batch);
      if (weight != Weight::kVelocity) {
        return Lanes::load(&at_sites.values[batch.site], batch) * mass(batch);
      }
      const Vec3<V> velocity = particles.velocity(batch);
      return (axis == 0 ? velocity[0] : axis == 1 ? velocity[1] : velocity[2]) * mass(batch);
    }

    // Adds to the cotangent of the velocity, or of the operator.
    MC_KERNEL void adjoint(Batch batch, V cotangent, Vec3<V>& of_velocity) const {
      if (weight == Weight::kMass) return;
      const V of_weight = cotangent * mass(batch);
      if (weight != Weight::kVelocity) {
        T* sum = &at_sites.cotangent[batch.site];
        return Lanes::store(sum, batch, Lanes::load(sum, batch) + of_weight);
      }
      MC_UNROLL
      for (int i = 0; i < 3; ++i) of_velocity[i] += i == axis ? of_weight : V{};
    }
  };

  // Not wrapped into the box, so that the line of sight is continuous across its faces.
  MC_KERNEL static Vec3<V> from_observer(const Placement<T>& placement, Vec3<T> first_site,
                                         Batch batch, const Vec3<V>& displacement) {
    return placement.lattice.template sites<Lanes>(batch, first_site) * placement.per_site +
           displacement;
  }

  const Vec3<V>* positions(bool redshift_space) {
    if (!redshift_space) return particles_.position;
    Vec3<V>* shifted = shifted_.data();
    if (std::exchange(is_shifted_, true)) return shifted;
    const auto particles = particles_;
    const auto placement = placement_;
    const Vec3<T> first_site = first_site_;
    backend_.for_each_batch(placement.lattice, [=] MC_DEVICE(Batch batch) {
      const Vec3<V> x = particles.position[batch.index];
      shifted[batch.index] = x + redshift_shift<T>(from_observer(placement, first_site, batch, x),
                                                   particles.velocity(batch));
    });
    return shifted;
  }

  template <class Amount>
  void scatter(const Amount& amount) {
    assignment_ == Assignment::kCic ? scatter_with<Cic>(amount) : scatter_with<Tsc>(amount);
  }

  template <class Scheme, class Amount>
  void scatter_with(const Amount& amount) {
    const auto body = [=] MC_DEVICE(Batch batch, const Vec3<V>& fraction, auto& sink) {
      deposit<Scheme, T>(amount(batch), fraction, sink);
    };
    backend_.template scatter<Scheme>(field_, placement_, covered_, body);
  }

  template <class Scheme>
  void pull_back(Weighted weighted, bool redshift_space, ParticleCotangents<T, V> result,
                 bool add) {
    const auto mesh = backend_.fill_ghosts(field_);
    const Vec3<V>* seen = covered_;
    const auto placement = placement_;
    const Vec3<T> first_site = first_site_;
    backend_.for_each_batch(placement.lattice, [=] MC_DEVICE(Batch batch) {
      const auto read = deposit_adjoint<Scheme, Lanes>(mesh, placement, batch, seen[batch.index]);
      const Vec3<V> pull = read.gradient * weighted(batch);
      PhaseCotangent<V> bar{};
      if (redshift_space) {
        const Particles<T, V>& particles = weighted.particles;
        const Vec3<V> r =
            from_observer(placement, first_site, batch, particles.position[batch.index]);
        bar = redshift_shift_adjoint<T>(r, particles.velocity(batch), pull);
      }
      weighted.adjoint(batch, read.value, bar.velocity);
      bar.position = pull + bar.position;
      add ? result.add(batch, bar.position, bar.velocity)
          : result.set(batch, bar.position, bar.velocity);
    });
  }

 private:
  Backend& backend_;
  Assignment assignment_;
  Vec3<T> first_site_;
  Placement<T> placement_;
  Mass mass_;
  typename Backend::Field field_;
  typename Backend::template Buffer<Vec3<V>> shifted_;  // the positions in redshift space
  Particles<T, V> particles_{};
  bool is_shifted_ = false;
  const Vec3<V>* covered_ = nullptr;  // the positions that the field's window holds
};

}  // namespace manticore
