// Complex numbers and three-vectors that work in kernels, on scalars and on SIMD lanes.
#pragma once

#include "core/portability.hpp"

namespace manticore {

template <class T>
struct MC_ALIGNED(2 * sizeof(T)) Complex {
  T re, im;

  MC_KERNEL Complex conj() const { return {re, -im}; }
  MC_KERNEL Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  MC_KERNEL Complex operator*(T scale) const { return {re * scale, im * scale}; }
  MC_KERNEL Complex operator*(Complex other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

template <class V>
struct Vec3 {
  V component[3];

  MC_KERNEL V& operator[](int axis) { return component[axis]; }
  MC_KERNEL const V& operator[](int axis) const { return component[axis]; }
  MC_KERNEL Vec3 operator+(const Vec3& b) const {
    return {component[0] + b[0], component[1] + b[1], component[2] + b[2]};
  }
  MC_KERNEL Vec3 operator-(const Vec3& b) const {
    return {component[0] - b[0], component[1] - b[1], component[2] - b[2]};
  }
  template <class Scale>
  MC_KERNEL Vec3 operator*(Scale scale) const {
    return {component[0] * scale, component[1] * scale, component[2] * scale};
  }
  MC_KERNEL V dot(const Vec3& b) const {
    return component[0] * b[0] + component[1] * b[1] + component[2] * b[2];
  }
};

inline constexpr std::int32_t kRootHalfBits = 0x3F3504F3;  // as a float32

// ln(2^twos mantissa) to 1e-7, for a mantissa within sqrt(2) of 1.
template <class T, class V>
MC_KERNEL V log_of_parts(V twos, V mantissa) {
  const V z = (mantissa - T(1)) / (mantissa + T(1)), q = z * z;
  return twos * T(0.6931471805599453) +
         z * (T(2) + q * (T(2.0 / 3) + q * (T(2.0 / 5) + q * T(2.0 / 7))));
}

// Row a is the gradient of component a.
template <class V>
struct Jacobian {
  Vec3<V> row[3];

  MC_KERNEL Vec3<V> transposed_times(const Vec3<V>& v) const {
    return row[0] * v[0] + row[1] * v[1] + row[2] * v[2];
  }
};

}  // namespace manticore
