// The Green's function of the Laplacian.
#pragma once

#include <numbers>

#include "core/mesh.hpp"

namespace manticore {

// strength * (-1 / k^2) on an n^3 mesh whose box has side `length`, and zero for the mean. It
// includes the 1 / n^3 of a forward and inverse FFT.
template <class T>
class InverseLaplacian {
 public:
  // Most of a simulation's FFTs convolve with it, so a back end may compile its own for it.
  static constexpr bool kWorthFusing = true;

  InverseLaplacian(int n, double length, double strength = 1) : n_(n) {
    const double fundamental = 2 * std::numbers::pi / length;
    scale_ = T(-strength / (fundamental * fundamental * n * n * n));
  }

  MC_KERNEL T operator()(int k_squared) const {
    // Branch-free, so that loops over modes vectorise.
    const int is_mean = k_squared == 0;
    return scale_ * T(1 - is_mean) / T(k_squared + is_mean);
  }
  MC_KERNEL T operator()(Mode mode) const { return (*this)(squared_wavenumber(mode, n_)); }

 private:
  int n_;
  T scale_;
};

template <class T, class Filter>
struct Filtered {
  InverseLaplacian<T> green;
  Filter filter;

  MC_KERNEL T operator()(Mode mode) const { return green(mode) * filter(mode); }
};

}  // namespace manticore
