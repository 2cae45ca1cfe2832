// The posterior's histograms for Python.
#pragma once

#include "bindings/arrays.hpp"
#include "posterior/histogram.hpp"

namespace manticore::bindings {

template <class Engine>
class BoundHistogram : Host<Engine> {
  using Base = Host<Engine>;
  using T = typename Base::T;

 public:
  // The three arrays are those of a valid CSR matrix of `voxels` rows and `count` columns.
  BoundHistogram(py::object slabs, py::object row_start, py::object window, py::object response,
                 Index voxels, Index entries, int count, double floor, double spacing, int origin,
                 int nodes)
      : Base(slabs),
        kept_alive_(py::make_tuple(row_start, window, response)),
        windows_{voxels, count, Base::template address<const Index>(row_start, voxels + 1),
                 Base::template address<const std::int32_t>(window, entries),
                 Base::template address<const float>(response, entries)},
        axis_{floor, spacing, origin, nodes} {}

  static void bind(py::module_& scope, const char* name) {
    using namespace pybind11::literals;
    py::class_<BoundHistogram>(scope, name, py::module_local())
        .def(py::init<py::object, py::object, py::object, py::object, Index, Index, int, double,
                      double, int, int>(),
             "slabs"_a, py::kw_only(), "row_start"_a, "window"_a, "response"_a, "voxels"_a,
             "entries"_a, "count"_a, "floor"_a, "spacing"_a, "origin"_a, "nodes"_a)
        .def("forward", &BoundHistogram::forward)
        .def("adjoint", &BoundHistogram::adjoint);
  }

 private:
  py::array_t<double> forward(py::handle contrast) {
    const T* in = Base::template address<const T>(contrast, windows_.voxels);
    py::array_t<double> result({windows_.count + 1, axis_.nodes});
    this->run([&] { histogram(this->backend, windows_, axis_, in, values(result)); });
    return result;
  }

  void adjoint(py::handle contrast, py::handle cotangent, py::handle gradient) {
    const T* in = Base::template address<const T>(contrast, windows_.voxels);
    const Index slots = Index(windows_.count + 1) * axis_.nodes;
    const double* table = Base::template address<const double>(cotangent, slots);
    T* out = Base::template address<T>(gradient, windows_.voxels);
    this->run([&] { histogram_adjoint(this->backend, windows_, axis_, in, table, out); });
  }

  py::object kept_alive_;
  Windows windows_;
  LogDensityAxis axis_;
};

}  // namespace manticore::bindings
