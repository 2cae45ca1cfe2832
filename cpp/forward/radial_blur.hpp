// Diffusion along the lines of sight: a Chebyshev series in M = 1 - A, where A is symmetric and
//   u . A u = sum over nodes of weight [(r . D u)^2 + sum over axes of (r_i C_i u)^2].
// D is the sixth-order central difference. C_i^2 makes up what D_i^2 lacks of k_i^2.
#pragma once

#include <span>
#include <utility>

#include "core/ghost_planes.hpp"

namespace manticore {

// A slab with ghost planes on both sides. Its rows along z have copies at both ends, so that loops
// along z vectorise.
template <class T>
struct PaddedRows {
  static constexpr int kReach = 3;

  T* data;
  int n;

  static Index plane_size(int n) { return Index(n) * (n + 2 * kReach); }

  MC_KERNEL T* row(Index index) const { return data + index * (n + 2 * kReach) + kReach; }
  MC_KERNEL T& operator[](Node node) const { return row(Index(node.x) * n + node.y)[node.z]; }
  MC_KERNEL int wrapped(int i) const { return (i + kReach * n) % n; }

  MC_KERNEL T slope(Node node, int axis) const {
    const auto across = [&](int step) { return at(node, axis, step) - at(node, axis, -step); };
    return T(45. / 60) * across(1) - T(9. / 60) * across(2) + T(1. / 60) * across(3);
  }
  // Its symbol is 2.5 sin^4(k/2).
  MC_KERNEL T roughness(Node node, int axis) const {
    const auto around = [&](int step) { return at(node, axis, step) + at(node, axis, -step); };
    return T(2.5 / 16) * (around(2) - T(4) * around(1) + T(6) * (*this)[node]);
  }

 private:
  MC_KERNEL T at(Node node, int axis, int step) const {
    if (axis == 0) return (*this)[{node.x + step, node.y, node.z}];
    if (axis == 1) return (*this)[{node.x, wrapped(node.y + step), node.z}];
    return (*this)[{node.x, node.y, node.z + step}];
  }
};

template <class Backend>
class RadialBlur {
  using T = typename Backend::Real;
  using Rows = PaddedRows<T>;
  static constexpr int kFields = 8;

 public:
  RadialBlur(Backend& backend, int n, Vec3<T> observer)
      : backend_(backend),
        n_(n),
        observer_(observer),
        field_size_((backend.slab(n).planes + 2 * Rows::kReach) * Rows::plane_size(n)),
        ghosts_(backend.ranks(), n, Rows::plane_size(n), held_planes(backend.ranks(), n)),
        memory_(kFields * field_size_) {}

  // out = sum of series[k] T_k(M) in, by Clenshaw's recurrence. It is its own adjoint.
  void apply(const T* in, const T* weight, std::span<const double> series, T* out) {
    const Slab slab = backend_.slab(n_);
    Rows last = field(6), before = field(7);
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
    pad(u);
    ghosts_.fill(backend_, u.data);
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
    pad(flux[2]), pad(rough[2]);
    ghosts_.fill(backend_, flux[0].data), ghosts_.fill(backend_, rough[0].data);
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

  void pad(Rows rows) {
    backend_.for_each(Index(backend_.slab(n_).planes) * n_, [=] MC_DEVICE(Index index) {
      T* row = rows.row(index);
      for (int i = 0; i < Rows::kReach; ++i) {
        row[rows.n + i] = row[i];
        row[-1 - i] = row[rows.n - 1 - i];
      }
    });
  }

 private:
  static std::vector<PlaneRange> held_planes(const Communicator& ranks, int n) {
    std::vector<PlaneRange> held;
    for (int rank = 0; rank < ranks.size; ++rank) {
      const Slab slab = ranks.slab(n, rank);
      held.push_back({slab.first_plane - Rows::kReach, slab.last_plane() + Rows::kReach});
    }
    return held;
  }

  Rows field(int index) const {
    return {memory_.data() + index * field_size_ + Rows::kReach * Rows::plane_size(n_), n_};
  }
  Vec3<Rows> fields(int first) const { return {field(first), field(first + 1), field(first + 2)}; }

  Backend& backend_;
  int n_;
  Vec3<T> observer_;  // in node indices
  Index field_size_;
  GhostPlanes<T> ghosts_;
  typename Backend::template Buffer<T> memory_;
};

}  // namespace manticore
