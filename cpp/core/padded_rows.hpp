// Fields for stencils that are centred on a node.
#pragma once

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
    return T(2.5 / 16) *
           (around(node, axis, 2) - T(4) * around(node, axis, 1) + T(6) * (*this)[node]);
  }
  // Its symbol is cos^4(k/2).
  MC_KERNEL T smoothed(Node node, int axis) const {
    return T(1. / 16) *
           (around(node, axis, 2) + T(4) * around(node, axis, 1) + T(6) * (*this)[node]);
  }

 private:
  MC_KERNEL T around(Node node, int axis, int step) const {
    return at(node, axis, step) + at(node, axis, -step);
  }
  MC_KERNEL T at(Node node, int axis, int step) const {
    if (axis == 0) return (*this)[{node.x + step, node.y, node.z}];
    if (axis == 1) return (*this)[{node.x, wrapped(node.y + step), node.z}];
    return (*this)[{node.x, node.y, node.z + step}];
  }
};

// The memory of several `PaddedRows`.
template <class Backend>
class PaddedFields {
  using T = typename Backend::Real;
  using Rows = PaddedRows<T>;

 public:
  PaddedFields(Backend& backend, int n, int count)
      : backend_(backend),
        n_(n),
        field_size_((backend.slab(n).planes + 2 * Rows::kReach) * Rows::plane_size(n)),
        ghosts_(backend.ranks(), n, Rows::plane_size(n), held_planes(backend.ranks(), n)),
        memory_(count * field_size_) {}

  Rows operator[](int index) const {
    return {memory_.data() + index * field_size_ + Rows::kReach * Rows::plane_size(n_), n_};
  }

  // Stencils along x need the first of these, and those along z the second.
  void fill_ghost_planes(Rows rows) { ghosts_.fill(backend_, rows.data); }
  void pad_rows(Rows rows) {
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

  Backend& backend_;
  int n_;
  Index field_size_;
  GhostPlanes<T> ghosts_;
  typename Backend::template Buffer<T> memory_;
};

}  // namespace manticore
