// The three-dimensional real FFT, unnormalised: one pass over planes and one over tiles of lines
// along x. Each plane or tile is fetched into the cache while the one before is transformed.
#pragma once

#include <algorithm>
#include <vector>

#include "core/transposition.hpp"
#include "cpu/plane_fft.hpp"

namespace manticore::cpu {

template <class Backend, class T>
class Fft {
  using C = Complex<T>;
  using Scratch = typename PlaneFft<T>::Scratch;

 public:
  Fft(Backend& backend, int n)
      : backend_(backend),
        ranks_(backend.ranks()),
        n_(n),
        row_stride_(off_power_of_two(n + kGhosts, 8)),
        mode_stride_(off_power_of_two(std::max(n + 1, 2 * PlaneFft<T>::pairs(n)), 4)),
        columns_(round_up(Index(HalfModes::room(ranks_, n)) * mode_stride_, kTile)),
        plane_stride_(off_power_of_two(std::max({Index(n + kGhosts) * row_stride_, 2 * columns_,
                                                 2 * round_up(n / 2 + 1, kLines) * mode_stride_}),
                                       16)),
        plane_(n, row_stride_ / 2, mode_stride_),
        transposition_(ranks_, n, plane_stride_ / 2, mode_stride_),
        planes_at_once_(planes_at_once()) {}

  Index plane_stride() const { return plane_stride_; }
  int row_stride() const { return row_stride_; }
  Spectrum<T, 1> spectrum(T* data) const { return transposition_.spectrum(data); }

  void forward(T* data) {
    to_lines(data);
    for_each_tile(data, data, 1, [this](Index, C* lines, C* spare, auto& meanwhile) {
      plane_.forward_lines(lines, spare, kTile, meanwhile);
      return spare;
    });
  }

  void inverse(T* data) {
    for_each_tile(data, data, 1, [this](Index, C* lines, C* spare, auto& meanwhile) {
      plane_.inverse_lines(lines, spare, kTile, meanwhile);
      return spare;
    });
    to_planes(data);
  }

  // Forward, multiply by the real kernel(mode), inverse; the middle happens while a tile is cached.
  template <class Kernel>
  void convolve(T* data, const Kernel& kernel) {
    to_lines(data);
    for_each_tile(data, data, 2, [this, kernel](Index column, C* tile, C* spare, auto& meanwhile) {
      const int n = n_;
      for (int first = 0; first < kTile; first += kLines) {
        const int y = (column + first) / mode_stride_, z = (column + first) % mode_stride_;
        if (z >= n || 2 * y > n) continue;
        C* lines = tile + Index(first) * mode_stride_;
        plane_.forward_lines(lines, spare, kLines, meanwhile);
        for (int i = 0; i < std::min(kLines, n - z); ++i) {
          C* line = spare + Index(i) * mode_stride_;
#pragma omp simd
          for (int x = 0; x < n; ++x) {
            const T factor = kernel(Mode{x, y, z + i});
            line[x].re *= factor;
            line[x].im *= factor;
          }
        }
        plane_.inverse_lines(spare, lines, kLines, meanwhile);
      }
      return tile;
    });
    to_planes(data);
  }

  // The two halves of `inverse`, from one field to another, each with its part of a factor.
  void inverse_along_x(T* from, T* to, const C* factor) {
    for_each_tile(from, to, 1, [=, this](Index, C* lines, C* spare, auto& meanwhile) {
      for (Index i = 0; i < kTile * mode_stride_; i += mode_stride_) {
        multiply<false>(lines + i, factor, C{1, 0}, lines + i, n_);
      }
      plane_.inverse_lines(lines, spare, kTile, meanwhile);
      return spare;
    });
    for_each_group([&](PlaneRange group) { transposition_.swap(backend_, to, group); });
  }

  void inverse_in_planes(T* from, T* to, Separable<T> factor) {
    for_each_plane(from, to, {0, n_},
                   [=, this](C* in, C* out, const Scratch& scratch, auto& meanwhile) {
                     plane_.inverse(in, out, &factor, scratch, meanwhile);
                   });
  }

  // Their adjoints, which may overwrite `from`, and may add to `to`.
  void forward_in_planes(T* from, T* to, Separable<T> factor, bool add) {
    for_each_plane(from, to, {0, n_},
                   [=, this](C* in, C* out, const Scratch& scratch, auto& meanwhile) {
                     plane_.forward(in, out, &factor, add, scratch, meanwhile);
                   });
  }

  void forward_along_x(T* from, T* to, const C* factor, bool add) {
    for_each_group([&](PlaneRange group) { transposition_.swap(backend_, from, group); });
    const Spectrum<T, 1> sum = spectrum(to);
    for_each_tile(from, to, 1, [=, this](Index column, C* lines, C* spare, auto& meanwhile) {
      plane_.forward_lines(lines, spare, kTile, meanwhile);
      if (add) gather_columns(rows_of(sum, column), lines, mode_stride_, n_, kTile);
      for (Index i = 0; i < kTile * mode_stride_; i += mode_stride_) {
        multiply<true>(spare + i, factor, C{1, 0}, lines + i, n_, add);
      }
      return lines;
    });
  }

 private:
  static constexpr int kTile = PlaneFft<T>::kStrip;
  static constexpr Index kCachedBytes = 1 << 20, kMessageBytes = 1 << 17;

  // An odd multiple of `unit`: power-of-two strides would map a column to a single cache set.
  static Index off_power_of_two(Index size, Index unit) { return round_up(size, unit) | unit; }

  static auto rows_of(Spectrum<T, 1> modes, Index column) {
    return [=](int x) { return modes.data + modes.offset_of_x[x] + column; };
  }

  void reserve_scratch() {
    while (std::ssize(scratch_) < thread_count()) scratch_.push_back(plane_.scratch());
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
      for_each_plane(data, data, group,
                     [this](C* in, C* out, const Scratch& scratch, auto& meanwhile) {
                       plane_.forward(in, out, nullptr, false, scratch, meanwhile);
                     });
      transposition_.swap(backend_, data, group);
    });
  }

  void to_planes(T* data) {
    for_each_group([&](PlaneRange group) {
      transposition_.swap(backend_, data, group);
      for_each_plane(data, data, group,
                     [this](C* in, C* out, const Scratch& scratch, auto& meanwhile) {
                       plane_.inverse(in, out, nullptr, scratch, meanwhile);
                     });
    });
  }

  template <class Transform>
  void for_each_plane(T* from, T* to, PlaneRange group, const Transform& transform) {
    reserve_scratch();
    const int end = std::min(group.last + 1, ranks_.slab(n_).planes);
    const Index bytes = plane_stride_ * sizeof(T), per_line = bytes / (n_ + 1);
    parallel_for(end - group.first, [=, this](Index i) {
      const Index offset = (group.first + i) * plane_stride_;
      auto fetch_ahead = [=, done = Index(0), due = Index(0)]() mutable {
        for (due += per_line; done < due; done += kCacheLine) {
          prefetch(from + offset, bytes + done);
          if (to != from) prefetch(to + offset, done);
        }
      };
      transform(reinterpret_cast<C*>(from + offset), reinterpret_cast<C*>(to + offset),
                scratch_[thread_index()], fetch_ahead);
    });
  }

  // transform(first_column, lines, spare, meanwhile) makes so many `passes` over a tile's lines,
  // and returns those to write.
  template <class Transform>
  void for_each_tile(T* from, T* to, int passes, const Transform& transform) {
    reserve_scratch();
    const Spectrum<T, 1> in = spectrum(from), out = spectrum(to);
    const HalfModes rows(ranks_, n_);
    // A process that has every row treats them as one.
    const bool joined = rows.step == 1;
    const Index per_row = joined ? columns_ / kTile : (n_ + kTile - 1) / kTile;
    const int n = n_, per_line = n / (passes * kTile) + 1;
    parallel_for(per_row * (joined ? 1 : rows.count), [=, this](Index index) {
      const Scratch& scratch = scratch_[thread_index()];
      const Index column = Index(rows[index / per_row]) * mode_stride_ + index % per_row * kTile;
      const auto source = rows_of(in, column), target = rows_of(out, column);
      auto fetch_ahead = [=, x = 0]() mutable {
        for (const int end = std::min(x + per_line, n); x < end; ++x) {
          for (size_t i = 0; i < kTile * sizeof(C); i += kCacheLine) {
            prefetch(source(x) + kTile, i);
            if (to != from) prefetch(target(x) + kTile, i);
          }
        }
      };
      C* lines = scratch.strip.data();
      gather_columns(source, lines, mode_stride_, n, kTile);
      const C* result = transform(column, lines, scratch.spare.data(), fetch_ahead);
      scatter_columns(result, mode_stride_, target, n, kTile);
    });
  }

  Backend& backend_;
  const Communicator& ranks_;
  int n_, row_stride_, mode_stride_;
  Index columns_, plane_stride_;
  PlaneFft<T> plane_;
  Transposition<Buffer<Index>, 1> transposition_;
  int planes_at_once_;
  std::vector<Scratch> scratch_;
};

}  // namespace manticore::cpu
