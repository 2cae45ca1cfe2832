// Two real lines a and b share one complex transform, of c = a + ib.
//
// Row p of `pairs` is the transform of lines 2p and 2p + 1, with mode 0 again in place n. Row i of
// `modes` has mode `first + i` of every line. Rows are `stride` apart in both.
#pragma once

#include "cpu/complex_registers.hpp"

namespace manticore::cpu {

struct PairedModes {
  int n, pairs, first, count;
  Index stride;

  // Runs step(registers, k, p) on squares of modes and pairs, and then on the modes left over.
  template <class T, class Step>
  void for_each_square(Step step) const {
    using Wide = ComplexRegisters<T>;
    const int wide = count / Wide::kModes * Wide::kModes;
    for (int p = 0; p < pairs; p += Wide::kModes) {
      for (int i = 0; i < wide; i += Wide::kModes) step(Wide{}, first + i, p);
    }
    for (int i = wide; i < count; ++i) {
      for (int p = 0; p < pairs; ++p) step(ComplexRegisters<T, 1>{}, first + i, p);
    }
  }
};

// A(k) = (C(k) + C(-k)*) / 2 and B(k) = (C(k) - C(-k)*) / 2i.
template <class T>
void separate(const Complex<T>* pairs, Complex<T>* modes, PairedModes shape) {
  shape.for_each_square<T>([=]<class Z>(Z, int k, int p) {
    using V = typename Z::V;
    typename Z::Square lines[2];
    MC_UNROLL
    for (int i = 0; i < 2 * Z::kModes; i += 2) {
      const Complex<T>* c = pairs + (p + i / 2) * shape.stride;
      const V direct = load_unaligned<V>(c + k) * T(0.5);
      const V mirror =
          Z::conjugated(Z::reversed(load_unaligned<V>(c + shape.n - k - Z::kModes + 1))) * T(0.5);
      lines[i / Z::kModes].row[i % Z::kModes] = direct + mirror;
      lines[(i + 1) / Z::kModes].row[(i + 1) % Z::kModes] = Z::over_i(direct - mirror);
    }
    Complex<T>* to = modes + (k - shape.first) * shape.stride + 2 * p;
    lines[0].transposed().store(to, shape.stride);
    lines[1].transposed().store(to + Z::kModes, shape.stride);
  });
}

// C(k) = A(k) + iB(k) and C(-k) = (A(k) - iB(k))*.
template <class T>
void combine(const Complex<T>* modes, Complex<T>* pairs, PairedModes shape) {
  shape.for_each_square<T>([=]<class Z>(Z, int k, int p) {
    const Complex<T>* from = modes + (k - shape.first) * shape.stride + 2 * p;
    const typename Z::Square lines[2] = {
        Z::Square::load(from, shape.stride).transposed(),
        Z::Square::load(from + Z::kModes, shape.stride).transposed()};
    MC_UNROLL
    for (int i = 0; i < 2 * Z::kModes; i += 2) {
      Complex<T>* c = pairs + (p + i / 2) * shape.stride;
      const auto first = lines[i / Z::kModes].row[i % Z::kModes];
      const auto turned = Z::over_i(lines[(i + 1) / Z::kModes].row[(i + 1) % Z::kModes]);
      store_unaligned(c + shape.n - k - Z::kModes + 1, Z::reversed(Z::conjugated(first + turned)));
      store_unaligned(c + k, first - turned);
    }
  });
}

}  // namespace manticore::cpu
