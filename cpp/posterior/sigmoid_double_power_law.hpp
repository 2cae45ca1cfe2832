// The bias law of McAlpine et al. (2025), equations 13 to 16:
//
//   B = rho^alpha / (1 + exp[(gamma_t - ln rho) / gamma_s]) / (1 + exp[beta (ln rho -
//   beta_0)])^beta
#pragma once

#include <array>

#include "posterior/elementary.hpp"

namespace manticore::laws {

// ln B, and its derivatives by ln rho and by each parameter.
template <class T, class V = Register<T>>
std::array<V, 7> sigmoid_double_power_law(std::array<T, 5> theta, V log_rho) {
  const auto [alpha, gamma_t, gamma_s, beta, beta_0] = theta;
  const V below_cut = (gamma_t - log_rho) * (1 / gamma_s), above_break = log_rho - beta_0;
  const Logistic<T> cut(below_cut), second_law(beta * above_break);
  const V truncation = cut.sigmoid() * (1 / gamma_s);
  const V bend = beta * second_law.sigmoid(), bent = second_law.softplus();
  return {alpha * log_rho - cut.softplus() - beta * bent,
          alpha + truncation - beta * bend,
          log_rho,
          -truncation,
          truncation * below_cut,
          -bent - bend * above_break,
          beta * bend};
}

}  // namespace manticore::laws
