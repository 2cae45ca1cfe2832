// Elementary functions of a whole register of floats.
#pragma once

#include <algorithm>

#include "cpu/simd.hpp"

namespace manticore::cpu {

using Floats = Simd<float>::Value;
inline constexpr int kFloats = Simd<float>::kWidth;

inline Floats max(Floats a, Floats b) { return Simd<float>::max(a, b); }
inline Floats max(Floats a, float b) { return max(a, Simd<float>::broadcast(b)); }

inline float largest(Floats x) {
  float result = x[0];
  for (int lane = 1; lane < kFloats; ++lane) result = std::max(result, x[lane]);
  return result;
}

inline float sum(Floats x) { return Simd<float>::sum(x); }

// For x up to 60, to a relative 1e-6. It stops falling at exp(-60), well short of subnormal
// numbers.
inline Floats exp(Floats x) {
  using Integer = Simd<float>::Integer;
  x = max(x, -60.0f);
  const Floats twos = Simd<float>::floor(x * 1.44269504f + 0.5f), rest = x - twos * 0.693147181f;
  Floats series = Simd<float>::broadcast(1.0f / 720);
  for (float term : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f})
    series = series * rest + term;
  return Floats(Integer(series) + (__builtin_convertvector(twos, Integer) << 23));
}

// The unit normal's upper tail beyond x >= 0, over exp(-x^2 / 2) (Abramowitz & Stegun, 26.2.17).
inline Floats scaled_normal_tail(Floats x) {
  const Floats t = 1.0f / (1.0f + 0.2316419f * x);
  Floats series{};
  for (float term : {1.330274429f, -1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f}) {
    series = (series + term) * t;
  }
  return series * 0.39894228f;
}

}  // namespace manticore::cpu
