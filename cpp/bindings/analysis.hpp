// The kernels of the analyses for Python. They run on the CPU alone.
#pragma once

#include "analysis/redshift_likelihood.hpp"
#include "analysis/sightlines.hpp"
#include "bindings/arrays.hpp"

namespace manticore::bindings {

using Input = py::array_t<float, py::array::c_style | py::array::forcecast>;
using Output = py::array_t<float, py::array::c_style>;

template <class Array>
const float* with_shape(const Array& array, std::initializer_list<py::ssize_t> shape) {
  if (!std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim())) {
    throw std::invalid_argument("an array has the wrong shape");
  }
  return array.data();
}

inline py::tuple sample_sightlines(const Input& field, analysis::Observer observer,
                                   const Input& directions, const Input& distances) {
  const py::ssize_t n = field.shape(0), lines = directions.shape(0), count = distances.size();
  const analysis::Channels<float, 1> channels{with_shape(field, {n, n, n, 4}), int(n), observer};
  const float* along = with_shape(directions, {lines, 3});
  Output velocity({lines, count}), density({lines, count});
  float *first = velocity.mutable_data(), *second = density.mutable_data();
  {
    const py::gil_scoped_release release;
    analysis::sample_sightlines(channels, lines, along, count, distances.data(), first, second);
  }
  return py::make_tuple(velocity, density);
}

inline Output integrate_sightlines(const Input& fields, const Input& directions,
                                   const Input& distances, const Input& weights) {
  const py::ssize_t n = fields.shape(0), lines = directions.shape(0), count = distances.size();
  const float *values = with_shape(fields, {n, n, n, cpu::kFloats}),
              *along = with_shape(directions, {lines, 3}), *shares = with_shape(weights, {count});
  Output sums({lines, py::ssize_t(cpu::kFloats)});
  float* out = sums.mutable_data();
  {
    const py::gil_scoped_release release;
    analysis::integrate_sightlines(values, n, lines, along, count, distances.data(), shares, out);
  }
  return sums;
}

inline Output weigh_trials(const Input& fields, analysis::Observer observer, int samples,
                           const Input& directions, const Input& coefficients,
                           const Input& velocities, const Input& widths, Output& pooled) {
  const py::ssize_t n = fields.shape(0), objects = directions.shape(0), count = velocities.size();
  if (count > analysis::Trials::kMost) throw std::invalid_argument("there are too many trials");
  const analysis::Channels<cpu::Floats, 2> channels{with_shape(fields, {n, n, n, 5, cpu::kFloats}),
                                                    int(n), observer};
  const analysis::Trials trials{int(count), velocities.data(), with_shape(widths, {count})};
  const float *along = with_shape(directions, {objects, 3}),
              *c = with_shape(coefficients, {objects, 3});
  with_shape(pooled, {objects, count});
  Output means({objects, py::ssize_t(3), py::ssize_t(cpu::kFloats)});
  float *first = means.mutable_data(), *second = pooled.mutable_data();
  {
    const py::gil_scoped_release release;
    analysis::weigh_trials(channels, samples, objects, along, c, trials, first, second);
  }
  return means;
}

inline py::array_t<double> redshift_log_likelihoods(const Input& nodes, const Input& tracers,
                                                    const Input& velocity, const Input& log_density,
                                                    float alpha, float beta, float sigma,
                                                    float limit, float fastest,
                                                    bool given_redshift) {
  const py::ssize_t count = nodes.shape(1), lines = tracers.shape(1);
  if (count < 1 || count % cpu::kFloats || count > analysis::RadialNodes::kMost) {
    throw std::invalid_argument("the number of nodes is not allowed");
  }
  const float *r = with_shape(nodes, {3, count}), *t = with_shape(tracers, {4, lines});
  const analysis::Tracers rows{lines,
                               t,
                               t + lines,
                               t + 2 * lines,
                               t + 3 * lines,
                               with_shape(velocity, {lines, count}),
                               with_shape(log_density, {lines, count})};
  py::array_t<double> result(lines);
  double* out = result.mutable_data();
  {
    const py::gil_scoped_release release;
    analysis::redshift_log_likelihoods({int(count), r, r + count, r + 2 * count}, rows,
                                       {alpha, beta, sigma, limit, fastest, given_redshift}, out);
  }
  return result;
}

inline void bind_analysis(py::module_& scope) {
  using namespace pybind11::literals;
  scope.attr("FLOAT_LANES") = cpu::kFloats;
  scope.attr("MAX_RADIAL_NODES") = int(analysis::RadialNodes::kMost);
  scope.def("sample_sightlines", &sample_sightlines);
  scope.def("integrate_sightlines", &integrate_sightlines);
  scope.def("weigh_trials", &weigh_trials, "fields"_a, "observer"_a, "samples"_a, "directions"_a,
            "coefficients"_a, "velocities"_a, "widths"_a, "pooled"_a.noconvert());
  scope.def("redshift_log_likelihoods", &redshift_log_likelihoods, "nodes"_a, "tracers"_a,
            "velocity"_a, "log_density"_a, py::kw_only(), "alpha"_a, "beta"_a, "sigma"_a, "limit"_a,
            "fastest"_a, "given_redshift"_a);
}

}  // namespace manticore::bindings
