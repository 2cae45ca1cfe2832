// The three-dimensional real FFT, in place and unnormalised. Its halved axis is z.
//
// One process leaves it all to the runtime. Several transform their planes, and then their lines.
#pragma once

#include <map>

#include "buffer.hpp"
#include "core/transposition.hpp"
#include "fft_shape.hpp"

namespace manticore::gpu {

// A process's modes, in C order.
struct FlatModes {
  int n;
  HalfModes halves;

  Index count() const { return Index(n) * n * halves.count; }
  MC_KERNEL Mode operator[](Index i) const {
    const int row = int(i / halves.count);
    return {row / n, row % n, halves[int(i - Index(row) * halves.count)]};
  }
};

template <class Runtime, class Backend, class T>
class Fft {
 public:
  Fft(Backend& backend, int n)
      : backend_(backend),
        ranks_(backend.ranks()),
        n_(n),
        rows_(n + kGhosts),
        row_stride_(int(round_up(std::max(rows_, 2 * HalfModes::room(ranks_, n)), 8))),
        transposition_(ranks_, n, plane_stride() / 2, row_stride_ / 2) {}

  Index plane_stride() const { return Index(rows_) * row_stride_; }
  int row_stride() const { return row_stride_; }
  Spectrum<T, 2> spectrum(T* data) const { return transposition_.spectrum(data); }

  void forward(T* data) {
    transform_real(data, true);
    if (ranks_.size == 1) return;
    transposition_.swap(backend_, data, {0, ranks_.most_planes(n_) - 1});
    transform_lines(data, true);
  }

  void inverse(T* data) {
    if (ranks_.size > 1) {
      transform_lines(data, false);
      transposition_.swap(backend_, data, {0, ranks_.most_planes(n_) - 1});
    }
    transform_real(data, false);
  }

  MC_LAUNCHERS

  void transform_lines(T* data, bool forward) {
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
  Transposition<Buffer<Runtime, Index>, 2> transposition_;
  std::map<std::pair<int, bool>, Plan> plans_;
};

}  // namespace manticore::gpu
