// A slab of a mesh, with as many ghost planes as its process's particles need.
#pragma once

#include <optional>

#include "core/ghost_planes.hpp"

namespace manticore {

template <class T, class Buffer>
class SlabMemory {
 public:
  SlabMemory(const Communicator& ranks, int n, Index plane_stride, int row_stride)
      : ranks_(ranks),
        own_{nullptr, ranks.slab(n), plane_stride, row_stride},
        corners_(own_.slab),
        from_own_(ranks.most_planes(n) + kGhosts),
        memory_(from_own_ * plane_stride) {}

  Index bytes() const { return memory_.bytes(); }

  // The process's own planes.
  Mesh<T> mesh() const { return view(own_.slab); }
  // What stencils address: its slab is the planes that may hold their corners.
  Mesh<T> window() const { return view(corners_); }
  const GhostPlanes<T>& ghost_planes() const { return *ghosts_; }

  // Makes the window hold the planes that needed() gives. The contents and address may change.
  template <class Needed>
  void cover(const Needed& needed) {
    const Slab own = own_.slab;
    if (ranks_.size > 1) {
      const PlaneRange planes = PlaneRange{own.first_plane, own.last_plane()}.with(needed());
      corners_ = planes.count() < own.n ? Slab{own.n, planes.first, planes.count()}
                                        : Slab{own.n, own.first_plane, own.n};
      reserve(own.first_plane - corners_.first_plane,
              corners_.last_plane() + kGhosts + 1 - own.first_plane);
    }
    std::vector<double> ends(2 * ranks_.size);
    ends[2 * ranks_.rank] = corners_.first_plane;
    ends[2 * ranks_.rank + 1] = corners_.last_plane() + kGhosts;
    ranks_.sum(ends);
    std::vector<PlaneRange> held;
    for (int i = 0; i < ranks_.size; ++i) held.push_back({int(ends[2 * i]), int(ends[2 * i + 1])});
    ghosts_.emplace(ranks_, own.n, own_.plane_stride, held);
  }

 private:
  static constexpr int kHeadroom = 4;  // planes, so that growing is rare

  Mesh<T> view(Slab slab) const {
    const int planes_before = before_own_ + slab.first_plane - own_.slab.first_plane;
    return {memory_.data() + planes_before * own_.plane_stride, slab, own_.plane_stride,
            own_.row_stride};
  }

  void reserve(int before_own, int from_own) {
    if (before_own <= before_own_ && from_own <= from_own_) return;
    before_own_ = std::max(before_own_, before_own + kHeadroom);
    from_own_ = std::max(from_own_, from_own + kHeadroom);
    memory_ = Buffer((before_own_ + from_own_) * own_.plane_stride);
  }

  const Communicator& ranks_;
  Mesh<T> own_;
  Slab corners_;
  int before_own_ = 0, from_own_;
  Buffer memory_;
  std::optional<GhostPlanes<T>> ghosts_;
};

}  // namespace manticore
