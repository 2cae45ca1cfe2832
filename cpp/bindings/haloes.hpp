// The halo finder for Python. It runs on the CPU alone.
#pragma once

#include "analysis/haloes.hpp"
#include "bindings/analysis.hpp"

namespace manticore::bindings {

// A row for each group: its centre and velocity; and its members and those in each sphere.
inline py::tuple find_haloes(const Input& positions, const Input& velocities, float box, float link,
                             Index fewest, std::array<double, 2> densities) {
  const py::ssize_t count = positions.shape(1);
  const float *x = with_shape(positions, {3, count}), *v = with_shape(velocities, {3, count});
  std::vector<analysis::Halo> haloes;
  {
    const py::gil_scoped_release release;
    haloes = analysis::find_haloes(x, v, count, {box, link, fewest, densities});
  }
  Output vectors({std::ssize(haloes), py::ssize_t(6)});
  py::array_t<Index> counts({std::ssize(haloes), py::ssize_t(3)});
  for (Index i = 0; i < std::ssize(haloes); ++i) {
    std::copy_n(haloes[i].centre.component, 3, vectors.mutable_data(i, 0));
    std::copy_n(haloes[i].velocity.component, 3, vectors.mutable_data(i, 3));
    counts.mutable_at(i, 0) = haloes[i].members;
    std::copy_n(haloes[i].enclosed.data(), 2, counts.mutable_data(i, 1));
  }
  return py::make_tuple(vectors, counts);
}

inline void bind_haloes(py::module_& scope) {
  using namespace pybind11::literals;
  scope.def("find_haloes", &find_haloes, "positions"_a, "velocities"_a, py::kw_only(), "box"_a,
            "link"_a, "fewest"_a, "densities"_a);
}

}  // namespace manticore::bindings
