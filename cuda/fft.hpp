// The three-dimensional real FFT, in place and unnormalised. Its halved axis is z.
//
// One process transforms along x and y by `LineFft` where it can, and otherwise leaves it all to
// the runtime. Several transform their planes, and then their lines.
#pragma once

#include <bit>
#include <map>

#include "core/buffer.hpp"
#include "core/transposition.hpp"
#include "divider.hpp"
#include "fft_shape.hpp"
#include "line_fft.hpp"

namespace manticore::gpu {

// A process's modes, in C order.
struct FlatModes {
  int n;
  HalfModes halves;
  Divider per_row{halves.count}, per_plane{n};

  Index count() const { return Index(n) * n * halves.count; }
  MC_KERNEL Mode operator[](Index i) const {
    const auto [row, half] = per_row(i);
    const auto [x, y] = per_plane(row);
    return {int(x), y, halves[half]};
  }
};

template <class Runtime, class Backend, class T>
class Fft {
  static constexpr bool kHasLineFft = sizeof(T) == 4;
  static constexpr int kRowAlignment = 32;  // reals, so that rows start on cache lines

 public:
  Fft(Backend& backend, int n)
      : backend_(backend),
        ranks_(backend.ranks()),
        n_(n),
        rows_(n + kGhosts),
        row_stride_(int(round_up(std::max(rows_, 2 * HalfModes::room(ranks_, n)), kRowAlignment))),
        uses_line_fft_(kHasLineFft && ranks_.size == 1 && std::has_single_bit(unsigned(n)) &&
                       n >= kShortestLine && n <= kLongestLine),
        roots_(roots_of_unity<T>(uses_line_fft_ ? n : 0)),
        transposition_(ranks_, n, plane_stride() / 2, row_stride_ / 2) {}

  Index plane_stride() const { return Index(rows_) * row_stride_; }
  int row_stride() const { return row_stride_; }
  Spectrum<T, 2> spectrum(T* data) const { return transposition_.spectrum(data); }
  // An allowance for the runtime's work area, and for messages.
  Index scratch_bytes() const {
    const int fields = uses_line_fft_ ? 1 : ranks_.size == 1 ? 2 : 4;
    return fields * (ranks_.most_planes(n_) + kGhosts) * plane_stride() * Index(sizeof(T));
  }

  void forward(T* data) {
    if (uses_line_fft_) {
      in_planes(data, true);
      return along_x(data, ToFourier{});
    }
    transform_real(data, true);
    if (ranks_.size == 1) return;
    transposition_.swap(backend_, data, {0, ranks_.most_planes(n_) - 1});
    transform_transposed(data, true);
  }

  void inverse(T* data) {
    if (uses_line_fft_) {
      along_x(data, ToReal{});
      return in_planes(data, false);
    }
    if (ranks_.size > 1) {
      transform_transposed(data, false);
      transposition_.swap(backend_, data, {0, ranks_.most_planes(n_) - 1});
    }
    transform_real(data, false);
  }

  // Multiplies each mode of a real field by kernel(mode).
  template <class Kernel>
  void convolve(T* data, const Kernel& kernel) {
    if constexpr (requires { Kernel::kWorthFusing; }) {
      if (uses_line_fft_) {
        in_planes(data, true);
        along_x(data, kernel);
        return in_planes(data, false);
      }
    }
    forward(data);
    const auto modes = spectrum(data);
    backend_.for_each_mode(n_,
                           [=] MC_DEVICE(Mode mode) { modes[mode] = modes[mode] * kernel(mode); });
    inverse(data);
  }

  MC_LAUNCHERS

  void transform_transposed(T* data, bool forward) {
    const Spectrum<T, 2> modes = spectrum(data);
    const FlatModes flat{n_, {ranks_, n_}};
    T* space = backend_.message_space(2 * flat.count());
    auto* lines = reinterpret_cast<Complex<T>*>(space);
    backend_.for_each(flat.count(), [=] MC_DEVICE(Index i) { lines[i] = modes[flat[i]]; });
    execute(FftShape::of_lines(n_, flat.count() / n_, forward), space);
    backend_.for_each(flat.count(), [=] MC_DEVICE(Index i) { modes[flat[i]] = lines[i]; });
  }

 private:
  using Plan = typename Runtime::template FftPlan<T>;

  template <class Operation>
  void along(T* data, Index stride, Index other_stride, const Operation& operation) {
    if constexpr (kHasLineFft) {
      const Lines<T> lines{reinterpret_cast<Complex<T>*>(data), stride / 2, other_stride / 2, n_,
                           n_ / 2 + 1};
      transform_lines<Runtime>(n_, lines, roots_.data(), operation);
    }
  }

  template <class Operation>
  void along_x(T* data, const Operation& operation) {
    along(data, plane_stride(), row_stride_, operation);
  }

  // The rows of ghosts go along too, so that all rows are evenly spaced.
  void in_planes(T* data, bool forward) {
    if (!forward) along(data, row_stride_, plane_stride(), ToReal{});
    execute(FftShape::of_real(1, n_, Index(n_) * rows_, rows_, row_stride_, forward), data);
    if (forward) along(data, row_stride_, plane_stride(), ToFourier{});
  }

  void transform_real(T* data, bool forward) {
    const int rank = ranks_.size == 1 ? 3 : 2, batch = rank == 3 ? 1 : ranks_.slab(n_).planes;
    execute(FftShape::of_real(rank, n_, batch, rows_, row_stride_, forward), data);
  }

  void execute(const FftShape& shape, T* data) {
    if (shape.batch == 0 || (shape.rank == 1 && n_ == 1)) return;
    const Plan& plan = plans_.try_emplace({shape.rank, shape.forward}, shape).first->second;
    plan.execute(data, backend_.scratch(plan.work_bytes()));
  }

  Backend& backend_;
  const Communicator& ranks_;
  int n_, rows_, row_stride_;
  bool uses_line_fft_;
  Buffer<Runtime, Complex<T>> roots_;
  Transposition<Buffer<Runtime, Index>, 2> transposition_;
  std::map<std::pair<int, bool>, Plan> plans_;
};

}  // namespace manticore::gpu
