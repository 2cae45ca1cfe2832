// What samplers do to flat arrays, for Python: random numbers and dot products.
#pragma once

#include "bindings/arrays.hpp"
#include "kernels/random.hpp"

namespace manticore::bindings {

template <class Engine>
class BoundVectors : Host<Engine> {
  using Base = Host<Engine>;
  using T = typename Base::T;

 public:
  explicit BoundVectors(py::object alone) : Base(alone) {}

  static void bind(py::module_& scope, const char* name) {
    py::class_<BoundVectors> vectors(scope, name, py::module_local());
    vectors.def(py::init<py::object>()).def("normals", &BoundVectors::normals);
    if constexpr (requires { &Base::Backend::dot; }) vectors.def("dot", &BoundVectors::dot);
  }

  MC_LAUNCHERS

  void draw(Words key, Index first, T* values, Index size) {
    constexpr int kGroup = Base::Backend::Lanes::kWidth > 1 ? 16 : 1;
    // Whole groups are drawn, so that a value's rounding does not depend on `first`.
    const Index start = first / kGroup * kGroup;
    this->backend.for_each(round_up(first + size - start, kGroup) / kGroup, [=] MC_DEVICE(Index g) {
      const Index place = start + g * kGroup;
      T drawn[kGroup];
      for (int i = 0; i < kGroup; ++i) {
        drawn[i] = normal_pair<T>(key, 0, 0, int(place >> 30), int(place % (1 << 30)) + i).re;
      }
      for (int i = 0; i < kGroup; ++i) {
        const Index index = place + i - first;
        if (index >= 0 && index < size) values[index] = drawn[i];
      }
    });
  }

 private:
  // Items `first` onwards of the endless list of unit normals that belongs to a key.
  void normals(std::array<std::uint32_t, 2> key, Index first, py::handle result, Index size) {
    T* out = Base::template address<T>(result, size);
    this->run([&] { draw({key[0], key[1]}, first, out, size); });
  }

  double dot(py::handle first, py::handle second, Index size) {
    const T* one = Base::template address<const T>(first, size);
    const T* other = Base::template address<const T>(second, size);
    double sum;
    this->run([&] { sum = this->backend.dot(one, other, size); });
    return sum;
  }
};

}  // namespace manticore::bindings
