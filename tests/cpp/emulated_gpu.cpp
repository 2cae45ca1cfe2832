// The GPU back end on a CPU, as a Python module for the tests: loops stand in for launches, and
// FFTW for cuFFT, whose "advanced layout" arguments mean the same.
#include <fftw3.h>

#include <cstdlib>

#include "../../cuda/engine.hpp"
#include "bindings/core.hpp"

using namespace manticore;

namespace {

struct EmulatedRuntime {
  static constexpr const char* kArrayInterface = "__array_interface__";

  static void* allocate(Index bytes) { return std::aligned_alloc(256, round_up(bytes, 256)); }
  static void release(void* memory) { std::free(memory); }
  static void clear(void* memory, Index bytes) { std::memset(memory, 0, bytes); }
  static void upload(void* to, const void* from, Index bytes) { std::memcpy(to, from, bytes); }
  static void download(void* to, const void* from, Index bytes) { std::memcpy(to, from, bytes); }
  static gpu::Word atomic_add(gpu::Word* to, gpu::Word value) { return (*to += value) - value; }
  static void atomic_max(gpu::Word* to, gpu::Word value) { *to = std::max(*to, value); }

  // Every other launch runs backwards, so a kernel that depends on its threads' order gives itself
  // away.
  template <class Body>
  static void launch(Index count, const Body& body) {
    static bool backwards = false;
    backwards = !backwards;
    for (Index i = 0; i < count; ++i) body(backwards ? count - 1 - i : i);
  }
  template <class Body>
  static void launch(Node extent, const Body& body) {
    launch(Index(extent.x) * extent.y * extent.z, [&](Index i) {
      body(Node{int(i / extent.z / extent.y), int(i / extent.z % extent.y), int(i % extent.z)});
    });
  }

  template <class T>
  struct FftPlan {
    int n, rows, row_stride;
    bool forward;

    FftPlan(int n, int rows, int row_stride, bool forward)
        : n(n), rows(rows), row_stride(row_stride), forward(forward) {}

    Index work_bytes() const { return Index(n) * rows * row_stride * sizeof(T); }

    void execute(T* data, void* work) const {
      std::memset(work, 0xff, work_bytes());  // cuFFT leaves its work area dirty
      std::vector<double> values(data, data + work_bytes() / sizeof(T));
      auto* modes = reinterpret_cast<fftw_complex*>(values.data());
      const int shape[] = {n, n, n}, real[] = {n, rows, row_stride},
                half[] = {n, rows, row_stride / 2};
      const fftw_plan plan = forward
                                 ? fftw_plan_many_dft_r2c(3, shape, 1, values.data(), real, 1, 0,
                                                          modes, half, 1, 0, FFTW_ESTIMATE)
                                 : fftw_plan_many_dft_c2r(3, shape, 1, modes, half, 1, 0,
                                                          values.data(), real, 1, 0, FFTW_ESTIMATE);
      fftw_execute(plan);
      fftw_destroy_plan(plan);
      std::copy(values.begin(), values.end(), data);
    }
  };
};

}  // namespace

PYBIND11_MODULE(emulated_gpu, scope) {
  bindings::bind_core<gpu::Engine<EmulatedRuntime, float>, gpu::Engine<EmulatedRuntime, double>>(
      scope);
}
