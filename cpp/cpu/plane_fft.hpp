// The two-dimensional real FFT of one plane, unnormalised. Its halved axis is y.
//
// FFTW's estimated plans are fast only for complex transforms of contiguous lines. So neighbouring
// real columns go together as one complex line, and strips of lines are transposed in the cache.
#pragma once

#include "cpu/fftw.hpp"
#include "cpu/memory.hpp"
#include "cpu/real_pairs.hpp"

namespace manticore::cpu {

template <class T>
class PlaneFft {
  using C = Complex<T>;

 public:
  static constexpr int kStrip = 8;

  // One thread's lines. `strip` and `spare` hold a strip each.
  struct Scratch {
    Buffer<C> strip, spare, pairs;
  };

  static int pairs(int n) { return round_up((n + 1) / 2, kLines); }

  // The strides count complex numbers: of the real rows, and of the rows of modes and all lines.
  PlaneFft(int n, Index row_stride, int stride)
      : forward_lines(n, stride, FFTW_FORWARD),
        inverse_lines(n, stride, FFTW_BACKWARD),
        n_(n),
        pairs_(pairs(n)),
        row_stride_(row_stride),
        stride_(stride) {}

  Scratch scratch() const {
    Scratch result{Buffer<C>(kStrip * stride_), Buffer<C>(kStrip * stride_),
                   Buffer<C>(pairs_ * stride_)};
    for (const auto* buffer : {&result.strip, &result.spare, &result.pairs}) buffer->data();
    return result;
  }

  // In place; or else times the conjugate of a factor along y and z, and perhaps added to `to`.
  template <class Meanwhile>
  void forward(C* from, C* to, const Separable<T>* factor, bool add, const Scratch& scratch,
               Meanwhile& meanwhile) const {
    const int n = n_, halves = n / 2 + 1;
    const Index stride = stride_, row_stride = row_stride_;
    C *strip = scratch.strip.data(), *spare = scratch.spare.data(), *pairs = scratch.pairs.data();
    if (n % 2) {
      for (int y = 0; y < n; ++y) from[y * row_stride + n / 2].im = 0;
    }
    for (int p = 0; p < pairs_; p += kStrip) {
      const int count = std::min(kStrip, pairs_ - p);
      gather_columns([=](int y) { return from + y * row_stride + p; }, strip, stride, n, count);
      forward_lines(strip, pairs + p * stride, count, meanwhile);
      for (int i = p; i < p + count; ++i) pairs[i * stride + n] = pairs[i * stride];
    }
    for (int k = 0; k < halves; k += kStrip) {
      const int count = std::min(kStrip, halves - k);
      separate(pairs, strip, {n, pairs_, k, count, stride});
      forward_lines(strip, factor ? spare : to + k * stride, count, meanwhile);
      for (int i = 0; factor && i < count; ++i) {
        multiply<true>(spare + i * stride, factor->z, factor->y[k + i], to + (k + i) * stride, n,
                       add);
      }
    }
  }

  // In place, or else times a factor along y and z.
  template <class Meanwhile>
  void inverse(C* from, C* to, const Separable<T>* factor, const Scratch& scratch,
               Meanwhile& meanwhile) const {
    const int n = n_, halves = n / 2 + 1;
    const Index stride = stride_, row_stride = row_stride_;
    C *strip = scratch.strip.data(), *spare = scratch.spare.data(), *pairs = scratch.pairs.data();
    for (int k = 0; k < halves; k += kStrip) {
      const int count = std::min(kStrip, halves - k);
      for (int i = 0; factor && i < count; ++i) {
        multiply<false>(from + (k + i) * stride, factor->z, factor->y[k + i], spare + i * stride,
                        n);
      }
      inverse_lines(factor ? spare : from + k * stride, strip, count, meanwhile);
      for (int i = 0; i < count; ++i) std::fill_n(strip + i * stride + n, 2 * pairs_ - n, C{});
      combine(strip, pairs, {n, pairs_, k, count, stride});
    }
    for (int p = 0; p < pairs_; p += kStrip) {
      const int count = std::min(kStrip, pairs_ - p);
      inverse_lines(pairs + p * stride, strip, count, meanwhile);
      scatter_columns(strip, stride, [=](int y) { return to + y * row_stride + p; }, n, count);
    }
  }

  const LineTransform<T> forward_lines, inverse_lines;

 private:
  int n_, pairs_;
  Index row_stride_, stride_;
};

}  // namespace manticore::cpu
