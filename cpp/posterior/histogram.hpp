// Response-weighted histograms of ln(rho), with cubic B-spline weights, and their adjoint.
//
// A sum over voxels of response * f(rho) is then a short sum over the histogram's nodes.
#pragma once

#include <cmath>
#include <span>

#include "core/particles.hpp"

namespace manticore {

// Node i lies at ln(rho + floor) = (i - origin) * spacing. At least kMargin nodes lie below rho =
// 0. Float32 must hold 1 / spacing exactly, or a million galaxies would add up its error.
struct LogDensityAxis {
  static constexpr int kMargin = 4;

  double floor, spacing;
  int origin, nodes;
};

// For a register of voxels: six times the weights on four consecutive nodes, or their derivatives
// with respect to the contrast.
template <class V>
struct SplineWeights {
  V first_node, weight[4];
};

template <class Lanes>
class Binning {
  using T = typename Lanes::Real;
  using V = typename Lanes::Value;

 public:
  explicit Binning(LogDensityAxis axis)
      : floor_(T(axis.floor)),
        per_log_(T(1 / axis.spacing)),
        origin_(T(axis.origin)),
        top_(T(axis.nodes - 1 - LogDensityAxis::kMargin - axis.origin)) {}

  MC_KERNEL SplineWeights<V> weights(V contrast) const {
    const auto [node, t, slope] = locate(contrast);
    const V s = T(1) - t;
    return {node - T(1), {outer(s), inner(t), inner(s), outer(t)}};
  }

  MC_KERNEL SplineWeights<V> slopes(V contrast) const {
    const auto [node, t, slope] = locate(contrast);
    const V s = T(1) - t;
    return {node - T(1),
            {-slope * outer_slope(s), slope * inner_slope(t), -slope * inner_slope(s),
             slope * outer_slope(t)}};
  }

 private:
  struct Place {
    V node, fraction, per_contrast;
  };

  // A negative density counts as zero. NaN stays NaN in the weights, but picks a valid node.
  MC_KERNEL Place locate(V contrast) const {
    const V zero{}, top = Lanes::broadcast(top_);
    const V rho = (contrast < T(-1) ? zero : contrast + T(1)) + floor_;
    const V place = per_log_ * Lanes::log(rho);
    const V node = place <= top ? Lanes::floor(place) : top;
    const V slope = contrast < T(-1) ? zero : per_log_ / rho;
    return {node + origin_, place > top ? zero : place - node, place > top ? zero : slope};
  }

  MC_KERNEL static V outer(V t) { return t * t * t; }
  MC_KERNEL static V outer_slope(V t) { return T(3) * t * t; }
  MC_KERNEL static V inner(V t) { return T(4) + t * t * (T(3) * t - T(6)); }
  MC_KERNEL static V inner_slope(V t) { return t * (T(9) * t - T(12)); }

  T floor_, per_log_, origin_, top_;
};

// The responses, as a sparse matrix with a row for each voxel and a column for each window.
struct Windows {
  Index voxels;
  int count;
  const Index* row_start;
  const std::int32_t* window;
  const float* response;

  // Visits (window, response). The whole box follows the survey's windows, with response 1.
  template <class Visit>
  MC_KERNEL void for_each(Index voxel, Visit visit) const {
    for (Index i = row_start[voxel]; i < row_start[voxel + 1]; ++i) visit(window[i], response[i]);
    visit(count, 1.0f);
  }
};

// The voxels of one register. Its index is that of the first.
template <class Lanes>
MC_KERNEL Batch voxel_batch(Index index, Index voxels) {
  const Index first = index * Lanes::kWidth;
  return {first, {}, voxels - first < Lanes::kWidth ? int(voxels - first) : Lanes::kWidth};
}

// `result` has shape (windows.count + 1, axis.nodes).
template <class Backend, class T>
void histogram(Backend& backend, Windows windows, LogDensityAxis axis, const T* contrast,
               std::span<double> result) {
  using Lanes = typename Backend::Lanes;
  const Binning<Lanes> binning(axis);
  const Index batches = round_up(windows.voxels, Lanes::kWidth) / Lanes::kWidth;
  backend.tally(batches, result, [=] MC_DEVICE(Index index, const auto& add) {
    const Batch batch = voxel_batch<Lanes>(index, windows.voxels);
    const auto spline = binning.weights(Lanes::load(contrast + batch.index, batch));
    // Transposed, so that a CPU adds to a voxel's four nodes at once.
    double weights[Lanes::kWidth][4];
    int node[Lanes::kWidth];
    MC_UNROLL
    for (int lane = 0; lane < Lanes::kWidth; ++lane) {
      node[lane] = int(Lanes::at(spline.first_node, lane));
      MC_UNROLL
      for (int i = 0; i < 4; ++i) weights[lane][i] = Lanes::at(spline.weight[i], lane);
    }
    for (int lane = 0; lane < batch.count; ++lane) {
      windows.for_each(batch.index + lane, [&](int window, double response) {
        const Index first = Index(window) * axis.nodes + node[lane];
#ifndef __CUDACC__
#pragma omp simd
#endif
        for (int i = 0; i < 4; ++i) add(first + i, response * weights[lane][i]);
      });
    }
  });
  for (double& sum : result) sum /= 6;
}

template <class Backend, class T>
void histogram_adjoint(Backend& backend, Windows windows, LogDensityAxis axis, const T* contrast,
                       const double* cotangent, T* gradient) {
  using Lanes = typename Backend::Lanes;
  const Binning<Lanes> binning(axis);
  const Index batches = round_up(windows.voxels, Lanes::kWidth) / Lanes::kWidth;
  backend.for_each(batches, [=] MC_DEVICE(Index index) {
    const Batch batch = voxel_batch<Lanes>(index, windows.voxels);
    const auto spline = binning.slopes(Lanes::load(contrast + batch.index, batch));
    // The slopes sum to zero, so only the differences between the nodes count.
    T rises[Lanes::kWidth][4] = {};
    for (int lane = 0; lane < batch.count; ++lane) {
      const double* first = cotangent + int(Lanes::at(spline.first_node, lane));
      double at_node[4] = {};
      windows.for_each(batch.index + lane, [&](int window, double response) {
        MC_UNROLL
        for (int i = 0; i < 4; ++i) at_node[i] += response * first[Index(window) * axis.nodes + i];
      });
      MC_UNROLL
      for (int i = 0; i < 4; ++i) rises[lane][i] = T(at_node[i] - at_node[0]);
    }
    typename Lanes::Value sum{};
    MC_UNROLL
    for (int i = 1; i < 4; ++i) {
      sum += spline.weight[i] * Lanes::gather([&](int lane) { return rises[lane][i]; });
    }
    Lanes::store(gradient + batch.index, batch, sum * T(1.0 / 6));
  });
}

}  // namespace manticore
