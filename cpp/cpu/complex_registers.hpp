// Registers of interleaved complex numbers, and their transposition.
#pragma once

#include <algorithm>

#include "cpu/simd.hpp"

namespace manticore::cpu {

template <class T, int Modes = Simd<T>::kWidth / 2>
struct ComplexRegisters {
  using V = Vector<T, 2 * Modes>;
  static constexpr int kModes = Modes;

  static V conjugated(V v) {
    return v * generate<V>([](int i) { return T(i % 2 ? -1 : 1); });
  }
  static V reversed(V v) {
    return shuffle(v, v, [](int i) { return 2 * (kModes - 1 - i / 2) + i % 2; });
  }
  static V over_i(V v) {
    return conjugated(shuffle(v, v, [](int i) { return i ^ 1; }));
  }

  static V times(V a, V b) {
    return a * shuffle(b, b, [](int i) { return i & ~1; }) -
           over_i(a) * shuffle(b, b, [](int i) { return i | 1; });
  }

  // A square of complex numbers, with a register for each row.
  struct Square {
    V row[kModes];

    static Square load(const Complex<T>* from, Index stride) {
      Square square;
      MC_UNROLL
      for (int i = 0; i < kModes; ++i) square.row[i] = load_unaligned<V>(from + i * stride);
      return square;
    }
    void store(Complex<T>* to, Index stride) const {
      MC_UNROLL
      for (int i = 0; i < kModes; ++i) store_unaligned(to + i * stride, row[i]);
    }
    Square transposed() const { return swapped<1>().template swapped<2>(); }

    // Swaps the off-diagonal blocks of this side, within each block of twice that side.
    template <int kSide>
    Square swapped() const {
      if constexpr (kSide >= kModes) {
        return *this;
      } else {
        constexpr int kRun = 2 * kSide, kWidth = 2 * kModes;
        Square result;
        MC_UNROLL
        for (int i = 0; i < kModes; ++i) {
          if (i & kSide) continue;
          const V a = row[i], b = row[i + kSide];
          result.row[i] = shuffle(a, b, [](int j) { return j & kRun ? kWidth + j - kRun : j; });
          result.row[i + kSide] =
              shuffle(a, b, [](int j) { return j & kRun ? kWidth + j : j + kRun; });
        }
        return result;
      }
    }
  };
};

// to = from * factor * scale over n elements; `kAdjoint` conjugates both, and `add` adds to `to`.
template <bool kAdjoint, class T>
void multiply(const Complex<T>* from, const Complex<T>* factor, Complex<T> scale, Complex<T>* to,
              int n, bool add = false) {
  const auto step = [&]<class Z>(Z, int i) {
    using V = typename Z::V;
    const V common = generate<V>([&](int lane) { return lane % 2 ? scale.im : scale.re; });
    const V product = Z::times(load_unaligned<V>(factor + i), common);
    const V term =
        Z::times(load_unaligned<V>(from + i), kAdjoint ? Z::conjugated(product) : product);
    store_unaligned(to + i, add ? load_unaligned<V>(to + i) + term : term);
  };
  using Wide = ComplexRegisters<T>;
  int i = 0;
  for (; i + Wide::kModes <= n; i += Wide::kModes) step(Wide{}, i);
  for (; i < n; ++i) step(ComplexRegisters<T, 1>{}, i);
}

// to[j][i] = from(i)[j]. `columns` is a whole number of registers, and `to` has room for that.
template <class T, class Row>
void gather_columns(Row from, Complex<T>* to, Index stride, int rows, int columns) {
  using Z = ComplexRegisters<T>;
  for (int i = 0; i < rows; i += Z::kModes) {
    const Complex<T>* row[Z::kModes];
    for (int r = 0; r < Z::kModes; ++r) row[r] = from(std::min(i + r, rows - 1));
    for (int j = 0; j < columns; j += Z::kModes) {
      typename Z::Square square;
      MC_UNROLL
      for (int r = 0; r < Z::kModes; ++r) square.row[r] = load_unaligned<typename Z::V>(row[r] + j);
      square.transposed().store(to + j * stride + i, stride);
    }
  }
}

// The reverse. Past the last row, it writes to that row, before its own values.
template <class T, class Row>
void scatter_columns(const Complex<T>* from, Index stride, Row to, int rows, int columns) {
  using Z = ComplexRegisters<T>;
  for (int i = 0; i < rows; i += Z::kModes) {
    Complex<T>* row[Z::kModes];
    for (int r = 0; r < Z::kModes; ++r) row[r] = to(std::min(i + r, rows - 1));
    for (int j = 0; j < columns; j += Z::kModes) {
      const auto square = Z::Square::load(from + j * stride + i, stride).transposed();
      MC_UNROLL
      for (int r = Z::kModes - 1; r >= 0; --r) store_unaligned(row[r] + j, square.row[r]);
    }
  }
}

}  // namespace manticore::cpu
