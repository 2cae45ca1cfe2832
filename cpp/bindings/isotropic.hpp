// Isotropic Fourier operations for Python. Callers allocate the arrays for results.
#pragma once

#include <optional>

#include "bindings/arrays.hpp"
#include "forward/isotropic.hpp"

namespace manticore::bindings {

template <class Engine>
class BoundIsotropic : Host<Engine> {
  using Base = Host<Engine>;
  using T = typename Base::T;
  using Operators = IsotropicOperators<typename Base::Backend>;
  using Modes = typename Operators::Modes;

 public:
  BoundIsotropic(py::object slabs, int n)
      : Base(slabs),
        n_(n),
        voxels_(this->backend.slab(n).cells()),
        entries_(squared_wavenumber_count(n)),
        operators_(this->backend, n) {}

  static void bind(py::module_& scope, const char* name) {
    py::class_<BoundIsotropic>(scope, name, py::module_local())
        .def(py::init<py::object, int>())
        .def_property_readonly(
            "modes_size", [](const BoundIsotropic& self) { return self.operators_.modes_size(); })
        .def("to_modes", &BoundIsotropic::to_modes)
        .def("to_field", &BoundIsotropic::to_field)
        .def("combine", &BoundIsotropic::combine)
        .def("filter", &BoundIsotropic::filter)
        .def("derivatives", &BoundIsotropic::derivatives)
        .def("divergence", &BoundIsotropic::divergence)
        .def("split", &BoundIsotropic::split)
        .def("merge", &BoundIsotropic::merge)
        .def("power", &BoundIsotropic::power);
  }

 private:
  // A field, or else an array of modes, and whether it is the latter.
  using Source = std::pair<py::object, bool>;

  Modes modes_in(py::handle array) const {
    return operators_.modes_in(Base::template address<T>(array, operators_.modes_size()));
  }

  // What gives the source's modes, once the GIL is released.
  auto modes_of(const Source& source, bool second = false) {
    const auto& [array, is_modes] = source;
    const T* field = is_modes ? nullptr : Base::template address<const T>(array, voxels_);
    const std::optional<Modes> modes = is_modes ? std::optional(modes_in(array)) : std::nullopt;
    return [=, this] { return modes ? *modes : operators_.transformed(field, second); };
  }

  const double* table_or_null(py::handle table, Index size) const {
    return table.is_none() ? nullptr : Base::template address<const double>(table, size);
  }

  void to_modes(py::handle field, py::handle result) {
    const T* in = Base::template address<const T>(field, voxels_);
    const Modes out = modes_in(result);
    this->run([&] { operators_.to_modes(in, out); });
  }

  void to_field(py::handle modes, py::handle table, py::handle result) {
    const Modes in = modes_in(modes);
    const double* factors = table_or_null(table, entries_);
    T* out = Base::template address<T>(result, voxels_);
    this->run([&] { operators_.to_field(in, factors, out); });
  }

  void combine(py::handle first, py::handle second, py::handle tables) {
    const Modes one = modes_in(first), other = modes_in(second);
    const double* of_one = table_or_null(tables, 2 * entries_);
    this->run(
        [&] { operators_.combine(one, of_one, other, of_one ? of_one + entries_ : nullptr); });
  }

  void filter(py::handle field, py::handle table, py::handle result) {
    const T* in = Base::template address<const T>(field, voxels_);
    const double* factors = Base::template address<const double>(table, entries_);
    T* out = Base::template address<T>(result, voxels_);
    this->run([&] { operators_.filter(in, factors, out); });
  }

  void derivatives(py::handle field, py::handle table, int order, py::handle result) {
    if (order != 1 && order != 2) throw std::invalid_argument("the order must be 1 or 2");
    const T* in = Base::template address<const T>(field, voxels_);
    const double* factors = Base::template address<const double>(table, entries_);
    T* out = Base::template address<T>(result, 3 * order * voxels_);
    this->run([&] { operators_.derivatives(in, factors, order, out); });
  }

  void divergence(py::handle vectors, py::handle table, py::handle result) {
    const T* in = Base::template address<const T>(vectors, 3 * voxels_);
    const double* factors = Base::template address<const double>(table, entries_);
    T* out = Base::template address<T>(result, voxels_);
    this->run([&] { operators_.divergence(in, factors, out); });
  }

  // Each row is a band's grid size, table and values.
  using Rows = std::vector<std::tuple<int, py::object, py::object>>;

  template <class Element>
  std::vector<Band<Element>> bands(const Rows& rows) const {
    std::vector<Band<Element>> result;
    for (const auto& [n, table, values] : rows) {
      if (n < 1 || n > n_) throw std::invalid_argument("a band's grid has the wrong size");
      result.push_back({n, Base::template address<const double>(table, squared_wavenumber_count(n)),
                        Base::template address<Element>(values, this->backend.slab(n).cells())});
    }
    return result;
  }

  void split(const Source& source, py::handle gain, const Rows& rows) {
    const double* factors = table_or_null(gain, n_);
    const auto in = modes_of(source);
    const auto out = bands<T>(rows);
    this->run([&] { operators_.split(in(), factors, out); });
  }

  void merge(const Rows& rows, py::handle modes) {
    const auto in = bands<const T>(rows);
    const Modes out = modes_in(modes);
    this->run([&] { operators_.merge(in, out); });
  }

  py::array_t<double> power(const Source& first, const std::optional<Source>& second,
                            py::handle gain) {
    const double* factors = table_or_null(gain, n_);
    const auto of_first = modes_of(first), of_second = modes_of(second.value_or(first), true);
    py::array_t<double> sums(entries_);
    this->run([&] {
      const Modes one = of_first();
      operators_.power(one, second ? of_second() : one, factors, values(sums));
    });
    return sums;
  }

  int n_;
  Index voxels_, entries_;
  Operators operators_;
};

}  // namespace manticore::bindings
