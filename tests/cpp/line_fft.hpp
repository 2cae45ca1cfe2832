// Checks the GPU's line transforms against the direct sum, on a few lines of every length.
#pragma once

#include <complex>

#include "../../cuda/line_fft.hpp"
#include "core/buffer.hpp"

namespace manticore::tests {

struct Gain {
  MC_KERNEL float operator()(Mode mode) const { return 1.0f / (1 + mode.x % 7 + mode.y + mode.z); }
};

inline std::vector<std::complex<double>> direct_sum(const std::vector<std::complex<double>>& line,
                                                    int sign) {
  const int n = int(line.size());
  std::vector<std::complex<double>> roots, result(n);
  for (int k = 0; k < n; ++k) roots.push_back(std::polar(1.0, sign * 2 * std::numbers::pi * k / n));
  for (int k = 0; k < n; ++k) {
    for (int i = 0; i < n; ++i) result[k] += roots[k * i % n] * line[i];
  }
  return result;
}

// The relative L2 error, over three of the lines.
template <class Runtime, class Operation>
double line_fft_error(int n, Operation operation) {
  constexpr int kRows = 2, kColumns = 19, kPerPoint = kRows * kColumns;
  std::vector<Complex<float>> given, found(n * kPerPoint);
  for (int i = 0; i < n * kPerPoint; ++i) {
    given.push_back({float(std::sin(1.0 * i * i)), float(std::cos(0.7 * i * i))});
  }
  Buffer<Runtime, Complex<float>> data(given), roots(gpu::roots_of_unity<float>(n));
  const gpu::Lines<float> lines{data.data(), kPerPoint, kColumns, kRows, kColumns};
  gpu::transform_lines<Runtime>(n, lines, roots.data(), operation);
  Runtime::download(found.data(), data.data(), data.bytes());

  double total = 0;
  for (int line : {0, kColumns - 1, kColumns + 9}) {
    std::vector<std::complex<double>> expected;
    for (int i = line; i < n * kPerPoint; i += kPerPoint) {
      expected.emplace_back(given[i].re, given[i].im);
    }
    expected = direct_sum(expected, std::is_same_v<Operation, gpu::ToReal> ? 1 : -1);
    if constexpr (std::is_same_v<Operation, Gain>) {
      for (int k = 0; k < n; ++k) expected[k] *= operation({k, line / kColumns, line % kColumns});
      expected = direct_sum(expected, 1);
    }
    double error = 0, norm = 0;
    for (int k = 0; k < n; ++k) {
      const auto [re, im] = found[k * kPerPoint + line];
      error += std::norm(std::complex<double>(re, im) - expected[k]);
      norm += std::norm(expected[k]);
    }
    total += error / norm / 3;
  }
  return std::sqrt(total);
}

}  // namespace manticore::tests
