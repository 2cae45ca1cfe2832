// The classes that every build of the core has, whatever its device.
#pragma once

#include "bindings/forward.hpp"
#include "bindings/isotropic.hpp"
#include "bindings/messenger.hpp"
#include "bindings/nbody.hpp"
#include "bindings/posterior.hpp"
#include "bindings/smoothing.hpp"
#include "bindings/vectors.hpp"

namespace manticore::bindings {

template <class Engine32, class Engine64>
void bind_core(py::module_& scope) {
  scope.attr("HISTOGRAM_MARGIN") = int(LogDensityAxis::kMargin);
  bind_settings(scope);
  BoundModel<Engine32>::bind(scope, "ParticleModel32");
  BoundModel<Engine64>::bind(scope, "ParticleModel64");
  BoundNBody<Engine32>::bind(scope, "NBody32");
  BoundNBody<Engine64>::bind(scope, "NBody64");
  BoundIsotropic<Engine32>::bind(scope, "Isotropic32");
  BoundIsotropic<Engine64>::bind(scope, "Isotropic64");
  BoundRadialBlur<Engine32>::bind(scope, "RadialBlur32");
  BoundRadialBlur<Engine64>::bind(scope, "RadialBlur64");
  BoundSurroundings<Engine32>::bind(scope, "Surroundings32");
  BoundSurroundings<Engine64>::bind(scope, "Surroundings64");
  BoundHistogram<Engine32>::bind(scope, "Histogram32");
  BoundHistogram<Engine64>::bind(scope, "Histogram64");
  BoundMessenger<Engine32>::bind(scope, "Messenger32");
  BoundMessenger<Engine64>::bind(scope, "Messenger64");
  BoundVectors<Engine32>::bind(scope, "Vectors32");
  BoundVectors<Engine64>::bind(scope, "Vectors64");
}

}  // namespace manticore::bindings
