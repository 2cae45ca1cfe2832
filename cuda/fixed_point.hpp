// Sums that do not depend on the order of their terms, so that a run repeats bit for bit.
//
// A first pass finds the largest term. That sets a scale at which no sum can overflow, and a second
// pass adds the terms as 64-bit integers. A term that is not finite makes every sum NaN.
#pragma once

#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/portability.hpp"

namespace manticore::gpu {

using Word = unsigned long long;

template <class To, class From>
MC_KERNEL To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// The first pass's view of a thread's terms. The bits of magnitudes sort as the magnitudes do, with
// NaN on top.
template <class T>
class LargestTerm {
  using Bits = std::conditional_t<sizeof(T) == 4, unsigned, Word>;

 public:
  MC_KERNEL void include(T term) {
    const Bits bits = same_bits<Bits>(term) & (~Bits(0) >> 1);
    bits_ = bits > bits_ ? bits : bits_;
  }
  MC_KERNEL void add_pair(int, int, int, T first, T second) {
    include(first);
    include(second);
  }
  MC_KERNEL double magnitude() const { return same_bits<T>(bits_); }

 private:
  Bits bits_ = 0;
};

// It lives on the device, so the host never waits for the first pass.
template <class Runtime>
struct FixedPoint {
  Word largest;  // the bits of a magnitude
  double scale, unit;

  MC_DEVICE void include(double magnitude) {
    const Word bits = same_bits<Word>(magnitude);
    if (bits > largest) Runtime::atomic_max(&largest, bits);
  }

  // `terms` bounds how many terms any one sum has. A scaled float32 term fits in 32 bits, and so
  // there may be 2^32 of those.
  template <class T>
  MC_KERNEL void set_scale(Index terms) {
    constexpr int kBits = 8 * sizeof(T) - 2, kLeast = std::numeric_limits<T>::min_exponent + kBits;
    const double bound = same_bits<double>(largest) * (sizeof(T) == 4 ? 1 : double(terms));
    const bool finite = bound - bound == 0;
    int exponent = 0;
    if (finite) frexp(bound, &exponent);
    exponent = exponent < kLeast ? kLeast : exponent;
    scale = finite ? ldexp(1.0, kBits - exponent) : 0;
    unit = finite ? ldexp(1.0, exponent - kBits) : bound - bound;
  }

  MC_DEVICE static void add(Word* sum, double term, double scale) {
    if (term != 0) Runtime::atomic_add(sum, Word(Runtime::nearest_integer(term * scale)));
  }
  MC_KERNEL double value(Word sum) const { return double(static_cast<long long>(sum)) * unit; }
};

}  // namespace manticore::gpu
