// A batch of in-place transforms, in the terms of cuFFT's advanced data layout.
#pragma once

#include <array>

namespace manticore::gpu {

struct FftShape {
  struct Layout {
    std::array<long long, 3> embed;
    long long stride, distance;
  };

  int rank;
  bool is_real, forward;
  long long batch;
  std::array<long long, 3> extents;
  Layout in, out;

  // Element x of line i lies at x * lines + i.
  static FftShape of_lines(int n, long long lines, bool forward) {
    const Layout layout{{n}, lines, 1};
    return {1, false, forward, lines, {n}, layout, layout};
  }

  // Rows, planes or a cube, whose planes have `rows` rows of `row_stride` reals.
  static FftShape of_real(int rank, int n, long long batch, int rows, int row_stride,
                          bool forward) {
    const auto layout = [=](long long row) {
      if (rank == 1) return Layout{{row}, 1, row};
      if (rank == 2) return Layout{{rows, row}, 1, row * rows};
      return Layout{{n, rows, row}, 1, row * rows * n};
    };
    const Layout real = layout(row_stride), modes = layout(row_stride / 2);
    return {rank, true, forward, batch, {n, n, n}, forward ? real : modes, forward ? modes : real};
  }
};

}  // namespace manticore::gpu
