// Fourier operations that depend on |k| alone. Their tables are indexed by the integer
// k^2 = kx^2 + ky^2 + kz^2, in units of the fundamental.
#pragma once

#include <cmath>
#include <map>
#include <span>
#include <utility>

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
    add(squared_wavenumber(mode, one.n),
        factor * factor * one.multiplicity(mode) * (double(a.re) * b.re + double(a.im) * b.im));
  });
  for (double& sum : sums) sum *= normalisation;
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
  using Field = typename Backend::Field;

 public:
  // An unnormalised spectrum, in a field of this class or in a caller's array.
  using Modes = decltype(std::declval<Field>().spectrum());

  IsotropicOperators(Backend& backend, int n) : backend_(backend), n_(n), field_(backend, n) {}

  // How many reals an array of modes holds. It has a field's layout, and so unused gaps.
  Index modes_size() const { return field_.bytes() / sizeof(T); }

  Modes modes_in(T* array) const {
    Modes modes = field_.spectrum();
    modes.data = reinterpret_cast<Complex<T>*>(array);
    return modes;
  }

  // Valid until the next call that takes or gives a whole field. Two can be held at once.
  Modes transformed(const T* in, bool second = false) {
    return transformed(in, second ? spare(n_) : field_);
  }

  void to_modes(const T* in, Modes out) {
    const Modes from = transformed(in);
    backend_.for_each_mode(
        n_, [=] MC_DEVICE(Mode mode) { out[mode] = {from[mode].re, from[mode].im}; });
  }

  // A null table, here and in `combine`, stands for ones.
  void to_field(Modes in, const double* table, T* out) {
    const Modes to = field_.spectrum();
    const double normalisation = 1 / (double(n_) * n_ * n_);
    if (table) {
      scale(in, table, normalisation, to);
    } else {
      backend_.for_each_mode(n_,
                             [=] MC_DEVICE(Mode mode) { to[mode] = in[mode] * T(normalisation); });
    }
    field_.to_real();
    store_mesh(backend_, field_.mesh(), out);
  }

  // one = one * of_one[k^2] + other * of_other[k^2], with both tables or neither.
  void combine(Modes one, const double* of_one, Modes other, const double* of_other) {
    const int n = n_;
    if (of_one) {
      backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) {
        const int k2 = squared_wavenumber(mode, n);
        one[mode] = one[mode] * T(of_one[k2]) + other[mode] * T(of_other[k2]);
      });
    } else {
      backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) { one[mode] = one[mode] + other[mode]; });
    }
  }

  // out = irfftn(rfftn(in) * table[k^2]). It is its own adjoint.
  void filter(const T* in, const double* table, T* out) {
    const int n = n_;
    const double normalisation = 1 / (double(n) * n * n);
    load_mesh(backend_, in, field_.mesh());
    field_.convolve(
        [=] MC_DEVICE(Mode mode) { return T(table[squared_wavenumber(mode, n)] * normalisation); });
    store_mesh(backend_, field_.mesh(), out);
  }

  // Derivatives of what `filter` gives, per voxel, as fields one after another: the gradient at
  // order 1, and the components of a `TidalField` at order 2.
  void derivatives(const T* in, const double* table, int order, T* out) {
    const Derivatives<Backend> of(n_, n_, 0);
    Field& field = spare(n_);
    const Modes from = transformed(in);
    for (int i = 0; i < 3 * order; ++i) {
      differentiate(from, order == 1 ? of.first(i) : of.tidal(i), table, field.spectrum(), false);
      field.to_real();
      store_mesh(backend_, field.mesh(), out + i * field.mesh().slab.cells());
    }
  }

  // Of three filtered fields, per voxel. It is minus the adjoint of the gradient.
  void divergence(const T* in, const double* table, T* out) {
    const Derivatives<Backend> of(n_, n_, 0);
    Field& sum = spare(n_);
    for (int axis = 0; axis < 3; ++axis) {
      const Modes from = transformed(in + axis * sum.mesh().slab.cells());
      differentiate(from, of.first(axis), table, sum.spectrum(), axis > 0);
    }
    sum.to_real();
    store_mesh(backend_, sum.mesh(), out);
  }

  // `gain`, here and below, is null or has a factor for each index along an axis. Each mode of the
  // input is first multiplied by its three factors.
  void split(Modes whole, const double* gain, std::span<const Band<T>> bands) {
    const int n = n_;
    for (const Band<T> band : bands) {
      Field& field = spare(band.n);
      const Modes part = field.spectrum();
      const double normalisation = std::pow(double(n) * band.n, -1.5);
      if (band.n == n && !gain) {
        scale(whole, band.table, normalisation, part);
      } else {
        backend_.for_each_mode(band.n, [=] MC_DEVICE(Mode mode) {
          const Mode source = band.in_whole(mode, n);
          part[mode] =
              whole[source] * T(band.factor(mode, n) * normalisation * gain_of(gain, source));
        });
      }
      field.to_real();
      store_mesh(backend_, field.mesh(), band.values);
    }
  }

  // Adds the adjoint of `split` to the field that has the modes `whole`.
  void merge(std::span<const Band<const T>> bands, Modes whole) {
    const int n = n_;
    for (const Band<const T> band : bands) {
      const Modes part = transformed(band.values, spare(band.n));
      const double normalisation = std::pow(double(n) / band.n, 1.5);
      if (band.n == n) {
        backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) {
          whole[mode] = whole[mode] + part[mode] * T(band.table[squared_wavenumber(mode, n)]);
        });
      } else {
        backend_.for_each_mode(band.n, [=] MC_DEVICE(Mode mode) {
          Complex<T>& sum = whole[band.in_whole(mode, n)];
          sum = sum + part[mode] * T(band.factor(mode, n) * normalisation);
        });
      }
    }
  }

  // The cross power of two fields, for a unitary transform.
  void power(Modes one, Modes other, const double* gain, std::span<double> sums) {
    tally_power(backend_, one, other, gain, 1 / (double(n_) * n_ * n_), sums);
  }

  MC_LAUNCHERS

  void differentiate(Modes from, Separable<T> along, const double* table, Modes to, bool add) {
    const int n = n_;
    const double normalisation = 1 / (double(n) * n * n);
    backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) {
      const Complex<T> term =
          from[mode] * along(mode) * T(table[squared_wavenumber(mode, n)] * normalisation);
      to[mode] = add ? to[mode] + term : term;
    });
  }

  void scale(Modes in, const double* table, double factor, Modes out) {
    const int n = n_;
    backend_.for_each_mode(n, [=] MC_DEVICE(Mode mode) {
      out[mode] = in[mode] * T(table[squared_wavenumber(mode, n)] * factor);
    });
  }

 private:
  Field& spare(int n) { return spares_.try_emplace(n, backend_, n).first->second; }

  Modes transformed(const T* in, Field& field) {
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
