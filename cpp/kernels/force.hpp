// The gradient of a mesh potential at a particle: a fourth-order difference, read with CIC.
#pragma once

#include "kernels/assignment.hpp"

namespace manticore {

// The CIC cell, at nodes 2 and 3 of each axis, and two more nodes beyond each of its faces.
struct ForceStencil {
  static constexpr int kWidth = 6, kPairs = 28;
  static constexpr double kCornerOffset = -2;
  static constexpr double kNear = 8.0 / 12, kFar = -1.0 / 12;

  // Visits the stencil's nodes, two neighbours along z at a time.
  template <class Visit>
  MC_KERNEL static void for_each_pair(Visit visit) {
    MC_UNROLL
    for (int x = 0; x < kWidth; ++x) {
      MC_UNROLL
      for (int y = 0; y < kWidth; ++y) {
        MC_UNROLL
        for (int z = 0; z < kWidth; z += 2) {
          if ((x / 2 != 1) + (y / 2 != 1) + (z / 2 != 1) <= 1) visit(x, y, z);
        }
      }
    }
  }

  template <class V>
  struct Values {
    V at[kWidth][kWidth][kWidth];

    // The node that lies `step` along `axis` from corner (x, y, z) of the CIC cell.
    MC_KERNEL V& beside(int x, int y, int z, int axis, int step) {
      return at[2 + x + (axis == 0) * step][2 + y + (axis == 1) * step][2 + z + (axis == 2) * step];
    }
  };
};

template <class V>
struct Force {
  Vec3<V> value;
  Jacobian<V> jacobian;  // with respect to displacement
};

template <class Lanes, class T, class V>
MC_KERNEL Force<V> read_force(const Mesh<T>& potential, const Placement<T>& placement, Batch batch,
                              const Vec3<V>& displacement) {
  const auto location =
      placement.template locate<ForceStencil, Lanes>(potential.slab, batch, displacement);
  const typename Lanes::Reader reader(potential, location.corner, ForceStencil::kWidth);
  ForceStencil::Values<V> phi;
  ForceStencil::for_each_pair([&](int x, int y, int z) {
    reader.read_pair(x, y, z, phi.at[x][y][z], phi.at[x][y][z + 1]);
  });

  Force<V> force;
  MC_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const auto component = interpolate<Cic, T>(location.fraction, [&](int x, int y, V* line) {
      MC_UNROLL
      for (int z = 0; z < 2; ++z) {
        const auto across = [&](int step) {
          return phi.beside(x, y, z, axis, step) - phi.beside(x, y, z, axis, -step);
        };
        line[z] = T(ForceStencil::kNear) * across(1) + T(ForceStencil::kFar) * across(2);
      }
    });
    force.value[axis] = component.value;
    force.jacobian.row[axis] = component.gradient * placement.per_voxel;
  }
  return force;
}

// The adjoint of `read_force` with respect to the potential.
template <class T, class V, class Sink>
MC_KERNEL void read_force_adjoint(const Vec3<V>& cotangent, const Vec3<V>& fraction, Sink& sink) {
  ForceStencil::Values<V> phi;
  ForceStencil::for_each_pair(
      [&](int x, int y, int z) { phi.at[x][y][z] = phi.at[x][y][z + 1] = V{}; });
  MC_UNROLL
  for (int corner = 0; corner < 8; ++corner) {
    const int x = corner / 4, y = corner / 2 % 2, z = corner % 2;
    MC_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const V share = cotangent[axis] * node_weight<Cic, T>(x, y, z, fraction);
      MC_UNROLL
      for (int step = 1; step <= 2; ++step) {
        const V term = share * T(step == 1 ? ForceStencil::kNear : ForceStencil::kFar);
        phi.beside(x, y, z, axis, step) += term;
        phi.beside(x, y, z, axis, -step) -= term;
      }
    }
  }
  ForceStencil::for_each_pair(
      [&](int x, int y, int z) { sink.add_pair(x, y, z, phi.at[x][y][z], phi.at[x][y][z + 1]); });
}

}  // namespace manticore
