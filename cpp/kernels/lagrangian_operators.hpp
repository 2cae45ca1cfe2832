// The weights with which particles are painted, and those of them that come from the tidal field.
#pragma once

#include "kernels/tidal.hpp"

namespace manticore {

// After the first two come the Lagrangian operators: functions of the linear contrast at a
// particle's site. Velocities are dx/dln(a), and the Laplacian is per voxel squared.
enum class Weight { kMass, kVelocity, kLinear, kLinearSquared, kTidalSquared, kLaplacian };

inline constexpr Weight kTidalOperators[] = {Weight::kLinear, Weight::kLinearSquared,
                                             Weight::kTidalSquared};

constexpr int components(Weight weight) { return weight == Weight::kVelocity ? 3 : 1; }
constexpr bool is_operator(Weight weight) { return weight >= Weight::kLinear; }

// delta, delta^2, or s^2 = sum_ij t_ij^2 - delta^2 / 3, for a tidal field t whose trace is -delta.
template <class T>
struct TidalOperator {
  Weight weight;
  TidalField<T> tidal;

  MC_KERNEL T operator()(Node node) const {
    const T trace = tidal.trace(node);
    if (weight == Weight::kLinear) return -trace;
    if (weight == Weight::kLinearSquared) return trace * trace;
    T sum = 0;
    MC_UNROLL
    for (int i = 0; i < 3; ++i) {
      const T diagonal = tidal.component[i][node] - trace / 3, other = tidal.component[i + 3][node];
      sum += diagonal * diagonal + 2 * other * other;
    }
    return sum;
  }

  // Its derivative by a component that has that value. Each one off the diagonal stands for two.
  MC_KERNEL T slope(Node node, T component, bool on_diagonal) const {
    if (!on_diagonal) return weight == Weight::kTidalSquared ? 4 * component : 0;
    if (weight == Weight::kLinear) return -1;
    const T trace = tidal.trace(node);
    return 2 * (weight == Weight::kLinearSquared ? trace : component - trace / 3);
  }
};

}  // namespace manticore
