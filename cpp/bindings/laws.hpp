// The compiled galaxy laws for Python. They run on the CPU alone.
#pragma once

#include "bindings/arrays.hpp"
#include "cpu/threads.hpp"
#include "posterior/generalised_poisson.hpp"
#include "posterior/sigmoid_double_power_law.hpp"

namespace manticore::bindings {

template <class T>
using Table = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline void require_shapes(bool fit) {
  if (!fit) throw std::invalid_argument("the tables have the wrong shapes");
}

// law(theta, values...) on a table whose rows each have their own parameters.
//
// `theta` has shape (Parameters, rows, 1). Each of `inputs` has shape (rows, width), or (1, width)
// for all rows. The result has shape (the law's results, rows, width).
template <class T, size_t Parameters, class Law, class... Inputs>
py::array tabulate(Law law, const Table<T>& theta, const Inputs&... inputs) {
  using Lanes = cpu::Simd<T>;
  constexpr Index kPerTask = 8192;  // elements
  const Index rows = theta.size() / Parameters, width = std::max({inputs.shape(1)...});
  const auto fits = [&](const Table<T>& input) {
    return input.ndim() == 2 && input.shape(1) == width &&
           (input.shape(0) == 1 || input.shape(0) == rows);
  };
  require_shapes(theta.shape(0) == Parameters && (fits(inputs) && ...));

  struct Input {
    const T* data;
    Index row_stride;
  };
  const std::array<Input, sizeof...(Inputs)> in{
      Input{inputs.data(), inputs.shape(0) == 1 ? 0 : width}...};
  const auto at = [=](const std::array<T, Parameters>& own, Index row, Batch batch) {
    return std::apply(
        [&](auto... x) {
          return law(own, Lanes::load(x.data + row * x.row_stride + batch.index, batch)...);
        },
        in);
  };
  constexpr Index kResults = std::tuple_size_v<decltype(at({}, 0, {}))>;
  Table<T> result({kResults, rows, width});

  const Index per_task = kPerTask / std::max<Index>(width, 1) + 1;
  const auto task = [=, parameters = theta.data(), out = result.mutable_data()](Index index) {
    for (Index row = index * per_task; row < std::min(rows, (index + 1) * per_task); ++row) {
      std::array<T, Parameters> own;
      for (size_t p = 0; p < Parameters; ++p) own[p] = parameters[p * rows + row];
      laws::for_each_register<T>(0, width, [&](Batch batch) {
        const auto values = at(own, row, batch);
        MC_UNROLL
        for (Index k = 0; k < kResults; ++k) {
          Lanes::store(out + (k * rows + row) * width + batch.index, batch, values[k]);
        }
      });
    }
  };
  {
    const py::gil_scoped_release release;
    if (rows <= per_task) {
      cpu::run_task(task, 0);
    } else {
      cpu::parallel_for((rows + per_task - 1) / per_task, task);
    }
  }
  return result;
}

template <class T>
void bind_laws(py::module_ scope) {
  using In = const Table<T>&;
  scope.def("sigmoid_double_power_law", [](In theta, In log_rho) {
    const auto law = [](auto... x) { return laws::sigmoid_double_power_law<T>(x...); };
    return tabulate<T, 5>(law, theta, log_rho);
  });
  scope.def("generalised_poisson_empty", [](In theta, In log_rho) {
    const auto law = [](auto... x) { return laws::generalised_poisson_empty<T>(x...); };
    return tabulate<T, 2>(law, theta, log_rho);
  });
  scope.def("generalised_poisson_occupied", [](In theta, In counts, In log_mean, In log_rho) {
    const auto law = [](auto... x) { return laws::generalised_poisson_occupied<T>(x...); };
    return tabulate<T, 2>(law, theta, counts, log_mean, log_rho);
  });
}

}  // namespace manticore::bindings
