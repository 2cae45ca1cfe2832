// Between slabs of x planes and whole lines along x, in place.
//
// Along the spectrum's halved axis, the process of rank r has every wavenumber k = r mod size. So a
// mode has the same process on every grid, and so has its mirror image. After the planes have been
// transformed, it sends the others' wavenumbers away. Each gap then takes one of its own, from the
// process to which that gap's wavenumber went.
#pragma once

#include <vector>

#include "core/communicator.hpp"

namespace manticore {

// A process's wavenumbers along the halved axis.
struct HalfModes {
  int first, step, count;

  HalfModes(const Communicator& ranks, int n)
      : first(ranks.rank), step(ranks.size), count((n / 2 + step - first) / step) {}

  MC_KERNEL int operator[](int i) const { return first + step * i; }
  // The places that the axis needs in memory.
  static int room(const Communicator& ranks, int n) { return int(round_up(n / 2 + 1, ranks.size)); }
};

template <class Buffer, int HalfAxis>
class Transposition {
 public:
  // The strides count complex numbers.
  Transposition(const Communicator& ranks, int n, Index plane_stride, int row_stride)
      : ranks_(ranks),
        n_(n),
        plane_stride_(plane_stride),
        row_stride_(row_stride),
        offsets_(tabulate_offsets()) {}

  template <class T>
  Spectrum<T, HalfAxis> spectrum(T* data) const {
    return {reinterpret_cast<Complex<T>*>(data), n_, offsets_.data(), row_stride_};
  }

  // For some planes of the widest slab. It is its own inverse.
  template <class Backend, class T>
  void swap(Backend& backend, T* data, PlaneRange planes) const {
    const int peers = ranks_.size - 1, halves = HalfModes::room(ranks_, n_) / ranks_.size;
    if (!peers) return;
    const Node block{planes.count(), HalfAxis == 1 ? halves : n_, HalfAxis == 1 ? n_ : halves};
    const Index size = Index(block.x) * block.y * block.z, bytes = size * sizeof(Complex<T>);
    auto* outgoing = reinterpret_cast<Complex<T>*>(backend.message_space(4 * peers * size));
    Complex<T>* incoming = outgoing + peers * size;
    const Gaps<T> gaps{reinterpret_cast<Complex<T>*>(data) + planes.first * plane_stride_,
                       plane_stride_,
                       row_stride_,
                       block,
                       ranks_.rank,
                       ranks_.size};

    std::vector<Message> sends, receives;
    for (int i = 0; i < peers; ++i) {
      sends.push_back({gaps.peer(i), outgoing + i * size, bytes});
      receives.push_back({gaps.peer(i), incoming + i * size, bytes});
    }
    const Node extent{peers * block.x, block.y, block.z};
    backend.for_each_in(extent, [=] MC_DEVICE(Node item) {
      outgoing[gaps.packed(item)] = {gaps[item].re, gaps[item].im};
    });
    backend.exchange(sends, receives);
    backend.for_each_in(extent, [=] MC_DEVICE(Node item) {
      gaps[item] = {incoming[gaps.packed(item)].re, incoming[gaps.packed(item)].im};
    });
  }

  // One block for each peer, stacked along x.
  template <class T>
  struct Gaps {
    Complex<T>* data;
    Index plane_stride;
    int row_stride;
    Node block;
    int rank, size;

    MC_KERNEL int peer(int i) const { return (rank + 1 + i) % size; }
    MC_KERNEL Index packed(Node item) const {
      return (Index(item.x) * block.y + item.y) * block.z + item.z;
    }
    MC_KERNEL Complex<T>& operator[](Node item) const {
      const int first = peer(item.x / block.x);
      const Index y = HalfAxis == 1 ? first + size * item.y : item.y;
      const Index z = HalfAxis == 1 ? item.z : first + size * item.z;
      return data[item.x % block.x * plane_stride + y * row_stride + z];
    }
  };

 private:
  std::vector<Index> tabulate_offsets() const {
    std::vector<Index> offsets;
    for (int x = 0; x < n_; ++x) {
      const int owner = ranks_.owner(n_, x);
      offsets.push_back((x - ranks_.slab(n_, owner).first_plane) * plane_stride_ +
                        Index(owner - ranks_.rank) * (HalfAxis == 1 ? row_stride_ : 1));
    }
    return offsets;
  }

  const Communicator& ranks_;
  int n_;
  Index plane_stride_;
  int row_stride_;
  Buffer offsets_;
};

}  // namespace manticore
