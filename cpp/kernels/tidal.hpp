// The tidal field, and the source of the second-order Lagrangian potential that it gives:
// sum_{i<j} phi,ii phi,jj - phi,ij^2.
#pragma once

#include "core/mesh.hpp"

namespace manticore {

// The six second derivatives of a potential: xx, yy, zz, then xy, yz, zx.
template <class T>
struct TidalField {
  static constexpr int kComponents = 6;
  static constexpr int first_axis(int i) { return i % 3; }
  static constexpr int second_axis(int i) { return (i + i / 3) % 3; }

  Mesh<T> component[kComponents];

  MC_KERNEL T trace(Node node) const {
    return component[0][node] + component[1][node] + component[2][node];
  }

  // The derivative of the source with respect to one component.
  struct Slope {
    Mesh<T> a, b;
    T sign;

    MC_KERNEL T operator()(Node node) const { return sign * (a[node] + b[node]); }
  };

  MC_KERNEL Slope slope(int i) const {
    if (i < 3) return {component[(i + 1) % 3], component[(i + 2) % 3], 1};
    return {component[i], component[i], -1};
  }

  // The source is quadratic, so it is half the sum of each component times its slope.
  MC_KERNEL T source(Node node) const {
    T sum = 0;
    MC_UNROLL
    for (int i = 0; i < kComponents; ++i) sum += component[i][node] * slope(i)(node);
    return T(0.5) * sum;
  }
};

}  // namespace manticore
