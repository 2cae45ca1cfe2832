// Spectral derivatives, sampled at points that may be shifted off the mesh's nodes.
#pragma once

#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "kernels/tidal.hpp"

namespace manticore {

template <class Backend>
class Derivatives {
  using T = typename Backend::Real;

 public:
  // n points span a box of `voxels`. Derivatives are per voxel; `shift` is in the points' spacing.
  Derivatives(int n, int voxels, double shift) : n_(n), factors_(tabulate(n, voxels, shift)) {}

  Separable<T> none() const { return second(-1, -1); }
  Separable<T> first(int axis) const { return second(axis, -1); }
  // A component of a `TidalField`.
  Separable<T> tidal(int i) const {
    return second(TidalField<T>::first_axis(i), TidalField<T>::second_axis(i));
  }

 private:
  Separable<T> second(int a, int b) const {
    const auto along = [&](int axis) { return factors_.data() + ((a == axis) + (b == axis)) * n_; };
    return {along(0), along(1), along(2)};
  }

  // (ik)^order exp(ik shift) for orders 0 to 2. A Nyquist mode is half +k and half -k.
  static std::vector<Complex<T>> tabulate(int n, int voxels, double shift) {
    std::vector<Complex<T>> factors(3 * n);
    for (int index = 0; index < n; ++index) {
      const double turn = 2 * std::numbers::pi * wavenumber(index, n);
      std::complex<double> factor = std::polar(1.0, turn * shift / n);
      for (int order = 0; order < 3; ++order) {
        factors[order * n + index] = {T(factor.real()), T(2 * index == n ? 0 : factor.imag())};
        factor *= std::complex<double>(0, turn / voxels);
      }
    }
    return factors;
  }

  int n_;
  typename Backend::template Buffer<Complex<T>> factors_;
};

}  // namespace manticore
