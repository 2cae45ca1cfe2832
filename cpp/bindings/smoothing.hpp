// Smoothing in real space for Python: by redshift errors, and over a voxel's surroundings.
#pragma once

#include "bindings/arrays.hpp"
#include "forward/radial_blur.hpp"
#include "forward/surroundings.hpp"

namespace manticore::bindings {

template <class Engine>
class BoundRadialBlur : Host<Engine> {
  using Base = Host<Engine>;
  using T = typename Base::T;

 public:
  BoundRadialBlur(py::object slabs, int n, std::array<T, 3> observer)
      : Base(slabs),
        voxels_(this->backend.slab(n).cells()),
        blur_(this->backend, n, {observer[0], observer[1], observer[2]}) {}

  static void bind(py::module_& scope, const char* name) {
    py::class_<BoundRadialBlur>(scope, name, py::module_local())
        .def(py::init<py::object, int, std::array<T, 3>>())
        .def("apply", &BoundRadialBlur::apply);
  }

 private:
  void apply(py::handle field, py::handle weight, const std::vector<double>& series,
             py::handle result) {
    if (series.empty()) throw std::invalid_argument("the series needs a term");
    const T* in = Base::template address<const T>(field, voxels_);
    const T* weights = Base::template address<const T>(weight, voxels_);
    T* out = Base::template address<T>(result, voxels_);
    this->run([&] { blur_.apply(in, weights, series, out); });
  }

  Index voxels_;
  RadialBlur<typename Base::Backend> blur_;
};

template <class Engine>
class BoundSurroundings : Host<Engine> {
  using Base = Host<Engine>;
  using T = typename Base::T;

 public:
  BoundSurroundings(py::object slabs, int n)
      : Base(slabs), voxels_(this->backend.slab(n).cells()), surroundings_(this->backend, n) {}

  static void bind(py::module_& scope, const char* name) {
    py::class_<BoundSurroundings>(scope, name, py::module_local())
        .def(py::init<py::object, int>())
        .def("add", &BoundSurroundings::add);
  }

 private:
  // To each of `count` fields, which lie one after another.
  void add(py::handle fields, int count, T share, py::handle result) {
    const T* in = Base::template address<const T>(fields, count * voxels_);
    T* out = Base::template address<T>(result, count * voxels_);
    this->run([&] {
      for (int i = 0; i < count; ++i) surroundings_.add(in + i * voxels_, share, out + i * voxels_);
    });
  }

  Index voxels_;
  Surroundings<typename Base::Backend> surroundings_;
};

}  // namespace manticore::bindings
