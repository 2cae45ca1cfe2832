// Loops and functions that the galaxy laws need, for CPU registers of either precision.
#pragma once

#include "cpu/functions.hpp"

namespace manticore::laws {

template <class T>
using Register = typename cpu::Simd<T>::Value;

// Calls body(batch) for the registers that hold the numbers from `begin` to `end`.
template <class T, class Body>
void for_each_register(Index begin, Index end, const Body& body) {
  constexpr int kWidth = cpu::Simd<T>::kWidth;
  for (; begin + kWidth <= end; begin += kWidth) body(Batch{begin, {}, kWidth});
  if (begin < end) body(Batch{begin, {}, int(end - begin)});
}

// In float32 it is flat beyond |x| = 60.
template <class T>
Register<T> exponential(Register<T> x) {
  if constexpr (sizeof(T) == 4) {
    return cpu::exp(-cpu::max(-x, -60.0f));
  } else {
    return cpu::generate<Register<T>>([&](int lane) { return std::exp(x[lane]); });
  }
}

// 1 / (1 + exp(-x)) and ln(1 + exp(x)), from one exponential that cannot overflow.
template <class T>
class Logistic {
  using Lanes = cpu::Simd<T>;
  using V = Register<T>;

 public:
  explicit Logistic(V x) : x_(x), small_(exponential<T>(x > T(0) ? -x : x)) {}

  V sigmoid() const { return (x_ > T(0) ? Lanes::broadcast(1) : small_) / (T(1) + small_); }
  V softplus() const { return Lanes::max(V{}, x_) + Lanes::log(T(1) + small_); }

 private:
  V x_, small_;
};

}  // namespace manticore::laws
