// How a stepper's forces are shared with another's. This base shares nothing.
#pragma once

#include "core/cube.hpp"

namespace manticore {

template <class T, class V>
struct ScaledVectors {
  const Vec3<V>* vectors;
  T scale;

  MC_KERNEL Vec3<V> operator[](Index i) const { return vectors[i] * scale; }
};

template <class T, class V>
struct Coupling {
  virtual ~Coupling() = default;

  // Is shown each step's positions and potential, before the kick.
  virtual void see(int /*step*/, const Vec3<V>* /*position*/, const Mesh<T>& /*potential*/) {}
  // Added to the mesh's force, unless its data are null.
  virtual CubeVectors<T> outside_force(int /*step*/) { return {}; }
  // Of both. From the cotangent of the whole force, it gives that of the mesh's, and may add to
  // that of the positions.
  virtual ScaledVectors<T, V> adjoint(int /*step*/, const Vec3<V>* /*position*/,
                                      ScaledVectors<T, V> of_force, Vec3<V>* /*of_position*/) {
    return of_force;
  }
};

}  // namespace manticore
