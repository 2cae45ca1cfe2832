// The GPU back end on a CPU, as a Python module for the tests.
#include "../../cuda/engine.hpp"
#include "bindings/core.hpp"
#include "emulated_runtime.hpp"

using namespace manticore;
using tests::EmulatedRuntime;

PYBIND11_MODULE(emulated_gpu, scope) {
  bindings::bind_core<gpu::Engine<EmulatedRuntime, float>, gpu::Engine<EmulatedRuntime, double>>(
      scope);
  scope.def("launch_counts", &EmulatedRuntime::Counts::all);
}
