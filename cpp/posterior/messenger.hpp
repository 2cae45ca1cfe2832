// Sampling a Gaussian field s with the messenger method (Elsner & Wandelt 2013).
//
// The log-likelihood is the sum over voxels of j s - q s^2 / 2. For any tau <= 1 / max q, the
// messenger is
//
//   t = s + tau (j - q s) + sqrt(tau (1 - tau q)) u,
//
// with u unit white noise. Given t, the modes of s are independent. It is u that is kept between
// sweeps, because it stays valid when s, q, j or tau are changed by other moves.
#pragma once

#include "forward/isotropic.hpp"
#include "kernels/random.hpp"

namespace manticore {

// Each catalogue has three sparse fields, and a weight for each. Over all catalogues, the first
// ones add up to q, and the others to j. A batch of voxels has an entry for each catalogue that
// sees it.
template <class Lanes>
struct LinearTerms {
  using T = typename Lanes::Real;
  using Value = typename Lanes::Value;

  const Index* first_entry;
  const std::int32_t* catalogue;
  const T* values;  // entry, field, lane

  MC_KERNEL Value field(Index entry, int which) const {
    return Lanes::load(values + (3 * entry + which) * Lanes::kWidth, {0, {}, Lanes::kWidth});
  }
  MC_KERNEL Value weighted(Batch batch, const T* weights, int from, int to) const {
    Value sum = Lanes::broadcast(0);
    for (Index entry = first_entry[batch.index]; entry < first_entry[batch.index + 1]; ++entry) {
      for (int i = from; i < to; ++i) sum += field(entry, i) * weights[3 * catalogue[entry] + i];
    }
    return sum;
  }
  MC_KERNEL Value precision(Batch batch, const T* weights) const {
    return weighted(batch, weights, 0, 1);
  }
  // j - q s.
  MC_KERNEL Value slope(Batch batch, const T* weights, Value q, Value s) const {
    return weighted(batch, weights, 1, 3) - q * s;
  }
};

// Tables are indexed by k^2. Spectra are those of a unitary transform.
template <class Backend>
class Messenger {
  using T = typename Backend::Real;
  using Lanes = typename Backend::Lanes;
  using Value = typename Lanes::Value;
  using Field = typename Backend::Field;

 public:
  Messenger(Backend& backend, int n, LinearTerms<Lanes> terms)
      : backend_(backend),
        n_(n),
        unitary_(T(std::pow(double(n), -1.5))),
        terms_(terms),
        lattice_(backend.lattice(n)),
        signal_(backend, n),
        modes_(backend, n),
        spare_(backend, n),
        residuals_(lattice_.slab.cells()) {}

  void load(const T* signal) {
    load_mesh(backend_, signal, signal_.mesh());
    load_mesh(backend_, signal, modes_.mesh());
    modes_.to_fourier();
    const auto modes = modes_.spectrum();
    const T unitary = unitary_;
    backend_.for_each_mode(n_, [=] MC_DEVICE(Mode mode) { modes[mode] = modes[mode] * unitary; });
  }

  void store(T* signal) { store_mesh(backend_, signal_.mesh(), signal); }

  void draw_residuals(Words key) {
    T* u = residuals_.data();
    const Slab slab = lattice_.slab;
    backend_.for_each_node(slab, [=] MC_DEVICE(Node node) {
      u[slab.dense_offset(node)] =
          normal_pair<T>(key, slab.n, slab.first_plane + node.x, node.y, node.z).re;
    });
  }

  // Reflects t about its mean, and then sets each mode to keep * s + gain * t + spread * noise.
  void sweep(const T* weights, T tau, const T* keep, const T* gain, const T* spread, Words key) {
    const int n = n_;
    const T unitary = unitary_, root_tau = std::sqrt(tau);
    const Mesh<T> mesh = signal_.mesh();
    const auto terms = terms_;
    T* residuals = residuals_.data();

    // u moves by (s - s') times `coupling`, so that t stays. Half of that is done in each pass.
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      T *place = &mesh[batch.site], *residual = residuals + mesh.slab.dense_offset(batch.site);
      const Value s = Lanes::load(place, batch), u = -Lanes::load(residual, batch);
      const Value q = terms.precision(batch, weights), rate = coupling(q, tau, root_tau);
      Lanes::store(place, batch, s + (terms.slope(batch, weights, q, s) + rate * u) * tau);
      Lanes::store(residual, batch, u + rate * s);
    });

    signal_.to_fourier();
    const auto messenger = signal_.spectrum(), modes = modes_.spectrum();
    backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) {
      const int k2 = squared_wavenumber(mode, n);
      const Complex<T> s = modes[mode] * keep[k2] + messenger[mode] * (gain[k2] * unitary) +
                           white_mode<T>(key, n, mode) * spread[k2];
      modes[mode] = {s.re, s.im};  // a copy of the whole struct would not vectorise
      messenger[mode] = s * unitary;
    });
    signal_.to_real();

    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      T* residual = residuals + mesh.slab.dense_offset(batch.site);
      const Value rate = coupling(terms.precision(batch, weights), tau, root_tau);
      const Value s = Lanes::load(&mesh[batch.site], batch);
      Lanes::store(residual, batch, Lanes::load(residual, batch) - rate * s);
    });
  }

  void rescale(const T* factors) {
    const int n = n_;
    const T unitary = unitary_;
    const auto signal = signal_.spectrum(), modes = modes_.spectrum();
    backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) {
      const Complex<T> s = modes[mode] * factors[squared_wavenumber(mode, n)];
      modes[mode] = {s.re, s.im};
      signal[mode] = s * unitary;
    });
    signal_.to_real();
  }

  // For each k^2, the sum of |s|^2.
  void power(std::span<double> sums) {
    tally_power(backend_, modes_.spectrum(), modes_.spectrum(), nullptr, 1, sums);
  }

  // For each k^2, the log-likelihood's derivative by a factor on those modes.
  void slopes(const T* weights, std::span<double> sums) {
    find_gradient(weights);
    spare_.to_fourier();
    tally_power(backend_, modes_.spectrum(), spare_.spectrum(), nullptr, unitary_, sums);
  }

  void store_gradient(const T* weights, T* gradient) {
    find_gradient(weights);
    store_mesh(backend_, spare_.mesh(), gradient);
  }

  // For each catalogue, the sum of its first field times s^2, and of the others times s.
  void projections(std::span<double> sums) {
    const Mesh<T> mesh = signal_.mesh();
    const Lattice lattice = lattice_;
    const auto terms = terms_;
    backend_.tally(lattice.batches(), sums, [=] MC_DEVICE(Index index, const auto& add) {
      const Index first = terms.first_entry[index], end = terms.first_entry[index + 1];
      if (first == end) return;
      const Batch batch = lattice.batch(index);
      const Value s = Lanes::load(&mesh[batch.site], batch);
      for (Index entry = first; entry < end; ++entry) {
        const int slot = 3 * terms.catalogue[entry];
        add(slot, Lanes::sum(terms.field(entry, 0) * s * s));
        add(slot + 1, Lanes::sum(terms.field(entry, 1) * s));
        add(slot + 2, Lanes::sum(terms.field(entry, 2) * s));
      }
    });
  }

  MC_LAUNCHERS

  // That of the log-likelihood, into the spare mesh.
  void find_gradient(const T* weights) {
    const Mesh<T> signal = signal_.mesh(), gradient = spare_.mesh();
    const auto terms = terms_;
    backend_.for_each_batch(lattice_, [=] MC_DEVICE(Batch batch) {
      const Value s = Lanes::load(&signal[batch.site], batch);
      Lanes::store(&gradient[batch.site], batch,
                   terms.slope(batch, weights, terms.precision(batch, weights), s));
    });
  }

  // sqrt((1 - tau q) / tau).
  MC_KERNEL static Value coupling(Value q, T tau, T root_tau) {
    return Lanes::root(Lanes::max(T(1) - q * tau, Lanes::broadcast(0))) * (1 / root_tau);
  }

 private:
  Backend& backend_;
  int n_;
  T unitary_;
  LinearTerms<Lanes> terms_;
  Lattice lattice_;
  Field signal_, modes_, spare_;
  typename Backend::template Buffer<T> residuals_;
};

}  // namespace manticore
