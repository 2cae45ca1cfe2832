// The sums of the counts' log-likelihood, from tables of any bias law's and likelihood's terms.
//
// Each result has a column for each sub-catalogue.
#pragma once

#include <span>

#include "posterior/elementary.hpp"

namespace manticore::laws {

// A law's value and then any slopes, each as `size` numbers. The last slopes are by its parameters.
template <class T>
struct Terms {
  const T* data;
  Index count, size;

  const T* operator[](Index term) const { return data + term * size; }
};

// Of the arrays' elements from `begin` to `end`, in float64.
template <class T, class... More>
MC_FLATTEN double sum_of_products(Index begin, Index end, const T* first, const More*... more) {
  using Lanes = cpu::Simd<T>;
  constexpr int kDoubles = cpu::Simd<double>::kWidth;
  Register<double> low{}, high{};
  for_each_register<T>(begin, end, [&](Batch batch) {
    const auto product =
        (Lanes::load(first + batch.index, batch) * ... * Lanes::load(more + batch.index, batch));
    const auto wide = __builtin_convertvector(product, cpu::Vector<double, Lanes::kWidth>);
    low += cpu::generate<Register<double>>([&](int lane) { return wide[lane]; });
    if constexpr (sizeof(T) == 4) {
      high += cpu::generate<Register<double>>([&](int lane) { return wide[kDoubles + lane]; });
    }
  });
  return cpu::Simd<double>::sum(low + high);
}

// From ln B at the nodes, and their shares of the box, to B/<B> there. `result` has ln <B>, and
// then its derivative by each parameter.
template <class T>
void box_means(Terms<T> log_bias, std::span<const T> box, Index columns, T* bias, double* result) {
  using Lanes = cpu::Simd<T>;
  const Index nodes = box.size();
  for (Index c = 0; c < columns; ++c, bias += nodes) {
    const T* own = log_bias[0] + c * nodes;
    const T largest = *std::max_element(own, own + nodes);
    for_each_register<T>(0, nodes, [&](Batch batch) {
      const auto relative = Lanes::load(own + batch.index, batch) - largest;
      Lanes::store(bias + batch.index, batch, exponential<T>(relative));
    });
    const double mean = sum_of_products(0, nodes, bias, box.data());
    for (Index i = 0; i < nodes; ++i) bias[i] *= T(1 / mean);
    result[c] = largest + std::log(mean);
    for (Index k = 2; k < log_bias.count; ++k) {
      result[(k - 1) * columns + c] =
          sum_of_products(0, nodes, log_bias[k] + c * nodes, bias, box.data());
    }
  }
}

// -ln p(0) summed over all voxels, which is also its derivative by ln Nbar. Then come those by the
// bias law's parameters, for a fixed <B>, and by the likelihood's. `expected` is the mean count at
// each node.
template <class T>
void empty_sums(Terms<T> log_bias, Terms<T> rate, const T* expected, Index columns,
                double* result) {
  const Index nodes = columns ? rate.size / columns : 0;
  for (Index c = 0; c < columns; ++c) {
    Index row = 0;
    const auto sum = [&](const auto*... factors) {
      result[row++ * columns + c] =
          sum_of_products(c * nodes, (c + 1) * nodes, expected, factors...);
    };
    sum(rate[0]);
    for (Index k = 2; k < log_bias.count; ++k) sum(rate[0], log_bias[k]);
    for (Index k = 2; k < rate.count; ++k) sum(rate[k]);
  }
}

// ln [N! p(N) / p(0)] summed over the occupied voxels, of which each sub-catalogue has `lengths`.
// Then come any derivatives: by ln Nbar, and by the others as in `empty_sums`.
template <class T>
void occupied_sums(Terms<T> log_bias, Terms<T> excess, const T* weights,
                   std::span<const Index> lengths, double* result) {
  const Index columns = lengths.size();
  for (Index c = 0, begin = 0; c < columns; begin += lengths[c++]) {
    Index row = 0;
    const auto sum = [&](const auto*... factors) {
      result[row++ * columns + c] = sum_of_products(begin, begin + lengths[c], weights, factors...);
    };
    sum(excess[0]);
    if (excess.count == 1) continue;
    sum(excess[1]);
    for (Index k = 2; k < log_bias.count; ++k) sum(excess[1], log_bias[k]);
    for (Index k = 3; k < excess.count; ++k) sum(excess[k]);
  }
}

}  // namespace manticore::laws
