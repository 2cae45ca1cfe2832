// Particles to fields on the output grid, in real or in redshift space, and the adjoint.
#pragma once

#include "forward/stepper.hpp"
#include "kernels/redshift_space.hpp"

namespace manticore {

// The particles that are painted: those outside a cube of sites, or else those inside it. The
// latter are added to what the former left.
struct Share {
  Cube sites;
  bool inside = false;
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
                settings.assignment, settings.redshift_space, settings.first_site<T>(voxels.first),
                share) {}

  Painter(Backend& backend, const Placement<T>& placement, Assignment assignment,
          bool redshift_space = false, Vec3<T> first_site = {}, Share share = {})
      : backend_(backend),
        assignment_(assignment),
        redshift_space_(redshift_space),
        first_site_(first_site),
        placement_(placement),
        mass_{placement.per_site * placement.per_site * placement.per_site, share},
        field_(backend, placement.cells),
        shifted_(redshift_space ? placement.lattice.batches() : 0) {}

  Index bytes() const { return field_.bytes() + shifted_.bytes(); }

  // The contrast that a survey sees: in redshift space, if the model is.
  void observed_density(Particles<T, V> particles, T* contrast) {
    if (redshift_space_) {
      Vec3<V>* shifted = shifted_.data();
      const auto placement = placement_;
      const Vec3<T> first_site = first_site_;
      backend_.for_each_batch(placement.lattice, [=] MC_DEVICE(Batch batch) {
        const Vec3<V> x = particles.position[batch.index];
        shifted[batch.index] = x + redshift_shift<T>(from_observer(placement, first_site, batch, x),
                                                     particles.velocity(batch));
      });
    }
    density(observed(particles), contrast);
  }

  // It follows `observed_density`, with nothing painted in between.
  void observed_density_adjoint(Particles<T, V> particles, const T* cotangent,
                                ParticleCotangents<T, V> result) {
    load_mesh(backend_, cotangent, field_.mesh());
    assignment_ == Assignment::kCic ? pull_back<Cic>(particles, result)
                                    : pull_back<Tsc>(particles, result);
  }

  void density(const Vec3<V>* position, T* contrast) {
    const Mass mass = mass_;
    paint(position, [=] MC_DEVICE(Batch batch) { return mass(batch); });
    store_mesh(backend_, field_.mesh(), contrast,
               mass_.share.inside ? Output::kAdd : Output::kContrast);
  }

  // (1 + delta) dx/dln(a) in real space, as three fields one after another.
  void momentum(Particles<T, V> particles, T* fields) {
    const Mass mass = mass_;
    for (int axis = 0; axis < 3; ++axis) {
      paint(particles.position,
            [=] MC_DEVICE(Batch batch) { return particles.velocity(batch)[axis] * mass(batch); });
      store_mesh(backend_, field_.mesh(), fields + axis * field_.mesh().slab.cells(),
                 mass_.share.inside ? Output::kAdd : Output::kReplace);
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

  // Not wrapped into the box, so that the line of sight is continuous across its faces.
  MC_KERNEL static Vec3<V> from_observer(const Placement<T>& placement, Vec3<T> first_site,
                                         Batch batch, const Vec3<V>& displacement) {
    return placement.lattice.template sites<Lanes>(batch, first_site) * placement.per_site +
           displacement;
  }

  const Vec3<V>* observed(Particles<T, V> particles) const {
    return redshift_space_ ? shifted_.data() : particles.position;
  }

  template <class Weight>
  void paint(const Vec3<V>* position, const Weight& weight) {
    assignment_ == Assignment::kCic ? paint_with<Cic>(position, weight)
                                    : paint_with<Tsc>(position, weight);
  }

  template <class Scheme, class Weight>
  void paint_with(const Vec3<V>* position, const Weight& weight) {
    backend_.template scatter<Scheme>(field_, placement_, position,
                                      [=]
                                      MC_DEVICE(Batch batch, const Vec3<V>& fraction, auto& sink) {
                                        deposit<Scheme, T>(weight(batch), fraction, sink);
                                      });
  }

  template <class Scheme>
  void pull_back(Particles<T, V> particles, ParticleCotangents<T, V> result) {
    const auto mesh = backend_.fill_ghosts(field_);
    const Vec3<V>* seen = observed(particles);
    const auto placement = placement_;
    const bool redshift_space = redshift_space_;
    const Vec3<T> first_site = first_site_;
    const Mass mass = mass_;
    backend_.for_each_batch(placement.lattice, [=] MC_DEVICE(Batch batch) {
      const Vec3<V> pull =
          deposit_adjoint<Scheme, Lanes>(mesh, placement, batch, seen[batch.index]) * mass(batch);
      PhaseCotangent<V> shift{};
      if (redshift_space) {
        const Vec3<V> r =
            from_observer(placement, first_site, batch, particles.position[batch.index]);
        shift = redshift_shift_adjoint<T>(r, particles.velocity(batch), pull);
      }
      result.set(batch, pull + shift.position, shift.velocity);
    });
  }

 private:
  Backend& backend_;
  Assignment assignment_;
  bool redshift_space_;
  Vec3<T> first_site_;
  Placement<T> placement_;
  Mass mass_;
  typename Backend::Field field_;
  typename Backend::template Buffer<Vec3<V>> shifted_;
};

}  // namespace manticore
