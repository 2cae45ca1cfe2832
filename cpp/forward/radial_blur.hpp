// Diffusion along the lines of sight: a Chebyshev series in M = 1 - A, where A is symmetric and
//   u . A u = sum over nodes of weight [(r . D u)^2 + sum over axes of (r_i C_i u)^2].
// D is the sixth-order central difference. C_i^2 makes up what D_i^2 lacks of k_i^2.
#pragma once

#include <span>
#include <utility>

#include "core/padded_rows.hpp"

namespace manticore {

template <class Backend>
class RadialBlur {
  using T = typename Backend::Real;
  using Rows = PaddedRows<T>;
  static constexpr int kFields = 8;

 public:
  RadialBlur(Backend& backend, int n, Vec3<T> observer)
      : backend_(backend), n_(n), observer_(observer), padded_(backend, n, kFields) {}

  // out = sum of series[k] T_k(M) in, by Clenshaw's recurrence. It is its own adjoint.
  void apply(const T* in, const T* weight, std::span<const double> series, T* out) {
    const Slab slab = backend_.slab(n_);
    Rows last = padded_[6], before = padded_[7];
    const T first = T(series.back());
    backend_.for_each_node(slab, [=] MC_DEVICE(Node node) {
      last[node] = first * in[slab.dense_offset(node)];
      before[node] = 0;
    });
    for (int k = int(series.size()) - 2; k >= 0; --k) {
      take_fluxes(last, weight);
      recur(in, T(series[k]), T(k ? 2 : 1), last, before);
      std::swap(last, before);
    }
    backend_.for_each_node(slab,
                           [=] MC_DEVICE(Node node) { out[slab.dense_offset(node)] = last[node]; });
  }

  MC_LAUNCHERS

  void take_fluxes(Rows u, const T* weight) {
    const Slab slab = backend_.slab(n_);
    const Vec3<Rows> flux = fields(0), rough = fields(3);
    const Vec3<T> observer = observer_;
    padded_.pad_rows(u);
    padded_.fill_ghost_planes(u);
    backend_.for_each_node(slab, [=] MC_DEVICE(Node node) MC_FLATTEN {
      const Vec3<T> r = Vec3<T>{T(slab.first_plane + node.x), T(node.y), T(node.z)} - observer;
      const T w = weight[slab.dense_offset(node)];
      const T along = w * r.dot({u.slope(node, 0), u.slope(node, 1), u.slope(node, 2)});
      MC_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        flux[axis][node] = along * r[axis];
        rough[axis][node] = w * r[axis] * r[axis] * u.roughness(node, axis);
      }
    });
    padded_.pad_rows(flux[2]), padded_.pad_rows(rough[2]);
    padded_.fill_ghost_planes(flux[0]), padded_.fill_ghost_planes(rough[0]);
  }

  // before = term in + factor M last - before, from the fluxes of `last`.
  void recur(const T* in, T term, T factor, Rows last, Rows before) {
    const Slab slab = backend_.slab(n_);
    const Vec3<Rows> flux = fields(0), rough = fields(3);
    backend_.for_each_node(slab, [=] MC_DEVICE(Node node) MC_FLATTEN {
      T moved = last[node];
      MC_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        moved += flux[axis].slope(node, axis) - rough[axis].roughness(node, axis);
      }
      before[node] = term * in[slab.dense_offset(node)] + factor * moved - before[node];
    });
  }

 private:
  Vec3<Rows> fields(int first) const {
    return {padded_[first], padded_[first + 1], padded_[first + 2]};
  }

  Backend& backend_;
  int n_;
  Vec3<T> observer_;  // in node indices
  PaddedFields<Backend> padded_;
};

}  // namespace manticore
