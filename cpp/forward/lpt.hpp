// White noise to the first- and second-order Lagrangian displacements, and the adjoint.
//
//   lap phi1 = delta_lin                                  psi1 = -grad phi1
//   lap phi2 = sum_{i<j} phi1,ii phi1,jj - phi1,ij^2      psi2 = +grad phi2
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/particles.hpp"
#include "forward/derivatives.hpp"
#include "forward/settings.hpp"
#include "forward/transfer.hpp"
#include "kernels/poisson.hpp"
#include "kernels/resampling.hpp"
#include "kernels/tidal.hpp"

namespace manticore {

// psi1 and psi2 of every particle, or their cotangents. `second` is null at first order.
template <class T, class V>
struct Displacements {
  Vec3<V>*first, *second;

  MC_KERNEL Vec3<V> mix(Batch batch, LptMix mix) const {
    Vec3<V> sum{};
    if (mix.first != 0) sum = first[batch.index] * T(mix.first);
    if (mix.second != 0) sum = sum + second[batch.index] * T(mix.second);
    return sum;
  }
  MC_KERNEL void mix_adjoint(Batch batch, LptMix mix, const Vec3<V>& cotangent) const {
    if (mix.first != 0) first[batch.index] = first[batch.index] + cotangent * T(mix.first);
    if (mix.second != 0) second[batch.index] = second[batch.index] + cotangent * T(mix.second);
  }
  // `mix_adjoint`, from zero.
  MC_KERNEL void set(Batch batch, LptMix mix, const Vec3<V>& cotangent) const {
    first[batch.index] = cotangent * T(mix.first);
    if (second) second[batch.index] = cotangent * T(mix.second);
  }
};

template <class Backend>
class Lpt {
  using T = typename Backend::Real;
  using Lanes = typename Backend::Lanes;
  using V = typename Lanes::Value;
  using Field = typename Backend::Field;
  using Tidal = TidalField<T>;

 public:
  // The particles are those of a cube of voxels.
  Lpt(Backend& backend, const ModelSettings& settings, Cube voxels)
      : backend_(backend),
        sites_(voxels.refined(settings.particle_factor)),
        voxels_(settings.n),
        n_(settings.particles_per_side()),
        at_particles_(n_, voxels_, settings.lattice_shift()),
        at_nodes_(n_, voxels_, 0),
        noise_to_potential_(tabulate_potential(settings)),
        noise_(backend, voxels_),
        potential_(backend, n_),
        work_(backend, n_),
        source_cotangent_(backend, n_),
        transforms_(backend, n_) {
    const int components = settings.schedule.lpt_order() < 2 ? 0 : Tidal::kComponents;
    for (int i = 0; i < components; ++i) tidal_.emplace_back(backend, n_);
    of_first_ = outputs(at_particles_, components);
    // The source was sampled at the particles, so its potential needs no further shift.
    of_second_ = outputs(at_nodes_, 0);
  }

  Index bytes() const {
    return noise_.bytes() + transforms_.bytes() +
           (tidal_.empty() ? 2 : 3 + Tidal::kComponents) * work_.bytes();
  }

  // `potential_` holds -phi1 and then phi2, so that each displacement is its gradient.
  void forward(const T* noise, Displacements<T, V> psi) {
    load_mesh(backend_, noise, noise_.mesh());
    noise_.to_fourier();
    const auto white = noise_.spectrum(), potential = potential_.spectrum();
    const T* factor = noise_to_potential_.data();
    const int n = n_;
    backend_.for_each_mode(
        n, [=] MC_DEVICE(Mode mode) { potential[mode] = refine(white, n, mode, factor); });
    differentiate(of_first_, psi.first);
    if (tidal_.empty()) return;

    const Tidal tidal = tidal_field();
    const auto source = potential_.mesh();
    backend_.for_each_node(source.slab,
                           [=] MC_DEVICE(Node node) { source[node] = tidal.source(node); });
    potential_.to_fourier();
    invert_laplacian(potential_);
    differentiate(of_second_, psi.second);
  }

  // Uses the tidal field that the last `forward` left.
  void adjoint(Displacements<T, V> cotangent, T* noise_cotangent, Output output) {
    if (!tidal_.empty()) {
      differentiate_adjoint(of_second_, cotangent.second, source_cotangent_);
      invert_laplacian(source_cotangent_);
      source_cotangent_.to_real();
    }
    differentiate_adjoint(of_first_, cotangent.first, potential_);

    const auto white = noise_.spectrum(), potential = potential_.spectrum();
    const T* factor = noise_to_potential_.data();
    const int voxels = voxels_;
    backend_.for_each_mode(voxels, [=] MC_DEVICE(Mode mode) {
      white[mode] = refine_adjoint(potential, voxels, mode, factor);
    });
    noise_.to_real();
    store_mesh(backend_, noise_.mesh(), noise_cotangent, output);
  }

  MC_LAUNCHERS

  static std::vector<T> tabulate_potential(const ModelSettings& settings) {
    const InverseLaplacian<double> green(settings.n, settings.n, -1);
    std::vector<T> table(settings.amplitude.size());
    for (int k2 = 0; k2 < std::ssize(table); ++k2)
      table[k2] = T(settings.amplitude[k2] * green(k2));
    return table;
  }

  // Derivatives of a potential. The numbers 0 to 2 are its gradient, and the rest its tidal field.
  struct Outputs {
    std::vector<int> number;
    std::vector<Separable<T>> factor;
  };

  // In order of their factor along x, which neighbours can then share.
  static Outputs outputs(const Derivatives<Backend>& derivatives, int tidal_components) {
    const auto factor = [&](int i) {
      if (i < 3) return derivatives.first(i);
      return derivatives.second(Tidal::first_axis(i - 3), Tidal::second_axis(i - 3));
    };
    Outputs result{std::vector<int>(3 + tidal_components), {}};
    std::iota(result.number.begin(), result.number.end(), 0);
    std::stable_sort(result.number.begin(), result.number.end(),
                     [&](int i, int j) { return factor(i).x < factor(j).x; });
    for (int i : result.number) result.factor.push_back(factor(i));
    return result;
  }

  Tidal tidal_field() const {
    Tidal tidal;
    for (int i = 0; i < Tidal::kComponents; ++i) tidal.component[i] = tidal_[i].mesh();
    return tidal;
  }

  void invert_laplacian(Field& field) {
    const InverseLaplacian<T> green(n_, voxels_);
    const auto spectrum = field.spectrum();
    backend_.for_each_mode(
        n_, [=] MC_DEVICE(Mode mode) { spectrum[mode] = spectrum[mode] * green(mode); });
  }

  // From the spectrum in `potential_` to its gradient at the particles, and to `tidal_`.
  void differentiate(const Outputs& outputs, Vec3<V>* gradient) {
    const auto& number = outputs.number;
    transforms_.to_real(
        potential_, outputs.factor,
        [&](int i) -> Field& { return number[i] < 3 ? work_ : tidal_[number[i] - 3]; },
        [&](int i) {
          if (number[i] < 3) to_particles(gradient, number[i]);
        });
  }

  // The tidal field's cotangent comes from `source_cotangent_`.
  void differentiate_adjoint(const Outputs& outputs, const Vec3<V>* cotangent, Field& result) {
    transforms_.to_fourier(result, outputs.factor, [&](int i) -> Field& {
      const int number = outputs.number[i];
      number < 3 ? from_particles(cotangent, number) : source_adjoint(number - 3);
      return work_;
    });
  }

  // `work_`, from the particles' first site on.
  Mesh<T> work_at_sites() const {
    Mesh<T> work = work_.mesh();
    work.data += work.offset(sites_.first, sites_.first, sites_.first);
    return work;
  }

  // These three read or fill `work_`.
  void to_particles(Vec3<V>* vectors, int axis) {
    const auto work = work_at_sites();
    backend_.for_each_batch(backend_.lattice(sites_.side), [=] MC_DEVICE(Batch batch) {
      vectors[batch.index][axis] = Lanes::load(&work[batch.site], batch);
    });
  }

  void from_particles(const Vec3<V>* vectors, int axis) {
    const auto whole = work_.mesh(), work = work_at_sites();
    if (sites_.side < n_) {
      backend_.for_each_node(whole.slab, [=] MC_DEVICE(Node node) { whole[node] = 0; });
    }
    backend_.for_each_batch(backend_.lattice(sites_.side), [=] MC_DEVICE(Batch batch) {
      Lanes::store(&work[batch.site], batch, vectors[batch.index][axis]);
    });
  }

  void source_adjoint(int component) {
    const auto source = source_cotangent_.mesh(), work = work_.mesh();
    const auto slope = tidal_field().slope(component);
    backend_.for_each_node(work.slab,
                           [=] MC_DEVICE(Node node) { work[node] = source[node] * slope(node); });
  }

 private:
  Backend& backend_;
  Cube sites_;
  int voxels_, n_;
  Derivatives<Backend> at_particles_, at_nodes_;
  typename Backend::template Buffer<T> noise_to_potential_;
  Field noise_, potential_, work_, source_cotangent_;
  std::vector<Field> tidal_;  // empty at first order
  typename Backend::SeparableTransforms transforms_;
  Outputs of_first_, of_second_;
};

}  // namespace manticore
