// The GPU back end on a CPU, as a Python module for the tests: loops stand in for launches, and
// FFTW for cuFFT, whose "advanced layout" arguments mean the same.
#include <fftw3.h>

#include <cstdlib>

#include "../../cuda/engine.hpp"
#include "../../cuda/launch_counts.hpp"
#include "bindings/core.hpp"

using namespace manticore;

namespace {

std::mutex planner_mutex;  // FFTW's planner serves one thread at a time

struct EmulatedRuntime {
  static constexpr const char* kArrayInterface = "__array_interface__";

  static void* allocate(Index bytes) { return std::aligned_alloc(256, round_up(bytes, 256)); }
  static void release(void* memory) { std::free(memory); }
  static void clear(void* memory, Index bytes) { std::memset(memory, 0, bytes); }
  static void synchronise() {}
  static void upload(void* to, const void* from, Index bytes) { std::memcpy(to, from, bytes); }
  static void download(void* to, const void* from, Index bytes) { std::memcpy(to, from, bytes); }
  template <class Integer>
  static Integer atomic_add(Integer* to, Integer value) {
    return (*to += value) - value;
  }
  static unsigned take_ticket(unsigned* counters, unsigned counter) { return counters[counter]++; }
  static int nearest_integer(float x) { return int(std::lrint(x)); }
  static long long nearest_integer(double x) { return std::llrint(x); }
  static void atomic_max(gpu::Word* to, gpu::Word value) { *to = std::max(*to, value); }

  using Counts = gpu::LaunchCounts<EmulatedRuntime>;

  // Every other loop runs backwards, so a kernel that depends on its threads' order gives itself
  // away.
  template <class Body>
  static void loop(Index count, const Body& body) {
    static thread_local bool last_was_backwards = false;
    const bool backwards = last_was_backwards = !last_was_backwards;
    for (Index i = 0; i < count; ++i) body(backwards ? count - 1 - i : i);
  }
  template <class Body>
  static void loop(Node extent, const Body& body) {
    loop(Index(extent.x) * extent.y * extent.z, [&](Index i) {
      body(Node{int(i / extent.z / extent.y), int(i / extent.z % extent.y), int(i % extent.z)});
    });
  }
  template <class Extent, class Body>
  static void launch(Extent extent, const Body& body) {
    Counts::add<Body>();
    loop(extent, body);
  }

  struct Block {
    Node place;

    template <class Body>
    void for_each(unsigned count, const Body& body) const {
      loop(count, [&](Index item) { body(unsigned(item)); });
    }
  };

  // A block finds its shared memory dirty.
  template <class Work>
  static void launch_blocks(const Work& work) {
    Counts::add<Work>();
    loop(work.blocks(), [&](Node place) {
      typename Work::Shared shared;
      std::memset(&shared, 0xff, sizeof shared);
      work(Block{place}, shared);
    });
  }

  template <class T>
  struct FftPlan {
    gpu::FftShape shape;

    explicit FftPlan(gpu::FftShape shape) : shape(shape) {}

    Index work_bytes() const {
      const auto modes = shape.forward ? shape.out : shape.in;
      const Index count = shape.is_real ? modes.distance : shape.extents[0];
      return 2 * count * shape.batch * sizeof(T);
    }

    void execute(T* data, void* work) const {
      const std::lock_guard lock(planner_mutex);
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
      const fftw_plan plan = !shape.is_real ? planned(fftw_plan_many_dft, modes, modes, sign)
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
  scope.def("launch_counts", &EmulatedRuntime::Counts::all);
}
