// The messenger sampler's fields for Python. Arrays are on its device, and sums on the host.
#pragma once

#include "bindings/arrays.hpp"
#include "posterior/messenger.hpp"

namespace manticore::bindings {

template <class Engine>
class BoundMessenger : Host<Engine> {
  using Base = Host<Engine>;
  using T = typename Base::T;
  using Lanes = typename Base::Backend::Lanes;
  using Key = std::pair<std::uint32_t, std::uint32_t>;

 public:
  // The first two arrays are those of a valid CSR matrix, of batches by catalogues.
  BoundMessenger(py::object slabs, int n, py::object first_entry, py::object catalogue,
                 py::object values, Index entries, int catalogues)
      : Base(slabs),
        kept_alive_(py::make_tuple(first_entry, catalogue, values)),
        voxels_(this->backend.slab(n).cells()),
        wavenumbers_(squared_wavenumber_count(n)),
        fields_(3 * catalogues),
        messenger_(this->backend, n,
                   {Base::template address<const Index>(first_entry,
                                                        this->backend.lattice(n).batches() + 1),
                    Base::template address<const std::int32_t>(catalogue, entries),
                    Base::template address<const T>(values, 3 * entries * Lanes::kWidth)}) {}

  static void bind(py::module_& scope, const char* name) {
    py::class_<BoundMessenger> bound(scope, name, py::module_local());
    bound.def(py::init<py::object, int, py::object, py::object, py::object, Index, int>())
        .def("load", &BoundMessenger::load)
        .def("store", &BoundMessenger::store)
        .def("store_gradient", &BoundMessenger::store_gradient)
        .def("draw_residuals", &BoundMessenger::draw_residuals)
        .def("sweep", &BoundMessenger::sweep)
        .def("rescale", &BoundMessenger::rescale)
        .def("power", &BoundMessenger::power)
        .def("slopes", &BoundMessenger::slopes)
        .def("projections", &BoundMessenger::projections);
    bound.attr("LANES") = int(Lanes::kWidth);
  }

 private:
  static const T* input(py::handle array, Index size) {
    return Base::template address<const T>(array, size);
  }

  template <class Tally>
  py::array_t<double> sums(Index slots, const Tally& tally) {
    py::array_t<double> result(slots);
    const auto out = values(result);
    this->run([&] { tally(out); });
    return result;
  }

  void load(py::handle signal) {
    const T* in = input(signal, voxels_);
    this->run([&] { messenger_.load(in); });
  }

  void store(py::handle signal) {
    T* out = Base::template address<T>(signal, voxels_);
    this->run([&] { messenger_.store(out); });
  }

  void store_gradient(py::handle weights, py::handle gradient) {
    const T* w = input(weights, fields_);
    T* out = Base::template address<T>(gradient, voxels_);
    this->run([&] { messenger_.store_gradient(w, out); });
  }

  void draw_residuals(Key key) {
    this->run([&] { messenger_.draw_residuals({key.first, key.second}); });
  }

  // `tables` has three rows: keep, gain and spread.
  void sweep(py::handle weights, T tau, py::handle tables, Key key) {
    const T *w = input(weights, fields_), *keep = input(tables, 3 * wavenumbers_);
    const T *gain = keep + wavenumbers_, *spread = gain + wavenumbers_;
    this->run([&] { messenger_.sweep(w, tau, keep, gain, spread, {key.first, key.second}); });
  }

  void rescale(py::handle factors) {
    const T* table = input(factors, wavenumbers_);
    this->run([&] { messenger_.rescale(table); });
  }

  py::array_t<double> power() {
    return sums(wavenumbers_, [&](std::span<double> out) { messenger_.power(out); });
  }

  py::array_t<double> slopes(py::handle weights) {
    const T* w = input(weights, fields_);
    return sums(wavenumbers_, [&](std::span<double> out) { messenger_.slopes(w, out); });
  }

  py::array_t<double> projections() {
    return sums(fields_, [&](std::span<double> out) { messenger_.projections(out); });
  }

  py::object kept_alive_;
  Index voxels_, wavenumbers_, fields_;
  Messenger<typename Base::Backend> messenger_;
};

}  // namespace manticore::bindings
