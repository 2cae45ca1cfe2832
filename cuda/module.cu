#include "bindings/core.hpp"
#include "engine.hpp"
#include "runtime.cuh"

using namespace manticore;

PYBIND11_MODULE(cuda, scope) {
  bindings::bind_core<gpu::Engine<gpu::CudaRuntime, float>, gpu::Engine<gpu::CudaRuntime, double>>(
      scope);

  // Free and total bytes. It raises if there is no GPU, or no driver.
  scope.def("memory", [] {
    size_t free, total;
    gpu::check(cudaMemGetInfo(&free, &total));
    return std::pair(free, total);
  });
  // It is called before an allocation is given up. It is never freed, so it outlives Python.
  scope.def("set_reclaim", [](pybind11::function function) {
    gpu::CudaRuntime::reclaim = [call = function.release()] {
      const pybind11::gil_scoped_acquire acquire;
      call();
    };
  });
  scope.def("launch_counts", &gpu::LaunchCounts<gpu::CudaRuntime>::all);
  scope.def("start_clock", [] { gpu::kernel_clock.start(); });
  scope.def("stop_clock", [] { return gpu::kernel_clock.stop(); });
}
