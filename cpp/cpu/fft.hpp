// The three-dimensional real FFT, in place and unnormalised, from passes that each fit in cache.
//
// FFTW vectorises complex transforms far better than real ones. So two neighbouring real columns
// are transformed along y as one complex column, and then separated. That makes y the halved axis.
#pragma once

#include <algorithm>
#include <vector>

#include "core/transposition.hpp"
#include "cpu/buffer.hpp"
#include "cpu/fftw.hpp"
#include "cpu/real_pairs.hpp"

namespace manticore::cpu {

template <class Backend, class T>
class Fft {
  using C = Complex<T>;

 public:
  Fft(Backend& backend, int n)
      : backend_(backend),
        ranks_(backend.ranks()),
        n_(n),
        row_stride_(off_power_of_two(n + kGhosts, 8)),
        mode_stride_(
            off_power_of_two(std::max<Index>(n + 1, ranks_.size > 1 ? round_up(n, kTile) : 0), 4)),
        pairs_(round_up((n + 1) / 2, kLines)),
        halves_(round_up(n / 2 + 1, kLines)),
        half_stride_(off_power_of_two(halves_, 4)),
        columns_(round_up(Index(HalfModes::room(ranks_, n)) * mode_stride_, kTile)),
        plane_stride_(off_power_of_two(std::max({Index(n + kGhosts) * row_stride_, 2 * columns_,
                                                 2 * Index(halves_) * mode_stride_}),
                                       16)),
        along_y_(n, pairs_, row_stride_ / 2, mode_stride_),
        along_z_(n, halves_, half_stride_, mode_stride_),
        along_x_(n, kTile, kTile, mode_stride_),
        transposition_(ranks_, n, plane_stride_ / 2, mode_stride_),
        planes_at_once_(planes_at_once()) {}

  Index plane_stride() const { return plane_stride_; }
  int row_stride() const { return row_stride_; }
  Spectrum<T, 1> spectrum(T* data) const { return transposition_.spectrum(data); }

  void forward(T* data) {
    to_lines(data);
    for_each_tile(data, [this](Index, C* tile, C* lines) {
      along_x_.forward_in_layout(tile, lines);
      return lines;
    });
  }

  void inverse(T* data) {
    for_each_tile(data, [this](Index, C* tile, C* lines) {
      along_x_.inverse_in_layout(tile, lines);
      return lines;
    });
    to_planes(data);
  }

  // Forward, multiply by the real kernel(mode), inverse; the middle happens while a tile is cached.
  template <class Kernel>
  void convolve(T* data, const Kernel& kernel) {
    to_lines(data);
    for_each_tile(data, [this, kernel](Index first_column, C* tile, C* lines) {
      along_x_.forward(tile, lines);
      for (int i = 0; i < kTile; ++i) {
        const int y = (first_column + i) / mode_stride_, z = (first_column + i) % mode_stride_;
        if (z >= n_ || 2 * y > n_) continue;
        C* line = lines + Index(i) * mode_stride_;
        const int n = n_;
#pragma omp simd
        for (int x = 0; x < n; ++x) {
          const T factor = kernel(Mode{x, y, z});
          line[x].re *= factor;
          line[x].im *= factor;
        }
      }
      along_x_.inverse(lines, tile);
      return tile;
    });
    to_planes(data);
  }

 private:
  static constexpr int kLines = 4;  // FFTW's vector code wants a multiple of this many lines
  static constexpr int kTile = 16;
  static constexpr Index kCachedBytes = 1 << 20, kMessageBytes = 1 << 17;

  // An odd multiple of `unit`: power-of-two strides would map a column to a single cache set.
  static Index off_power_of_two(Index size, Index unit) { return round_up(size, unit) | unit; }

  // Forward from strided columns to contiguous rows, and inverse the other way.
  struct Pass {
    Pass(int n, int lines, int column_stride, int row_stride)
        : forward(n, lines, {column_stride, 1}, {1, row_stride}, FFTW_FORWARD),
          inverse(n, lines, {1, row_stride}, {column_stride, 1}, FFTW_BACKWARD),
          forward_in_layout(n, lines, {column_stride, 1}, {column_stride, 1}, FFTW_FORWARD),
          inverse_in_layout(n, lines, {column_stride, 1}, {column_stride, 1}, FFTW_BACKWARD) {}
    LineTransform<T> forward, inverse, forward_in_layout, inverse_in_layout;
  };

  struct Scratch {
    Buffer<C> rows, columns;
  };

  void reserve_scratch() {
    while (std::ssize(scratch_) < thread_count()) {
      scratch_.push_back({Buffer<C>(Index(std::max(pairs_, kTile)) * mode_stride_),
                          Buffer<C>(Index(n_ + 1) * std::max(half_stride_, kTile))});
      scratch_.back().rows.data();
      scratch_.back().columns.data();
    }
  }

  // So few that they stay in cache from their transform to their exchange.
  int planes_at_once() const {
    if (ranks_.size == 1) return n_;
    double threads = thread_count();
    ranks_.sum({&threads, 1});
    const Index bytes = std::max(kCachedBytes, ranks_.size * kMessageBytes);
    return int(std::max<Index>(bytes / (plane_stride_ * sizeof(T)), 2 * threads / ranks_.size));
  }

  template <class Work>
  void for_each_group(const Work& work) {
    const int planes = ranks_.most_planes(n_);
    for (int first = 0; first < planes; first += planes_at_once_) {
      work(PlaneRange{first, std::min(first + planes_at_once_, planes) - 1});
    }
  }

  void to_lines(T* data) {
    for_each_group([&](PlaneRange group) {
      for_each_plane(data, group, &Fft::forward_plane);
      transposition_.swap(backend_, data, group);
    });
  }

  void to_planes(T* data) {
    for_each_group([&](PlaneRange group) {
      transposition_.swap(backend_, data, group);
      for_each_plane(data, group, &Fft::inverse_plane);
    });
  }

  void for_each_plane(T* data, PlaneRange group, void (Fft::*transform)(C*, C*, C*) const) {
    reserve_scratch();
    const int end = std::min(group.last + 1, ranks_.slab(n_).planes);
    parallel_for(end - group.first, [=, this](Index i) {
      const Scratch& scratch = scratch_[thread_index()];
      (this->*transform)(reinterpret_cast<C*>(data + (group.first + i) * plane_stride_),
                         scratch.rows.data(), scratch.columns.data());
    });
  }

  // transform(first_column, tile, spare) returns the tile to write back.
  template <class Transform>
  void for_each_tile(T* data, const Transform& transform) {
    reserve_scratch();
    const Spectrum<T, 1> modes = spectrum(data);
    const HalfModes rows(ranks_, n_);
    // A process that has every row treats them as one.
    const bool joined = rows.step == 1;
    const Index per_row = joined ? columns_ / kTile : (n_ + kTile - 1) / kTile;
    parallel_for(per_row * (joined ? 1 : rows.count), [=, this](Index index) {
      const Scratch& scratch = scratch_[thread_index()];
      const Index column = Index(rows[index / per_row]) * mode_stride_ + index % per_row * kTile;
      C* tile = scratch.columns.data();
      for (int x = 0; x < modes.n; ++x) {
        const C* from = modes.data + modes.offset_of_x[x] + column;
        std::memcpy(tile + x * kTile, from, kTile * sizeof(C));
        for (int i = 0; i < kTile; i += 64 / sizeof(C)) __builtin_prefetch(from + kTile + i, 1, 2);
      }
      const C* result = transform(column, tile, scratch.rows.data());
      for (int x = 0; x < modes.n; ++x) {
        std::memcpy(modes.data + modes.offset_of_x[x] + column, result + x * kTile,
                    kTile * sizeof(C));
      }
    });
  }

  void forward_plane(C* plane, C* rows, C* columns) const {
    const int n = n_;
    if (n % 2) {
      for (int y = 0; y < n; ++y) plane[y * (row_stride_ / 2) + n / 2].im = 0;
    }
    along_y_.forward(plane, rows);
    for (int pair = 0; 2 * pair < n; ++pair) {
      C* both = rows + Index(pair) * mode_stride_;
      C *even = columns + Index(2 * pair) * half_stride_, *odd = even + half_stride_;
      separate(both, n, even, odd);
      std::fill(even + n / 2 + 1, even + halves_, C{});
      std::fill(odd + n / 2 + 1, odd + halves_, C{});
    }
    along_z_.forward(columns, plane);
  }

  void inverse_plane(C* plane, C* rows, C* columns) const {
    const int n = n_;
    along_z_.inverse(plane, columns);
    if (n % 2) std::fill_n(columns + Index(n) * half_stride_, half_stride_, C{});
    for (int pair = 0; 2 * pair < n; ++pair) {
      C* even = columns + Index(2 * pair) * half_stride_;
      combine(even, even + half_stride_, n, rows + Index(pair) * mode_stride_);
    }
    along_y_.inverse(rows, plane);
  }

  Backend& backend_;
  const Communicator& ranks_;
  int n_, row_stride_, mode_stride_, pairs_, halves_, half_stride_;
  Index columns_, plane_stride_;
  Pass along_y_, along_z_, along_x_;
  Transposition<Buffer<Index>, 1> transposition_;
  int planes_at_once_;
  std::vector<Scratch> scratch_;
};

}  // namespace manticore::cpu
