// Views of a periodic cubic field, in real and in Fourier space. They own no memory.
#pragma once

#include "core/algebra.hpp"

namespace manticore {

// Stencils are addressed from their lowest corner, so ghosts lie on the high side of each axis.
// The widest stencil, the force's, spans six nodes.
inline constexpr int kGhosts = 5;

struct Node {
  int x, y, z;  // x counts from the slab's first plane
};

// Planes from `first` up to and including `last`.
struct PlaneRange {
  int first, last;

  int count() const { return last - first + 1; }
  bool contains(int plane) const { return plane >= first && plane <= last; }
  bool meets_periodically(PlaneRange other, int n) const {
    const int ahead = ((other.first - first) % n + n) % n;
    return ahead <= last - first || ahead + other.last - other.first >= n;
  }
  // Widened to hold another, unless that is empty.
  PlaneRange with(PlaneRange other) const {
    if (other.count() <= 0) return *this;
    return {first < other.first ? first : other.first, last > other.last ? last : other.last};
  }
};

// The x planes of an n^3 field that one process holds.
struct Slab {
  int n, first_plane, planes;

  MC_KERNEL int last_plane() const { return first_plane + planes - 1; }
  MC_KERNEL Index cells() const { return Index(planes) * n * n; }
  // Where a node lies in an unpadded C-order array.
  MC_KERNEL Index dense_offset(Node node) const {
    return (Index(node.x) * n + node.y) * n + node.z;
  }
};

template <class T>
struct Mesh {
  T* data;
  Slab slab;
  Index plane_stride;
  int row_stride;

  MC_KERNEL Index offset(int x, int y, int z) const {
    return x * plane_stride + Index(y) * row_stride + z;
  }
  MC_KERNEL T& operator[](Node node) const { return data[offset(node.x, node.y, node.z)]; }
};

// FFT indices, each in [0, n).
struct Mode {
  int x, y, z;
};

// A function of the mode that is a product of one factor for each axis.
template <class T>
struct Separable {
  const Complex<T>*x, *y, *z;

  MC_KERNEL Complex<T> operator()(Mode mode) const { return x[mode.x] * y[mode.y] * z[mode.z]; }
};

// The signed wavenumber of an FFT index, in units of the fundamental. Nyquist is positive.
MC_KERNEL inline int wavenumber(int index, int n) { return 2 * index > n ? index - n : index; }

MC_KERNEL inline int squared_wavenumber(Mode mode, int n) {
  const int x = wavenumber(mode.x, n), y = wavenumber(mode.y, n), z = wavenumber(mode.z, n);
  return x * x + y * y + z * z;
}

// A process's share of half of a real field's spectrum. The back end chooses which axis, y or z, is
// halved. See `Transposition`.
template <class T, int HalfAxis>
struct Spectrum {
  Complex<T>* data;
  int n;
  const Index* offset_of_x;
  int row_stride;

  MC_KERNEL Complex<T>& operator[](Mode mode) const {
    return data[offset_of_x[mode.x] + Index(mode.y) * row_stride + mode.z];
  }
  // Any of its modes, stored or not, from its signed wavenumbers.
  MC_KERNEL Complex<T> at(int x, int y, int z) const {
    const Mode mode{index(x), index(y), index(z)};
    if (2 * halved(mode) <= n) return (*this)[mode];
    return (*this)[{index(-x), index(-y), index(-z)}].conj();
  }
  // How many modes of the full spectrum a stored one stands for.
  MC_KERNEL int multiplicity(Mode mode) const {
    return halved(mode) == 0 || 2 * halved(mode) == n ? 1 : 2;
  }

 private:
  MC_KERNEL int index(int k) const { return k < 0 ? k + n : k; }
  MC_KERNEL static int halved(Mode mode) { return HalfAxis == 1 ? mode.y : mode.z; }
};

}  // namespace manticore
