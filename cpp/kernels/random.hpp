// Counter-based normal deviates: the same on every device, and for any number of threads.
//
// Nothing here branches or calls the maths library, so that loops over it vectorise.
#pragma once

#include <cmath>
#include <cstring>

#include "core/mesh.hpp"

namespace manticore {

struct Words {
  std::uint32_t first, second;
};

// Threefry-2x32 with 20 rounds (Salmon et al. 2011).
MC_KERNEL inline Words threefry(Words key, Words counter) {
  const std::uint32_t keys[3] = {key.first, key.second, key.first ^ key.second ^ 0x1BD11BDAu};
  constexpr int kRotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  std::uint32_t a = counter.first + keys[0], b = counter.second + keys[1];
  MC_UNROLL
  for (int group = 0; group < 5; ++group) {
    MC_UNROLL
    for (int round = 0; round < 4; ++round) {
      const int bits = kRotations[4 * (group % 2) + round];
      a += b;
      b = (b << bits | b >> (32 - bits)) ^ a;
    }
    a += keys[(group + 1) % 3];
    b += keys[(group + 2) % 3] + std::uint32_t(group + 1);
  }
  return {a, b};
}

// ln of a uniform deviate in (0, 1], to 1e-7.
template <class T>
MC_KERNEL T log_uniform(std::uint32_t word) {
  const float whole = float(std::int32_t(word >> 1 | 1));
  std::int32_t bits;
  memcpy(&bits, &whole, sizeof bits);
  const std::int32_t twos = (bits - kRootHalfBits) >> 23;
  bits -= twos << 23;
  float mantissa;
  memcpy(&mantissa, &bits, sizeof bits);
  return log_of_parts<T>(T(twos - 31), T(mantissa));
}

// A uniform point on the unit circle, to 1e-6, as the square of one on its right half.
template <class T>
MC_KERNEL Complex<T> direction(std::uint32_t word) {
  const T x = T(std::int32_t(word)) * T(1.5707963267948966 / 2147483648.0), q = x * x;
  T cosine = 1, sine = 1;
  MC_UNROLL
  for (int order = 10; order > 0; order -= 2) {
    cosine = 1 - cosine * q * T(1.0 / (order * (order - 1)));
    sine = 1 - sine * q * T(1.0 / (order * (order + 1)));
  }
  const Complex<T> half{cosine, sine * x};
  return half * half;
}

// Two independent unit normals, by Box and Muller's method, for a point of an n^3 grid.
template <class T>
MC_KERNEL Complex<T> normal_pair(Words key, int n, int x, int y, int z) {
  const Words random = threefry(key, {std::uint32_t(x * n + y), std::uint32_t(z)});
  return direction<T>(random.second) * std::sqrt(-2 * log_uniform<T>(random.first));
}

// One mode of real unit white noise, for a unitary transform: that of -k is its conjugate.
template <class T>
MC_KERNEL Complex<T> white_mode(Words key, int n, Mode mode) {
  const auto opposite = [n](int i) { return (n - i) & -(i > 0); };
  const Mode mirror{opposite(mode.x), opposite(mode.y), opposite(mode.z)};
  const int rows = (mode.x - mirror.x) * n + mode.y - mirror.y;
  const int order = rows | ((mode.z - mirror.z) & -(rows == 0));
  // Masks, not conditions, pick the first of the two modes.
  const int own = order >> 31;
  // A byte makes the compiler work on four registers at once, which hides the rounds' latency.
  const std::int8_t sign = std::int8_t(-order >> 31) - std::int8_t(own);
  const auto pick = [own](int a, int b) { return (a & own) | (b & ~own); };
  const Complex<T> pair = normal_pair<T>(key, n, pick(mode.x, mirror.x), pick(mode.y, mirror.y),
                                         pick(mode.z, mirror.z));
  const T root_half = T(0.7071067811865476);
  return {pair.re * (1 + T(sign & 1) * (root_half - 1)), pair.im * (T(sign) * root_half)};
}

}  // namespace manticore
