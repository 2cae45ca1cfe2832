// Planes that a process holds beyond its own slab. They may mirror those of any process.
#pragma once

#include <algorithm>
#include <vector>

#include "core/communicator.hpp"

namespace manticore {

template <class T>
class GhostPlanes {
 public:
  // `held` has each process's planes, its own among them. They are not wrapped into the box.
  GhostPlanes(const Communicator& ranks, int n, Index plane_stride,
              std::span<const PlaneRange> held)
      : rank_(ranks.rank) {
    const Slab own = ranks.slab(n);
    for (int holder = 0; holder < ranks.size; ++holder) {
      const Slab slab = ranks.slab(n, holder);
      for (int x = held[holder].first, planes; x <= held[holder].last; x += planes) {
        const int image = (x % n + n) % n, owner = ranks.owner(n, image);
        planes = std::min(ranks.slab(n, owner).last_plane() - image, held[holder].last - x) + 1;
        if ((owner == holder && image == x) || (holder != rank_ && owner != rank_)) continue;
        runs_.push_back({holder, owner, (x - slab.first_plane) * plane_stride,
                         (image - own.first_plane) * plane_stride, planes * plane_stride});
      }
    }
  }

  // Copies into the ghosts what they mirror. `own` is the process's first own plane.
  template <class Backend>
  void fill(Backend& backend, T* own) const {
    std::vector<Message> sends, receives;
    for (const Run& run : runs_) {
      if (run.holder != rank_) {
        sends.push_back(run.message(run.holder, own + run.image));
      } else if (run.owner != rank_) {
        receives.push_back(run.message(run.owner, own + run.ghost));
      } else {
        T *ghost = own + run.ghost, *image = own + run.image;
        backend.for_each(run.size, [=] MC_DEVICE(Index i) { ghost[i] = image[i]; });
      }
    }
    backend.exchange(sends, receives);
  }

  // The adjoint: adds the ghosts to what they mirror.
  template <class Backend>
  void fold(Backend& backend, T* own) const {
    Index arriving = 0;
    for (const Run& run : runs_) arriving += run.holder != rank_ ? run.size : 0;
    T* space = backend.message_space(arriving);
    std::vector<Message> sends, receives;
    for (const Run& run : runs_) {
      if (run.holder != rank_) {
        receives.push_back(run.message(run.holder, space));
        space += run.size;
      } else if (run.owner != rank_) {
        sends.push_back(run.message(run.owner, own + run.ghost));
      }
    }
    backend.exchange(sends, receives);

    auto received = receives.begin();
    for (const Run& run : runs_) {
      if (run.owner != rank_) continue;
      const T* ghost = run.holder == rank_ ? own + run.ghost : static_cast<T*>(received++->data);
      T* image = own + run.image;
      backend.for_each(run.size, [=] MC_DEVICE(Index i) { image[i] += ghost[i]; });
    }
  }

 private:
  // Consecutive ghosts with one owner. Offsets count from the holder's slab, and from the owner's.
  struct Run {
    int holder, owner;
    Index ghost, image, size;

    Message message(int peer, T* data) const { return {peer, data, size * Index(sizeof(T))}; }
  };

  int rank_;
  std::vector<Run> runs_;
};

}  // namespace manticore
