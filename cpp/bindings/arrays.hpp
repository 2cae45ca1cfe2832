// What the bindings share: checked access to arrays on any device, and running without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <mutex>
#include <span>
#include <stdexcept>
#include <string_view>

#include "bindings/ranks.hpp"

namespace manticore::bindings {

// An engine has a `Backend`, and the name of the attribute that describes its arrays. NumPy's and
// CUDA's array interfaces have the same keys.
template <class Engine>
struct Host {
  using Backend = typename Engine::Backend;
  using T = typename Backend::Real;

  explicit Host(py::object slabs) : ranks(std::move(slabs)) {}

  // The memory of a C-order array of `size` elements.
  template <class Element>
  static Element* address(py::handle array, Index size) {
    // Reading the interface takes microseconds, which add up on small grids.
    if constexpr (std::string_view(Engine::kArrayInterface) == "__array_interface__") {
      using Exact = py::array_t<std::remove_const_t<Element>, py::array::c_style>;
      if (Exact::check_(array)) {
        auto values = py::reinterpret_borrow<Exact>(array);
        if (values.size() == size && values.writeable()) return values.mutable_data();
      }
    }
    const py::dict interface = array.attr(Engine::kArrayInterface);
    Index found = 1;
    for (py::handle extent : interface["shape"]) found *= extent.cast<Index>();
    const auto [pointer, read_only] =
        interface["data"].template cast<std::pair<std::uintptr_t, bool>>();
    const bool contiguous = !interface.contains("strides") || interface["strides"].is_none();
    const py::object type = py::dtype::of<std::remove_const_t<Element>>().attr("str");
    if (found != size || !contiguous || !type.equal(py::object(interface["typestr"])) ||
        (read_only && !std::is_const_v<Element>)) {
      throw std::invalid_argument("an array has the wrong size, type or layout");
    }
    return reinterpret_cast<Element*>(pointer);
  }

  template <class Work>
  void run(const Work& work) {
    const py::gil_scoped_release release;
    const std::lock_guard lock(mutex);
    work();
  }

  PythonRanks ranks;
  Backend backend{ranks};
  std::mutex mutex;
};

inline std::span<double> values(py::array_t<double>& array) {
  return {array.mutable_data(), size_t(array.size())};
}

}  // namespace manticore::bindings
