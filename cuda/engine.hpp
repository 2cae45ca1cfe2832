// What the bindings need to run on the GPU back end.
#pragma once

#include "backend.hpp"

namespace manticore::gpu {

template <class Runtime, class T>
struct Engine {
  static constexpr const char* kArrayInterface = Runtime::kArrayInterface;

  using Backend = gpu::Backend<Runtime, T>;
};

}  // namespace manticore::gpu
