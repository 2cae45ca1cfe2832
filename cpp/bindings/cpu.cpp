// Built once for each instruction set, under the name MC_MODULE.
#include "bindings/analysis.hpp"
#include "bindings/core.hpp"
#include "bindings/haloes.hpp"
#include "cpu/backend.hpp"

using namespace manticore;

namespace {

template <class T>
struct Engine {
  static constexpr const char* kArrayInterface = "__array_interface__";

  using Backend = cpu::Backend<T>;
};

}  // namespace

PYBIND11_MODULE(MC_MODULE, scope) {
  bindings::bind_core<Engine<float>, Engine<double>>(scope);
  bindings::bind_analysis(scope);
  bindings::bind_haloes(scope);
  scope.def("thread_count", &cpu::thread_count);
  scope.def("set_thread_count", &cpu::set_thread_count);
}
