// The likelihood of a tracer, given the fields along its line of sight (Stiskalek et al. 2025).
// With p(r) = r^2 rho(r)^alpha, M(r) = Normal(modulus | mu(r), error^2) and
// Z(r) = Normal(cz | cz(r), sigma^2), it is the integral of p M Z, over that of
//
//   p M P(cz < limit | r),  for the redshift given the modulus; or of
//   p Z,                    for the modulus given the redshift.
#pragma once

#include <algorithm>
#include <numbers>

#include "cpu/functions.hpp"
#include "cpu/threads.hpp"

namespace manticore::analysis {

// The distances that all tracers share, in whole registers: mu(r), the cosmological cz, and
// ln(r^2 dr).
struct RadialNodes {
  static constexpr int kMost = 4096;

  int count;
  const float *modulus, *cz, *log_volume;
};

// One value for each tracer; the last two have a row of nodes for each. `external` is the radial
// part of a uniform flow.
struct Tracers {
  Index count;
  const float *cz, *modulus, *error, *external, *velocity, *log_density;
};

// `fastest` bounds the size of any predicted peculiar velocity.
struct FlowModel {
  float alpha, beta, sigma, limit, fastest;
  bool given_redshift;
};

// ln of the sum of factor(i) exp(exponent[i]). Registers that add nothing are skipped.
template <class Factor>
double log_sum(const cpu::Floats* exponent, int count, const Factor& factor) {
  cpu::Floats peaks = cpu::Simd<float>::broadcast(-1e30f), total{};
  for (int i = 0; i < count; ++i) peaks = cpu::max(peaks, exponent[i]);
  const float peak = cpu::largest(peaks);
  for (int i = 0; i < count; ++i) {
    if (!cpu::Simd<float>::any(exponent[i] > peak - 14)) continue;
    total += factor(i) * cpu::exp(exponent[i] - peak);
  }
  return peak + std::log(double(cpu::sum(total)));
}

inline void redshift_log_likelihoods(RadialNodes nodes, Tracers tracers, FlowModel model,
                                     double* result) {
  using cpu::Floats, cpu::kFloats;
  constexpr float kLight = 299792.458f, kReach = 6;  // deviations

  cpu::parallel_for(tracers.count, [=](Index t) {
    const float cz = tracers.cz[t], modulus = tracers.modulus[t], error = tracers.error[t];
    const float spread = (model.fastest + kReach * model.sigma) * (1 + cz / kLight);
    const auto index = [&](const float* table, float value) {
      return int(std::lower_bound(table, table + nodes.count - 1, value) - table) / kFloats;
    };
    int first = index(nodes.cz, cz - spread), last = index(nodes.cz, cz + spread);
    const float reach = model.given_redshift ? 0 : kReach * error;
    first = std::min(first, index(nodes.modulus, modulus - reach));
    last = std::max(last, index(nodes.modulus, modulus + reach));
    const int count = last - first + 1;

    constexpr int kMost = RadialNodes::kMost / kFloats;
    Floats seen[kMost], kept[kMost], past_limit[kMost];
    const float per_error = 1 / error, per_sigma = 1 / model.sigma;
    for (int i = 0; i < count; ++i) {
      const auto load = [&](const float* row) {
        return cpu::load_unaligned<Floats>(row + (first + i) * kFloats);
      };
      const Floats offset = (load(nodes.modulus) - modulus) * per_error;
      const Floats prior =
          load(nodes.log_volume) + model.alpha * load(tracers.log_density + t * nodes.count);
      const Floats velocity =
          model.beta * load(tracers.velocity + t * nodes.count) + tracers.external[t];
      const Floats predicted = load(nodes.cz) + velocity * (1.0f + load(nodes.cz) * (1 / kLight));
      const Floats miss = (predicted - cz) * per_sigma;
      past_limit[i] = (predicted - model.limit) * per_sigma;
      const Floats excess = cpu::max(past_limit[i], 0.0f);
      seen[i] = prior - 0.5f * (offset * offset + miss * miss);
      kept[i] =
          prior - 0.5f * (model.given_redshift ? miss * miss : offset * offset + excess * excess);
    }

    // P(cz < limit | r), without the Gaussian factor that `kept` has taken.
    const auto chance = [&](int i) {
      const Floats x = past_limit[i];
      if (model.given_redshift || !cpu::Simd<float>::any(x > -5.0f))
        return cpu::Simd<float>::broadcast(1);
      const Floats tail = cpu::scaled_normal_tail(cpu::max(x, -x));
      return x > 0 ? tail : 1.0f - tail * cpu::exp(-0.5f * x * x);
    };
    result[t] =
        log_sum(seen, count, [](int) { return 1.0f; }) - log_sum(kept, count, chance) -
        std::log((model.given_redshift ? error : model.sigma) * std::sqrt(2 * std::numbers::pi));
  });
}

}  // namespace manticore::analysis
