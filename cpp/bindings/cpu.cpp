// Built once for each instruction set, under the name MC_MODULE.
#include "bindings/analysis.hpp"
#include "bindings/core.hpp"
#include "bindings/count_sums.hpp"
#include "bindings/haloes.hpp"
#include "cpu/backend.hpp"

using namespace manticore;

namespace {

template <class T>
struct Engine {
  static constexpr const char* kArrayInterface = "__array_interface__";

  using Backend = cpu::Backend<T>;
};

template <class T>
void bind_host(pybind11::module_ scope) {
  bindings::bind_laws<T>(scope);
  bindings::bind_count_sums<T>(scope);
}

}  // namespace

PYBIND11_MODULE(MC_MODULE, scope) {
  bindings::bind_core<Engine<float>, Engine<double>>(scope);
  bindings::bind_analysis(scope);
  bindings::bind_haloes(scope);
  bind_host<float>(scope.def_submodule("host32"));
  bind_host<double>(scope.def_submodule("host64"));
  scope.def("thread_count", &cpu::thread_count);
  scope.def("set_thread_count", &cpu::set_thread_count);
}
