#include <complex>
#include <numbers>

#include "check.hpp"
#include "emulated_runtime.hpp"
#include "forward/transfer.hpp"
#include "line_fft.hpp"

using namespace manticore;
using namespace manticore::tests;

namespace {

template <class T>
std::complex<double> direct_transform(const std::vector<T>& values, int n, int kx, int ky, int kz) {
  std::complex<double> sum;
  for (int i = 0; i < n * n * n; ++i) {
    const int turns = kx * (i / n / n) + ky * (i / n % n) + kz * (i % n);
    sum += std::polar(1.0, -2 * std::numbers::pi * turns / n) * double(values[i]);
  }
  return sum;
}

template <class T>
void check_transforms(int n, double tolerance) {
  cpu::Backend<T> backend;
  typename cpu::Backend<T>::Field field(backend, n);
  const auto values = random_values<T>(n * n * n, n);
  load_mesh(backend, values.data(), field.mesh());
  field.to_fourier();
  for (int i = 0; i < n * n * n; i += 1 + n * n * n / (n > 30 ? 7 : 200)) {
    const int x = wavenumber(i / n / n, n), y = wavenumber(i / n % n, n), z = wavenumber(i % n, n);
    const auto [re, im] = field.spectrum().at(x, y, z);
    const auto error = std::complex<double>(re, im) - direct_transform(values, n, x, y, z);
    CHECK(std::abs(error) < tolerance * std::pow(n, 1.5));
  }

  std::vector<T> back(values.size());
  field.to_real();
  store_mesh(backend, field.mesh(), back.data());
  for (size_t i = 0; i < back.size(); ++i) {
    CHECK(std::abs(back[i] / (n * n * n) - values[i]) < tolerance);
  }
}

}  // namespace

TEST(transforms_match_the_direct_sum) {
  for (int n : {1, 2, 3, 4, 7, 8, 12, 17, 30, 67}) {
    check_transforms<float>(n, 2e-6);
    check_transforms<double>(n, 1e-13);
  }
}

TEST(the_gpus_line_transforms_match_the_direct_sum) {
  for (int n = gpu::kShortestLine; n <= gpu::kLongestLine; n *= 2) {
    CHECK(line_fft_error<EmulatedRuntime>(n, gpu::ToFourier{}) < 3e-7);
    CHECK(line_fft_error<EmulatedRuntime>(n, gpu::ToReal{}) < 3e-7);
    CHECK(line_fft_error<EmulatedRuntime>(n, Gain{}) < 4e-7);
  }
}

TEST(offsets_are_right_past_two_to_the_31) {
  cpu::Backend<float> backend;
  const int n = 1291;
  const cpu::Fft<cpu::Backend<float>, float> fft(backend, n);
  const Mesh<float> mesh{nullptr, backend.slab(n), fft.plane_stride(), fft.row_stride()};
  CHECK(mesh.slab.cells() == 2151685171LL);
  CHECK(mesh.slab.dense_offset({n - 1, n - 1, n - 1}) == 2151685170LL);
  CHECK(mesh.offset(n - 1, n - 1, n - 1) > 2151685170LL);
  CHECK(mesh.offset(n - 1, 0, 0) - mesh.offset(n - 2, 0, 0) == mesh.plane_stride);
  CHECK(3 * backend.slab(895).cells() == 2150752125LL);
  const Lattice lattice{mesh.slab, 1};
  CHECK(lattice.batch(n - 1, n - 1, n - 1).index == lattice.batches() - 1);
  CHECK(lattice.batches() == 2151685171LL);
}
