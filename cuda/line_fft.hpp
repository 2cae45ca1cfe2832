// Complex transforms along x or y, for lengths that are powers of two. Unlike cuFFT's, they can go
// forwards, multiply and come back while a line is in shared memory.
//
// A line of N = A B points takes B transforms of length A, and then A of length B (Cooley & Tukey
// 1965). Each of those is done in one thread's registers.
#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "core/mesh.hpp"

namespace manticore::gpu {

inline constexpr int kShortestLine = 32, kLongestLine = 1024;

// exp(-2 pi i k / n) for each k.
template <class T>
std::vector<Complex<T>> roots_of_unity(int n) {
  std::vector<Complex<T>> roots;
  for (int k = 0; k < n; ++k) {
    const double angle = -2 * std::numbers::pi * k / n;
    roots.push_back({T(std::cos(angle)), T(std::sin(angle))});
  }
  return roots;
}

// cos(2 pi k / 32), for k from 0 to 16.
MC_KERNEL constexpr double cosine_of_32nds(int k) {
  constexpr double kQuarter[] = {1.0,
                                 0.98078528040323044913,
                                 0.92387953251128675613,
                                 0.83146961230254523708,
                                 0.70710678118654752440,
                                 0.55557023301960222474,
                                 0.38268343236508977173,
                                 0.19509032201612826785,
                                 0.0};
  return k <= 8 ? kQuarter[k] : -kQuarter[16 - k];
}

// Joins the transforms of the even and of the odd points, from mode K up.
template <int N, bool Forward, int K = 0, class T>
MC_KERNEL void join_halves(const Complex<T>* even, const Complex<T>* odd, Complex<T>* out) {
  constexpr int kAngle = 32 * K / N;
  constexpr T kCosine = T(cosine_of_32nds(kAngle));
  constexpr T kSine = T((Forward ? -1 : 1) * cosine_of_32nds(kAngle < 8 ? 8 - kAngle : kAngle - 8));
  const Complex<T> a = even[K], b = odd[K];
  if constexpr (kAngle % 8 == 0) {
    const Complex<T> turned = kAngle ? Complex<T>{-kSine * b.im, kSine * b.re} : b;
    out[K] = a + turned;
    out[K + N / 2] = {a.re - turned.re, a.im - turned.im};
  } else {
    // Six fused multiply-adds.
    out[K] = {a.re + kCosine * b.re - kSine * b.im, a.im + kCosine * b.im + kSine * b.re};
    out[K + N / 2] = {2 * a.re - out[K].re, 2 * a.im - out[K].im};
  }
  if constexpr (K + 1 < N / 2) join_halves<N, Forward, K + 1>(even, odd, out);
}

// The transform of up to 32 points, which lie `Stride` apart.
template <int N, bool Forward, int Stride = 1, class T>
MC_KERNEL void small_fft(const Complex<T>* in, Complex<T>* out) {
  if constexpr (N == 1) {
    out[0] = in[0];
  } else {
    Complex<T> even[N / 2], odd[N / 2];
    small_fft<N / 2, Forward, 2 * Stride>(in, even);
    small_fft<N / 2, Forward, 2 * Stride>(in + Stride, odd);
    join_halves<N, Forward>(even, odd, out);
  }
}

// Point i of the line at (row, column) is data[i * stride + row * row_stride + column].
template <class T>
struct Lines {
  Complex<T>* data;
  Index stride, row_stride;
  int rows, columns;
};

// What is done to a line, unless it is a convolution along x with some kernel(mode).
struct ToFourier {};
struct ToReal {};

// One block of threads takes a few neighbouring columns of one row.
template <int N, class T, class Operation>
struct LineFft {
  static constexpr int A = N >= 512 ? 32 : N >= 128 ? 16 : 8, B = N / A;
  static constexpr int kColumns = N == 1024 ? 8 : 16;
  static constexpr int kThreads = B * kColumns, kBlocksAtOnce = 2;
  // The gap keeps neighbouring threads in different banks.
  using Shared = Complex<T>[A][B + (kColumns < 16)][kColumns];

  Lines<T> lines;
  const Complex<T>* roots;
  Operation operation;

  Node blocks() const { return {1, lines.rows, (lines.columns + kColumns - 1) / kColumns}; }

  template <class Block>
  MC_DEVICE void operator()(const Block& block, Shared& shared) const {
    constexpr bool kForward = !std::is_same_v<Operation, ToReal>;
    constexpr bool kConvolves = kForward && !std::is_same_v<Operation, ToFourier>;
    const int row = block.place.y, first_column = block.place.z * kColumns;
    Complex<T>* const first_line = lines.data + row * lines.row_stride + first_column;
    const auto for_each_part = [&](int parts, auto body) {
      block.for_each(parts * kColumns, [&](unsigned item) {
        const int column = item % kColumns;
        if (first_column + column < lines.columns) body(int(item / kColumns), column);
      });
    };

    for_each_part(B, [&](int b, int column) {
      Complex<T> in[A], out[A];
      const Complex<T>* from = first_line + column + b * lines.stride;
      MC_UNROLL
      for (int a = 0; a < A; ++a) in[a] = from[a * (B * lines.stride)];
      small_fft<A, kForward>(in, out);
      MC_UNROLL
      for (int a = 0; a < A; ++a) shared[a][b][column] = turned<kForward>(out[a], a, b);
    });

    for_each_part(A, [&](int a, int column) {
      Complex<T> in[B], out[B];
      MC_UNROLL
      for (int b = 0; b < B; ++b) in[b] = shared[a][b][column];
      small_fft<B, kForward>(in, out);
      if constexpr (kConvolves) {
        MC_UNROLL
        for (int b = 0; b < B; ++b) {
          in[b] = out[b] * operation(Mode{a + A * b, row, first_column + column});
        }
        small_fft<B, false>(in, out);
        MC_UNROLL
        for (int b = 0; b < B; ++b) shared[a][b][column] = turned<false>(out[b], b, a);
      } else {
        Complex<T>* to = first_line + column + a * lines.stride;
        MC_UNROLL
        for (int b = 0; b < B; ++b) to[b * (A * lines.stride)] = out[b];
      }
    });

    if constexpr (kConvolves) {
      for_each_part(B, [&](int b, int column) {
        Complex<T> in[A], out[A];
        MC_UNROLL
        for (int a = 0; a < A; ++a) in[a] = shared[a][b][column];
        small_fft<A, false>(in, out);
        Complex<T>* to = first_line + column + b * lines.stride;
        MC_UNROLL
        for (int a = 0; a < A; ++a) to[a * (B * lines.stride)] = out[a];
      });
    }
  }

  // `fixed` is known when compiling.
  template <bool Forward>
  MC_KERNEL Complex<T> turned(Complex<T> value, int fixed, int varying) const {
    if (fixed == 0) return value;
    const Complex<T> root = roots[fixed * varying];
    return value * (Forward ? root : root.conj());
  }
};

template <class Runtime, int N = kShortestLine, class T, class Operation>
void transform_lines(int n, Lines<T> lines, const Complex<T>* roots, const Operation& operation) {
  if (n == N) return Runtime::launch_blocks(LineFft<N, T, Operation>{lines, roots, operation});
  if constexpr (N < kLongestLine) transform_lines<Runtime, 2 * N>(n, lines, roots, operation);
}

}  // namespace manticore::gpu
