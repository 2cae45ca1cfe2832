// Gridded fields along lines of sight, and where on its line an object with a known redshift lies.
#pragma once

#include <array>

#include "cpu/functions.hpp"
#include "cpu/threads.hpp"

namespace manticore::analysis {

using cpu::Floats;
using Observer = std::array<float, 3>;  // in node indices

// Trilinear interpolation of a periodic n^3 grid with `kCount` values at each node.
template <class Value, int kCount>
std::array<Value, kCount> trilinear(const float* values, int n, Observer observer,
                                    const float* direction, float distance) {
  constexpr int kLanes = sizeof(Value) / sizeof(float);
  Index node[3][2];
  float weight[3][2];
  for (int axis = 0; axis < 3; ++axis) {
    const float x = observer[axis] + distance * direction[axis], below = std::floor(x);
    int index = int(below);
    if (index < 0 || index >= n) index = (index % n + n) % n;
    node[axis][0] = index, node[axis][1] = index + 1 < n ? index + 1 : 0;
    weight[axis][1] = x - below, weight[axis][0] = 1 - weight[axis][1];
  }
  std::array<Value, kCount> sums{};
  MC_UNROLL
  for (int corner = 0; corner < 8; ++corner) {
    const int x = corner / 4, y = corner / 2 % 2, z = corner % 2;
    const float* from = values + ((node[0][x] * n + node[1][y]) * n + node[2][z]) * kCount * kLanes;
    const float share = weight[0][x] * weight[1][y] * weight[2][z];
    MC_UNROLL
    for (int i = 0; i < kCount; ++i)
      sums[i] += share * cpu::load_unaligned<Value>(from + i * kLanes);
  }
  return sums;
}

// A periodic grid whose nodes each hold three velocities and then `kScalars` other values. A value
// is a float, or a register with one sample in each lane. Lengths are in cells.
template <class Value, int kScalars>
struct Channels {
  const float* values;
  int n;
  Observer observer;

  // The velocity along `direction`, and then the scalars.
  std::array<Value, 1 + kScalars> at(const float* direction, float distance) const {
    const auto sums = trilinear<Value, 3 + kScalars>(values, n, observer, direction, distance);
    std::array<Value, 1 + kScalars> result;
    result[0] = sums[0] * direction[0] + sums[1] * direction[1] + sums[2] * direction[2];
    for (int i = 0; i < kScalars; ++i) result[1 + i] = sums[3 + i];
    return result;
  }
};

// Writes the radial velocity and the density, each with shape (lines, distances).
inline void sample_sightlines(Channels<float, 1> field, Index lines, const float* directions,
                              int count, const float* distances, float* velocity, float* density) {
  cpu::parallel_for(lines, [=](Index line) {
    for (int i = 0; i < count; ++i) {
      const auto [v, rho] = field.at(directions + 3 * line, distances[i]);
      velocity[line * count + i] = v, density[line * count + i] = rho;
    }
  });
}

// The sum of weight times field over `count` distances, for a field in each lane. `sums` has shape
// (lines, lanes).
inline void integrate_sightlines(const float* fields, int n, Index lines, const float* directions,
                                 int count, const float* distances, const float* weights,
                                 float* sums) {
  cpu::parallel_for(lines, [=](Index line) {
    const float* direction = directions + 3 * line;
    Floats sum{};
    for (int i = 0; i < count; ++i) {
      sum += weights[i] * trilinear<Floats, 1>(fields, n, {0.5f * n, 0.5f * n, 0.5f * n}, direction,
                                               distances[i])[0];
    }
    cpu::store_unaligned(sums + line * cpu::kFloats, sum);
  });
}

// The trial values of an object's peculiar velocity, and the width that each stands for.
struct Trials {
  static constexpr int kMost = 256;

  int count;
  const float *velocity, *width;
};

// An object with peculiar velocity v lies at r = c0 + c1 v + c2 v^2. In each sample, that has the
// weight r^2 rho(r) Normal(v | field's velocity at r, dispersion(r)^2). `fields` holds rho and the
// dispersion, and only its first `samples` lanes count.
//
// `means`, shape (objects, 3, lanes), gets each sample's mean of v, rho and rho^2. The samples'
// normalised weights are added to `pooled`, shape (objects, trials).
inline void weigh_trials(Channels<Floats, 2> fields, int samples, Index objects,
                         const float* directions, const float* coefficients, Trials trials,
                         float* means, float* pooled) {
  cpu::parallel_for(objects, [=](Index object) {
    const float* c = coefficients + 3 * object;
    Floats exponent[Trials::kMost], weight[Trials::kMost], density[Trials::kMost];
    const Floats never = cpu::Simd<float>::broadcast(-1e30f);
    Floats peak = never;
    for (int i = 0; i < trials.count; ++i) {
      const float v = trials.velocity[i], r = c[0] + v * (c[1] + v * c[2]);
      const auto [flow, rho, dispersion] = fields.at(directions + 3 * object, r);
      const Floats precision = 1.0f / dispersion, miss = (v - flow) * precision;
      exponent[i] = r < 0 ? never : -0.5f * miss * miss;
      weight[i] = (r * r + 1e-6f) * trials.width[i] * rho * precision;
      density[i] = rho;
      peak = cpu::max(peak, exponent[i]);
    }

    Floats total{}, moments[3]{};
    for (int i = 0; i < trials.count; ++i) {
      weight[i] *= cpu::exp(exponent[i] - peak);
      total += weight[i];
      moments[0] += weight[i] * trials.velocity[i];
      moments[1] += weight[i] * density[i];
      moments[2] += weight[i] * density[i] * density[i];
    }
    const Floats share = cpu::Simd<float>::iota() < float(samples) ? 1.0f / total : Floats{};
    for (int i = 0; i < 3; ++i) {
      cpu::store_unaligned(means + (3 * object + i) * cpu::kFloats, moments[i] * share);
    }
    for (int i = 0; i < trials.count; ++i) {
      pooled[object * trials.count + i] += cpu::sum(weight[i] * share);
    }
  });
}

}  // namespace manticore::analysis
