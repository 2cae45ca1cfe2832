// Adds to a field a share of itself, smoothed by (1, 4, 6, 4, 1) / 16 along each axis. This is how
// an empty voxel gets a velocity. Unlike an FFT, it leaves no rounding errors in empty regions.
#pragma once

#include "core/padded_rows.hpp"

namespace manticore {

template <class Backend>
class Surroundings {
  using T = typename Backend::Real;
  using Rows = PaddedRows<T>;

 public:
  Surroundings(Backend& backend, int n)
      : backend_(backend), slab_(backend.slab(n)), padded_(backend, n, 2) {}

  // It is its own adjoint.
  void add(const T* in, T share, T* out) {
    const Slab slab = slab_;
    const Rows first = padded_[0], second = padded_[1];
    backend_.for_each_node(slab,
                           [=] MC_DEVICE(Node node) { first[node] = in[slab.dense_offset(node)]; });
    padded_.fill_ghost_planes(first);
    backend_.for_each_node(slab,
                           [=] MC_DEVICE(Node node) { second[node] = first.smoothed(node, 0); });
    backend_.for_each_node(slab,
                           [=] MC_DEVICE(Node node) { first[node] = second.smoothed(node, 1); });
    padded_.pad_rows(first);
    backend_.for_each_node(slab, [=] MC_DEVICE(Node node) {
      const Index i = slab.dense_offset(node);
      out[i] = in[i] + share * first.smoothed(node, 2);
    });
  }

 private:
  Backend& backend_;
  Slab slab_;
  PaddedFields<Backend> padded_;
};

}  // namespace manticore
