// Fourier operations that depend on |k| alone. Their tables are indexed by the integer
// k^2 = kx^2 + ky^2 + kz^2, in units of the fundamental.
#pragma once

#include <cmath>
#include <map>
#include <span>

#include "forward/derivatives.hpp"
#include "forward/transfer.hpp"

namespace manticore {

inline Index squared_wavenumber_count(int n) { return 3 * Index(n / 2) * (n / 2) + 1; }

MC_KERNEL inline double gain_of(const double* gain, Mode mode) {
  return gain ? gain[mode.x] * gain[mode.y] * gain[mode.z] : 1;
}

// sums[k^2] = the sum of one conj(other) over the full spectrum's modes with that k^2.
template <class Backend, class Modes>
void tally_power(Backend& backend, Modes one, Modes other, const double* gain, double normalisation,
                 std::span<double> sums) {
  backend.tally_modes(one.n, sums, [=] MC_DEVICE(Mode mode, const auto& add) {
    const auto a = one[mode], b = other[mode];
    const double factor = gain_of(gain, mode);
    add(squared_wavenumber(mode, one.n), normalisation * factor * factor * one.multiplicity(mode) *
                                             (double(a.re) * b.re + double(a.im) * b.im));
  });
}

// A filtered field on a grid of its own, which is no finer than the whole field's. A coarser grid
// holds the modes below its Nyquist frequency on each axis. Each mode keeps its power.
template <class T>
struct Band {
  int n;
  const double* table;
  T* values;

  MC_KERNEL Mode in_whole(Mode mode, int whole) const {
    const auto index = [&](int i) { return 2 * i > n ? i - n + whole : i; };
    return {index(mode.x), index(mode.y), index(mode.z)};
  }
  MC_KERNEL double factor(Mode mode, int whole) const {
    const bool nyquist = 2 * mode.x == n || 2 * mode.y == n || 2 * mode.z == n;
    return nyquist && n < whole ? 0 : table[squared_wavenumber(mode, n)];
  }
};

template <class Backend>
class IsotropicOperators {
  using T = typename Backend::Real;

 public:
  IsotropicOperators(Backend& backend, int n) : backend_(backend), n_(n), field_(backend, n) {}

  // out = irfftn(rfftn(in) * table[k^2]). It is its own adjoint.
  void filter(const T* in, const double* table, T* out) {
    const int n = n_;
    const double normalisation = 1 / (double(n) * n * n);
    load_mesh(backend_, in, field_.mesh());
    field_.convolve(
        [=] MC_DEVICE(Mode mode) { return T(table[squared_wavenumber(mode, n)] * normalisation); });
    store_mesh(backend_, field_.mesh(), out);
  }

  // The gradient of what `filter` gives, per voxel, as three fields one after another.
  void gradient(const T* in, const double* table, T* out) {
    const int n = n_;
    const double normalisation = 1 / (double(n) * n * n);
    const Derivatives<Backend> derivatives(n, n, 0);
    Field& field = spare(n);
    const auto from = transformed(in, field_), to = field.spectrum();
    for (int axis = 0; axis < 3; ++axis) {
      const auto along = derivatives.first(axis);
      backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) {
        to[mode] = from[mode] * along(mode) * T(table[squared_wavenumber(mode, n)] * normalisation);
      });
      field.to_real();
      store_mesh(backend_, field.mesh(), out + axis * field.mesh().slab.cells());
    }
  }

  // `gain`, here and below, is null or has a factor for each index along an axis. Each mode of the
  // input is first multiplied by its three factors.
  void split(const T* in, const double* gain, std::span<const Band<T>> bands) {
    const int n = n_;
    const auto whole = transformed(in, field_);
    for (const Band<T> band : bands) {
      Field& field = spare(band.n);
      const auto part = field.spectrum();
      const double normalisation = std::pow(double(n) * band.n, -1.5);
      backend_.for_each_mode(band.n, [=] MC_DEVICE(Mode mode) {
        const Mode source = band.in_whole(mode, n);
        part[mode] =
            whole[source] * T(band.factor(mode, n) * normalisation * gain_of(gain, source));
      });
      field.to_real();
      store_mesh(backend_, field.mesh(), band.values);
    }
  }

  // The adjoint of `split`.
  void merge(std::span<const Band<const T>> bands, T* out) {
    const int n = n_;
    const auto whole = field_.spectrum();
    backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) { whole[mode] = {}; });
    for (const Band<const T> band : bands) {
      const auto part = transformed(band.values, spare(band.n));
      const double normalisation = std::pow(double(n) * band.n, -1.5);
      backend_.for_each_mode(band.n, [=] MC_DEVICE(Mode mode) {
        Complex<T>& sum = whole[band.in_whole(mode, n)];
        sum = sum + part[mode] * T(band.factor(mode, n) * normalisation);
      });
    }
    field_.to_real();
    store_mesh(backend_, field_.mesh(), out);
  }

  // The cross power of two fields, for a unitary transform.
  void power(const T* first, const T* second, const double* gain, std::span<double> sums) {
    const auto one = transformed(first, field_);
    const auto other = second == first ? one : transformed(second, spare(n_));
    tally_power(backend_, one, other, gain, 1 / (double(n_) * n_ * n_), sums);
  }

 private:
  using Field = typename Backend::Field;

  Field& spare(int n) { return spares_.try_emplace(n, backend_, n).first->second; }

  auto transformed(const T* in, Field& field) {
    load_mesh(backend_, in, field.mesh());
    field.to_fourier();
    return field.spectrum();
  }

  Backend& backend_;
  int n_;
  Field field_;
  std::map<int, Field> spares_;
};

}  // namespace manticore
