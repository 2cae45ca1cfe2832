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
  static void synchronise() {}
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
    gpu::FftShape shape;

    explicit FftPlan(gpu::FftShape shape) : shape(shape) {}

    Index work_bytes() const {
      const auto modes = shape.forward ? shape.out : shape.in;
      const Index count = shape.rank == 1 ? shape.extents[0] : modes.distance;
      return 2 * count * shape.batch * sizeof(T);
    }

    void execute(T* data, void* work) const {
      std::memset(work, 0xff, work_bytes());  // cuFFT leaves its work area dirty
      std::vector<double> values(data, data + work_bytes() / sizeof(T));
      auto* modes = reinterpret_cast<fftw_complex*>(values.data());
      const auto narrowed = [](auto a) { return std::array{int(a[0]), int(a[1]), int(a[2])}; };
      const auto planned = [&](auto planner, auto* in, auto* out, auto... sign) {
        return planner(shape.rank, narrowed(shape.extents).data(), shape.batch, in,
                       narrowed(shape.in.embed).data(), shape.in.stride, shape.in.distance, out,
                       narrowed(shape.out.embed).data(), shape.out.stride, shape.out.distance,
                       sign..., FFTW_ESTIMATE);
      };
      const int sign = shape.forward ? FFTW_FORWARD : FFTW_BACKWARD;
      const fftw_plan plan = shape.rank == 1 ? planned(fftw_plan_many_dft, modes, modes, sign)
                             : shape.forward
                                 ? planned(fftw_plan_many_dft_r2c, values.data(), modes)
                                 : planned(fftw_plan_many_dft_c2r, modes, values.data());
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
