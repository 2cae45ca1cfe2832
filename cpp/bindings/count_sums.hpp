// The sums of the counts' log-likelihood, and a dot product, for Python. They run on the CPU alone.
#pragma once

#include <numeric>

#include "bindings/laws.hpp"
#include "posterior/count_sums.hpp"

namespace manticore::bindings {

// `stack` has shape (terms, rows, width).
template <class T>
laws::Terms<T> terms_of(const Table<T>& stack, Index rows, Index width) {
  require_shapes(stack.ndim() == 3 && stack.shape(0) > 0 && stack.shape(1) == rows &&
                 stack.shape(2) == width);
  return {stack.data(), stack.shape(0), rows * width};
}

// How many of the terms come after the first few.
template <class T>
Index after(Index few, laws::Terms<T> terms) {
  return std::max<Index>(terms.count - few, 0);
}

template <class T>
void bind_count_sums(py::module_ scope) {
  using In = const Table<T>&;
  scope.def("dot", [](In first, In second) {
    require_shapes(first.size() == second.size());
    return laws::sum_of_products(0, first.size(), first.data(), second.data());
  });
  scope.def("box_means", [](In log_bias, In box) {
    const Index columns = log_bias.shape(1), nodes = box.size();
    require_shapes(nodes > 0);
    const auto terms = terms_of(log_bias, columns, nodes);
    Table<T> bias({columns, nodes});
    Table<double> result({1 + after(2, terms), columns});
    laws::box_means<T>(terms, {box.data(), size_t(nodes)}, columns, bias.mutable_data(),
                       result.mutable_data());
    return py::make_tuple(bias, result);
  });
  scope.def("empty_sums", [](In log_bias, In rate, In expected) {
    const Index columns = expected.shape(0), nodes = expected.shape(1);
    const auto of_bias = terms_of(log_bias, columns, nodes), rates = terms_of(rate, columns, nodes);
    Table<double> result({1 + after(2, of_bias) + after(2, rates), columns});
    laws::empty_sums(of_bias, rates, expected.data(), columns, result.mutable_data());
    return result;
  });
  scope.def("occupied_sums", [](In log_bias, In excess, In weights, const Table<Index>& sizes) {
    const Index rows = weights.shape(0), width = weights.shape(1);
    const auto of_bias = terms_of(log_bias, rows, width), terms = terms_of(excess, rows, width);
    std::vector<Index> lengths(sizes.data(), sizes.data() + sizes.size());
    require_shapes(
        std::reduce(lengths.begin(), lengths.end()) == rows &&
        std::all_of(lengths.begin(), lengths.end(), [](Index size) { return size >= 0; }));
    for (Index& length : lengths) length *= width;
    const Index slopes = terms.count == 1 ? 0 : 1 + after(2, of_bias) + after(3, terms);
    Table<double> result({1 + slopes, Index(sizes.size())});
    laws::occupied_sums<T>(of_bias, terms, weights.data(), lengths, result.mutable_data());
    return result;
  });
}

}  // namespace manticore::bindings
