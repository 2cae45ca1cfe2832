// FFTW in place of cuFFT, whose "advanced layout" arguments mean the same.
#pragma once

#include <fftw3.h>

#include <cstring>
#include <mutex>
#include <vector>

#include "../../cuda/fft_shape.hpp"
#include "core/portability.hpp"

namespace manticore::tests {

inline std::mutex planner_mutex;  // FFTW's planner serves one thread at a time

template <class T>
struct FftwPlan {
  gpu::FftShape shape;

  explicit FftwPlan(gpu::FftShape shape) : shape(shape) {}

  Index work_bytes() const {
    const auto modes = shape.forward ? shape.out : shape.in;
    const Index count = shape.is_real ? modes.distance : shape.extents[0];
    return 2 * count * shape.batch * sizeof(T);
  }

  // FFTW ignores what is not Hermitian in a real field's modes, where cuFFT's result is undefined.
  // A factor of 1 - i brings that part into the result, and leaves the rest as it is.
  void expose_asymmetry(fftw_complex* modes, size_t count) const {
    const size_t n = shape.extents[0], row = shape.in.embed[shape.rank - 1];
    for (size_t first = 0; first < count; first += row) {
      for (size_t z = 0; 2 * z <= n; z += n % 2 ? n : n / 2) {
        const auto [re, im] = modes[first + z];
        modes[first + z][0] = re + im, modes[first + z][1] = im - re;
      }
    }
  }

  void execute(T* data, void* work) const {
    const std::lock_guard lock(planner_mutex);
    std::memset(work, 0xff, work_bytes());  // cuFFT leaves its work area dirty
    std::vector<double> values(data, data + work_bytes() / sizeof(T));
    auto* modes = reinterpret_cast<fftw_complex*>(values.data());
    if (shape.is_real && !shape.forward) expose_asymmetry(modes, values.size() / 2);
    const auto narrowed = [](auto a) { return std::array{int(a[0]), int(a[1]), int(a[2])}; };
    const auto planned = [&](auto planner, auto* in, auto* out, auto... sign) {
      return planner(shape.rank, narrowed(shape.extents).data(), shape.batch, in,
                     narrowed(shape.in.embed).data(), shape.in.stride, shape.in.distance, out,
                     narrowed(shape.out.embed).data(), shape.out.stride, shape.out.distance,
                     sign..., FFTW_ESTIMATE);
    };
    const int sign = shape.forward ? FFTW_FORWARD : FFTW_BACKWARD;
    const fftw_plan plan = !shape.is_real  ? planned(fftw_plan_many_dft, modes, modes, sign)
                           : shape.forward ? planned(fftw_plan_many_dft_r2c, values.data(), modes)
                                           : planned(fftw_plan_many_dft_c2r, modes, values.data());
    fftw_execute(plan);
    fftw_destroy_plan(plan);
    std::copy(values.begin(), values.end(), data);
  }
};

}  // namespace manticore::tests
