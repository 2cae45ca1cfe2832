// Growth along the past light cone, as polynomials in the distance from the observer.
#pragma once

#include "core/algebra.hpp"

namespace manticore {

template <class V>
struct Epoch {
  V first, second;            // D1 and D2
  V first_rate, second_rate;  // their derivatives by ln(a)
};

template <class T>
struct LightCone {
  static constexpr int kTerms = 16;

  T reach;                 // in lattice spacings. Beyond it the epoch stays the same.
  Epoch<T> terms[kTerms];  // highest power first, of a variable that runs from -1 here to 1 there

  template <class Other>
  LightCone<Other> as() const {
    LightCone<Other> cone{Other(reach), {}};
    for (int i = 0; i < kTerms; ++i) {
      cone.terms[i] = {Other(terms[i].first), Other(terms[i].second), Other(terms[i].first_rate),
                       Other(terms[i].second_rate)};
    }
    return cone;
  }

  template <class Lanes, class V = typename Lanes::Value>
  MC_KERNEL Epoch<V> at(const Vec3<V>& from_observer) const {
    const V distance = Lanes::root(from_observer.dot(from_observer));
    const V x = T(1) - Lanes::max(T(2) - distance * (2 / reach), Lanes::broadcast(0));
    Epoch<V> sum{};
    MC_UNROLL
    for (int i = 0; i < kTerms; ++i) {
      sum = {sum.first * x + terms[i].first, sum.second * x + terms[i].second,
             sum.first_rate * x + terms[i].first_rate, sum.second_rate * x + terms[i].second_rate};
    }
    return sum;
  }
};

}  // namespace manticore
