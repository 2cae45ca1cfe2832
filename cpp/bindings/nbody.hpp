// The N-body simulation for Python. Callers allocate the arrays for results, on its device.
#pragma once

#include "bindings/arrays.hpp"
#include "forward/nbody.hpp"

namespace manticore::bindings {

template <class Engine>
class BoundNBody : Host<Engine> {
  using Base = Host<Engine>;
  using T = typename Base::T;

 public:
  BoundNBody(py::object alone, int n, double softening)
      : Base(alone),
        values_(3 * this->backend.slab(n).cells()),
        simulation_(this->backend, n, softening) {}

  static void bind(py::module_& scope, const char* name) {
    py::class_<BoundNBody>(scope, name, py::module_local())
        .def(py::init<py::object, int, double>())
        .def_property_readonly("bytes",
                               [](const BoundNBody& self) { return self.simulation_.bytes(); })
        .def("load", &BoundNBody::load)
        .def("store", &BoundNBody::store)
        .def("step", &BoundNBody::step)
        .def("paint", &BoundNBody::paint);
  }

 private:
  void load(py::handle displacement, py::handle move) {
    const T* x = Base::template address<const T>(displacement, values_);
    const T* u = Base::template address<const T>(move, values_);
    this->run([&] { simulation_.load(x, u); });
  }

  void store(py::handle displacement, py::handle move) {
    T* x = Base::template address<T>(displacement, values_);
    T* u = Base::template address<T>(move, values_);
    this->run([&] { simulation_.store(x, u); });
  }

  void step(T keep, T kick) {
    this->run([&] { simulation_.step(keep, kick); });
  }

  void paint(int n, py::handle contrast, py::handle momentum) {
    const Index voxels = this->backend.slab(n).cells();
    T* first = Base::template address<T>(contrast, voxels);
    T* second = momentum.is_none() ? nullptr : Base::template address<T>(momentum, 3 * voxels);
    this->run([&] { simulation_.paint(n, first, second); });
  }

  Index values_;
  NBody<typename Base::Backend> simulation_;
};

}  // namespace manticore::bindings
