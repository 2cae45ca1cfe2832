// White noise to the Lagrangian displacements and operators at the particles, and the adjoint.
//
//   lap phi1 = delta_lin                                  psi1 = -grad phi1
//   lap phi2 = sum_{i<j} phi1,ii phi1,jj - phi1,ij^2      psi2 = +grad phi2
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include "core/particles.hpp"
#include "forward/derivatives.hpp"
#include "forward/settings.hpp"
#include "forward/transfer.hpp"
#include "kernels/lagrangian_operators.hpp"
#include "kernels/poisson.hpp"
#include "kernels/resampling.hpp"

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

using Weights = std::set<Weight>;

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
        second_order_(settings.schedule.lpt_order() > 1),
        at_particles_(n_, voxels_, settings.lattice_shift()),
        at_nodes_(n_, voxels_, 0),
        noise_to_potential_(tabulate_potential(settings)),
        noise_(backend, voxels_),
        potential_(backend, n_),
        work_(backend, n_),
        source_cotangent_(backend, n_),
        laplacian_(backend, n_),
        transforms_(backend, n_),
        of_first_{outputs(at_particles_, 0), outputs(at_particles_, Tidal::kComponents)},
        // The source was sampled at the particles, so its potential needs no further shift.
        of_second_(outputs(at_nodes_, 0)) {
    for (int i = 0; i < Tidal::kComponents; ++i) tidal_.emplace_back(backend, n_);
  }

  Index bytes(const Weights& weights) const {
    const Index fields = 2 + second_order_ + needs_tidal(weights) * Tidal::kComponents +
                         weights.contains(Weight::kLaplacian) +
                         std::count_if(weights.begin(), weights.end(), is_operator);
    return noise_.bytes() + transforms_.bytes() + fields * work_.bytes();
  }

  // It also keeps what the operators among `weights` need. `potential_` holds -phi1 and then phi2,
  // so that each displacement is its gradient.
  void forward(const T* noise, Displacements<T, V> psi, const Weights& weights = {}) {
    with_cotangents_.clear();
    load_mesh(backend_, noise, noise_.mesh());
    noise_.to_fourier();
    const auto white = noise_.spectrum(), potential = potential_.spectrum();
    const T* factor = noise_to_potential_.data();
    const int n = n_;
    backend_.for_each_mode(
        n, [=] MC_DEVICE(Mode mode) { potential[mode] = refine(white, n, mode, factor); });
    if (weights.contains(Weight::kLaplacian)) find_laplacian();
    differentiate(of_first_[needs_tidal(weights)], psi.first);
    if (!second_order_) return;

    const Tidal tidal = tidal_field();
    const auto source = potential_.mesh();
    backend_.for_each_node(source.slab,
                           [=] MC_DEVICE(Node node) { source[node] = tidal.source(node); });
    potential_.to_fourier();
    invert_laplacian(potential_);
    differentiate(of_second_, psi.second);
  }

  // An operator of the last `forward`, from the particles' first site on. It is valid until the
  // next call of this, of `forward` or of `adjoint`.
  Mesh<T> operator_values(Weight weight) {
    if (weight == Weight::kLaplacian) return at_sites(laplacian_);
    const TidalOperator<T> value{weight, tidal_field()};
    const auto work = work_.mesh();
    backend_.for_each_node(work.slab, [=] MC_DEVICE(Node node) { work[node] = value(node); });
    return at_sites(work_);
  }

  // Where to add that operator's cotangent, which the next `adjoint` uses up.
  Mesh<T> operator_cotangent(Weight weight) {
    Field& field = of_operator_.try_emplace(weight, backend_, n_).first->second;
    if (with_cotangents_.insert(weight).second) clear(field);
    return at_sites(field);
  }

  // Uses the tidal field that the last `forward` left.
  void adjoint(Displacements<T, V> cotangent, T* noise_cotangent, Output output) {
    if (second_order_) {
      differentiate_adjoint(of_second_, cotangent.second, source_cotangent_);
      invert_laplacian(source_cotangent_);
      source_cotangent_.to_real();
    }
    differentiate_adjoint(of_first_[needs_tidal(with_cotangents_)], cotangent.first, potential_);
    if (with_cotangents_.contains(Weight::kLaplacian)) find_laplacian_adjoint();
    with_cotangents_.clear();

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
      return i < 3 ? derivatives.first(i) : derivatives.tidal(i - 3);
    };
    Outputs result{std::vector<int>(3 + tidal_components), {}};
    std::iota(result.number.begin(), result.number.end(), 0);
    std::stable_sort(result.number.begin(), result.number.end(),
                     [&](int i, int j) { return factor(i).x < factor(j).x; });
    for (int i : result.number) result.factor.push_back(factor(i));
    return result;
  }

  bool needs_tidal(const Weights& weights) const {
    const auto is_among = [&](Weight weight) { return weights.contains(weight); };
    return second_order_ ||
           std::any_of(std::begin(kTidalOperators), std::end(kTidalOperators), is_among);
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

  // lap delta = lap lap phi1, which is -k^4 times `potential_`.
  void find_laplacian() {
    times_minus_k4(potential_, work_, false);
    const Separable<T> shift = at_particles_.none();
    transforms_.to_real(work_, {&shift, 1}, Only{laplacian_}, [](int) {});
  }

  void find_laplacian_adjoint() {
    const Separable<T> shift = at_particles_.none();
    transforms_.to_fourier(work_, {&shift, 1}, Only{of_operator_.at(Weight::kLaplacian)});
    times_minus_k4(work_, potential_, true);
  }

  struct Only {
    Field& field;

    Field& operator()(int) const { return field; }
  };

  void times_minus_k4(const Field& field, Field& result, bool add) {
    const auto from = field.spectrum(), to = result.spectrum();
    const T fundamental_squared = T(std::pow(2 * std::numbers::pi / voxels_, 2));
    const int n = n_;
    backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) {
      const T k2 = fundamental_squared * T(squared_wavenumber(mode, n));
      const Complex<T> term = from[mode] * (-k2 * k2);
      to[mode] = add ? to[mode] + term : term;
    });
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

  // The tidal field's cotangent comes from those of the source and of the operators.
  void differentiate_adjoint(const Outputs& outputs, const Vec3<V>* cotangent, Field& result) {
    transforms_.to_fourier(result, outputs.factor, [&](int i) -> Field& {
      const int number = outputs.number[i];
      number < 3 ? from_particles(cotangent, number) : tidal_adjoint(number - 3);
      return work_;
    });
  }

  Mesh<T> at_sites(const Field& field) const {
    Mesh<T> mesh = field.mesh();
    mesh.data += mesh.offset(sites_.first, sites_.first, sites_.first);
    return mesh;
  }

  void clear(Field& field) {
    const auto mesh = field.mesh();
    backend_.for_each_node(mesh.slab, [=] MC_DEVICE(Node node) { mesh[node] = 0; });
  }

  // The rest read or fill `work_`.
  void to_particles(Vec3<V>* vectors, int axis) {
    const auto work = at_sites(work_);
    backend_.for_each_batch(backend_.lattice(sites_.side), [=] MC_DEVICE(Batch batch) {
      vectors[batch.index][axis] = Lanes::load(&work[batch.site], batch);
    });
  }

  void from_particles(const Vec3<V>* vectors, int axis) {
    if (sites_.side < n_) clear(work_);
    const auto work = at_sites(work_);
    backend_.for_each_batch(backend_.lattice(sites_.side), [=] MC_DEVICE(Batch batch) {
      Lanes::store(&work[batch.site], batch, vectors[batch.index][axis]);
    });
  }

  void tidal_adjoint(int component) {
    second_order_ ? source_adjoint(component) : clear(work_);
    for (Weight weight : kTidalOperators) {
      if (with_cotangents_.contains(weight)) add_operator_adjoint(weight, component);
    }
  }

  void add_operator_adjoint(Weight weight, int component) {
    const TidalOperator<T> value{weight, tidal_field()};
    const auto cotangent = of_operator_.at(weight).mesh(), own = tidal_[component].mesh();
    const auto work = work_.mesh();
    backend_.for_each_node(work.slab, [=] MC_DEVICE(Node node) {
      work[node] += cotangent[node] * value.slope(node, own[node], component < 3);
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
  bool second_order_;
  Derivatives<Backend> at_particles_, at_nodes_;
  typename Backend::template Buffer<T> noise_to_potential_;
  Field noise_, potential_, work_, source_cotangent_, laplacian_;
  std::vector<Field> tidal_;
  std::map<Weight, Field> of_operator_;
  Weights with_cotangents_;
  typename Backend::SeparableTransforms transforms_;
  Outputs of_first_[2];  // without the tidal field, and with it
  Outputs of_second_;
};

}  // namespace manticore
