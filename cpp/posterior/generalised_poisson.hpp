// The likelihood of McAlpine et al. (2025), equation 22, for a mean count lambda:
//
//   p(N) = mu (mu + N b)^(N - 1) exp(-mu - N b) / N!,  with mu = lambda (1 - b).
#pragma once

#include <array>
#include <limits>

#include "posterior/elementary.hpp"

namespace manticore::laws {

// Equation 25, b = b_alpha rho^b_beta, bent smoothly so that it stays below kLargest.
template <class T>
struct Dispersion {
  using V = Register<T>;
  static constexpr T kLargest = T(0.95);

  // `by_log` is the derivative by the logarithm of the unbent b.
  V b, by_log;

  Dispersion(std::array<T, 2> theta, V log_rho) {
    const auto [log_b_alpha, b_beta] = theta;
    const V log_share = log_b_alpha + b_beta * log_rho - std::log(kLargest);
    const V squared_share = Logistic<T>(T(2) * log_share).sigmoid();
    b = kLargest * cpu::Simd<T>::root(squared_share);
    by_log = b * (T(1) - squared_share);
  }
};

// -ln p(0) / lambda, and its derivatives by ln rho and by each parameter.
template <class T, class V = Register<T>>
std::array<V, 4> generalised_poisson_empty(std::array<T, 2> theta, V log_rho) {
  const auto [b, by_log] = Dispersion<T>(theta, log_rho);
  return {T(1) - b, -by_log * theta[1], -by_log, -by_log * log_rho};
}

// ln [N! p(N) / p(0)], and its derivatives by ln lambda, by ln rho and by each parameter.
template <class T, class V = Register<T>>
std::array<V, 5> generalised_poisson_occupied(std::array<T, 2> theta, V counts, V log_mean,
                                              V log_rho) {
  using Lanes = cpu::Simd<T>;
  const auto [b, b_by_log] = Dispersion<T>(theta, log_rho);
  const V mean = exponential<T>(log_mean), rest = T(1) - b;
  const V spread = mean * rest + counts * b + std::numeric_limits<T>::min();
  const V by_spread = (counts - T(1)) / spread;
  const V by_log_b = (by_spread * (counts - mean) - counts - T(1) / rest) * b_by_log;
  return {log_mean + Lanes::log(rest) + (counts - T(1)) * Lanes::log(spread) - counts * b,
          T(1) + by_spread * mean * rest, by_log_b * theta[1], by_log_b, by_log_b * log_rho};
}

}  // namespace manticore::laws
