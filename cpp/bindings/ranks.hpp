// The core's communicator over Python's `Ranks`, so that the core links no MPI.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "core/communicator.hpp"

namespace manticore::bindings {

namespace py = pybind11;

class PythonRanks final : public Communicator {
 public:
  explicit PythonRanks(py::object ranks)
      : Communicator(ranks.attr("rank").cast<int>(), ranks.attr("size").cast<int>(),
                     ranks.attr("reads_devices").cast<bool>()),
        ranks_(std::move(ranks)) {}

  void sum(std::span<double> values) const override {
    if (size == 1) return;
    const py::gil_scoped_acquire gil;
    const py::array_t<double> total = ranks_.attr("sum")(py::array(values.size(), values.data()));
    std::copy_n(total.data(), values.size(), values.data());
  }

  void exchange(std::span<const Message> sends, std::span<const Message> receives) const override {
    if (size == 1) return;
    const py::gil_scoped_acquire gil;
    ranks_.attr("exchange")(listed(sends), listed(receives));
  }

 private:
  static py::list listed(std::span<const Message> messages) {
    py::list list;
    for (const auto& [peer, data, bytes] : messages) {
      list.append(py::make_tuple(peer, py::memoryview::from_memory(data, bytes)));
    }
    return list;
  }

  py::object ranks_;
};

}  // namespace manticore::bindings
