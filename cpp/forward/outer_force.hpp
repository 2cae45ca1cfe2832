// The force that a periodic simulation of a cube within the box lacks.
//
// It is found with the whole box's coarse particles: the force on those of the cube, less what
// they would feel as a periodic box of their own. Their near forces cancel, so it is smooth.
#pragma once

#include "forward/coupling.hpp"
#include "forward/gravity.hpp"

namespace manticore {

template <class Backend>
class OuterForce {
  using T = typename Backend::Real;
  using Lanes = typename Backend::Lanes;
  using V = typename Lanes::Value;

 public:
  // `coarse` has one particle for each voxel, and the cube's own simulation has `ratio`^3.
  OuterForce(Backend& backend, const ModelSettings& coarse, Cube voxels, int ratio)
      : source(*this),
        sink(*this),
        backend_(backend),
        voxels_(voxels),
        ratio_(ratio),
        whole_(backend.lattice(coarse.n)),
        part_(backend.lattice(voxels.side)),
        on_whole_mesh_(Gravity<Backend>::place(backend, coarse)),
        periodic_(backend, coarse.within(voxels)),
        forces_((coarse.schedule.steps.size() + 1) * voxels.sites()),
        spare_(voxels.sites()),
        position_(part_.batches()),
        vectors_(part_.batches()),
        of_whole_force_(whole_.batches()) {
    on_whole_mesh_.lattice = part_;
    on_whole_mesh_.origin += voxels.first * on_whole_mesh_.per_site;
  }
  OuterForce(const OuterForce&) = delete;

  Index bytes() const {
    return periodic_.bytes() + forces_.bytes() + spare_.bytes() + position_.bytes() +
           vectors_.bytes() + of_whole_force_.bytes();
  }

  // For the whole box's stepper, which runs first.
  struct Source : Coupling<T, V> {
    explicit Source(OuterForce& force) : force(force) {}

    void see(int step, const Vec3<V>* position, const Mesh<T>& potential) override {
      force.find(step, position, potential);
    }
    ScaledVectors<T, V> adjoint(int step, const Vec3<V>* position, ScaledVectors<T, V> of_force,
                                Vec3<V>* of_position) override {
      return force.find_adjoint(step, position, of_force, of_position);
    }

    OuterForce& force;
  } source;

  // For the cube's stepper, whose adjoint runs first, and uses up the forces.
  struct Sink : Coupling<T, V> {
    explicit Sink(OuterForce& force) : force(force) {}

    CubeVectors<T> outside_force(int step) override {
      return {force.at_step(step), force.own_sites(), force.ratio_};
    }
    ScaledVectors<T, V> adjoint(int step, const Vec3<V>*, ScaledVectors<T, V> of_force,
                                Vec3<V>*) override {
      const Lattice fine = force.backend_.lattice(force.voxels_.side * force.ratio_);
      collect(force.backend_, fine, of_force.vectors, of_force.scale,
              CubeVectors<T>{force.cotangent_at_step(step), force.own_sites(), force.ratio_});
      return of_force;
    }

    OuterForce& force;
  } sink;

  MC_LAUNCHERS

  Cube own_sites() const { return {0, voxels_.side}; }
  Vec3<T>* at_step(int step) const { return forces_.data() + step * voxels_.sites(); }
  // It takes the place of the next step's force, with which the adjoint has finished.
  Vec3<T>* cotangent_at_step(int step) const { return at_step(step + 1); }

  void load(Vec3<T>* dense, Vec3<V>* vectors) {
    const CubeVectors<T> from{dense, own_sites()};
    backend_.for_each_batch(part_, [=] MC_DEVICE(Batch batch) {
      vectors[batch.index] = from.template at<Lanes>(batch);
    });
  }

  const Vec3<V>* cut(const Vec3<V>* position) {
    collect(backend_, whole_, position, T(1), CubeVectors<T>{spare_.data(), voxels_});
    load(spare_.data(), position_.data());
    return position_.data();
  }

  void find(int step, const Vec3<V>* position, Mesh<T> whole_potential) {
    const Vec3<V>* x = cut(position);
    const Mesh<T> potential = periodic_.potential(x);
    const Placement<T> on_whole = on_whole_mesh_, on_part = periodic_.placement();
    Vec3<V>* force = vectors_.data();
    backend_.for_each_batch(part_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      force[i] = read_force<Lanes>(whole_potential, on_whole, batch, x[i]).value -
                 read_force<Lanes>(potential, on_part, batch, x[i]).value;
    });
    collect(backend_, part_, force, T(1), CubeVectors<T>{at_step(step), own_sites()});
  }

  ScaledVectors<T, V> find_adjoint(int step, const Vec3<V>* position, ScaledVectors<T, V> of_force,
                                   Vec3<V>* of_position) {
    const Vec3<V>* x = cut(position);
    const Placement<T> on_part = periodic_.placement();
    Vec3<V>*of_outer = vectors_.data(), *total = of_whole_force_.data();
    Vec3<V>* of_x = total;  // until it is collected
    load(cotangent_at_step(step), of_outer);
    const Mesh<T> potential = periodic_.potential(x);
    backend_.for_each_batch(part_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      of_x[i] =
          read_force<Lanes>(potential, on_part, batch, x[i]).jacobian.transposed_times(of_outer[i]);
    });
    const Mesh<T> response = periodic_.potential_adjoint(x, of_outer, 1);
    backend_.for_each_batch(part_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      of_x[i] = of_x[i] + deposit_adjoint<Cic, Lanes>(response, on_part, batch, x[i]).gradient;
    });
    collect(backend_, part_, of_x, T(-1), CubeVectors<T>{spare_.data(), own_sites()});

    const CubeVectors<T> moved{spare_.data(), voxels_}, outer{cotangent_at_step(step), voxels_};
    backend_.for_each_batch(whole_, [=] MC_DEVICE(Batch batch) {
      const Index i = batch.index;
      of_position[i] = of_position[i] + moved.template at<Lanes>(batch);
      total[i] = of_force[i] + outer.template at<Lanes>(batch);
    });
    return {total, 1};
  }

 private:
  Backend& backend_;
  Cube voxels_;
  int ratio_;
  Lattice whole_, part_;
  Placement<T> on_whole_mesh_;
  Gravity<Backend> periodic_;
  typename Backend::template Buffer<Vec3<T>> forces_, spare_;
  typename Backend::template Buffer<Vec3<V>> position_, vectors_, of_whole_force_;
};

}  // namespace manticore
