// Mass assignment, and its adjoint: interpolation with the same weights.
#pragma once

#include "core/particles.hpp"

namespace manticore {

// Cloud in cell. A stencil's corner is the node at floor(position + kCornerOffset).
struct Cic {
  static constexpr int kWidth = 2, kPairs = 4;
  static constexpr double kCornerOffset = 0;

  template <class T, class V>
  MC_KERNEL static V weight(int node, V fraction) {
    return node == 0 ? T(1) - fraction : fraction;
  }
  template <class T, class V>
  MC_KERNEL static V interpolate(const V (&at)[kWidth], V fraction) {
    return at[0] + fraction * (at[1] - at[0]);
  }
  template <class T, class V>
  MC_KERNEL static V slope(const V (&at)[kWidth], V) {
    return at[1] - at[0];
  }
};

// Triangular-shaped cloud.
struct Tsc {
  static constexpr int kWidth = 3, kPairs = 18;
  static constexpr double kCornerOffset = -0.5;

  template <class T, class V>
  MC_KERNEL static V weight(int node, V fraction) {
    const V rest = T(1) - fraction;
    if (node == 1) return T(0.5) + fraction * rest;
    return T(0.5) * (node == 0 ? rest * rest : fraction * fraction);
  }
  template <class T, class V>
  MC_KERNEL static V interpolate(const V (&at)[kWidth], V fraction) {
    return at[1] + weight<T>(0, fraction) * (at[0] - at[1]) +
           weight<T>(2, fraction) * (at[2] - at[1]);
  }
  template <class T, class V>
  MC_KERNEL static V slope(const V (&at)[kWidth], V fraction) {
    return (T(1) - fraction) * (at[1] - at[0]) + fraction * (at[2] - at[1]);
  }
};

template <class Scheme, class T, class V>
MC_KERNEL V node_weight(int x, int y, int z, const Vec3<V>& fraction) {
  return Scheme::template weight<T>(x, fraction[0]) * Scheme::template weight<T>(y, fraction[1]) *
         Scheme::template weight<T>(z, fraction[2]);
}

template <class Scheme, class T, class V, class Sink>
MC_KERNEL void deposit(V mass, const Vec3<V>& fraction, Sink& sink) {
  MC_UNROLL
  for (int x = 0; x < Scheme::kWidth; ++x) {
    MC_UNROLL
    for (int y = 0; y < Scheme::kWidth; ++y) {
      const auto share = [&](int z) {
        return z < Scheme::kWidth ? mass * node_weight<Scheme, T>(x, y, z, fraction) : V{};
      };
      MC_UNROLL
      for (int z = 0; z < Scheme::kWidth; z += 2) sink.add_pair(x, y, z, share(z), share(z + 1));
    }
  }
}

template <class V>
struct Interpolated {
  V value;
  Vec3<V> gradient;
};

// Interpolates one axis after another, with the gradient per cell. fill_line(x, y, line) gives the
// nodes along z.
template <class Scheme, class T, class V, class FillLine>
MC_KERNEL Interpolated<V> interpolate(const Vec3<V>& fraction, FillLine fill_line) {
  constexpr int kWidth = Scheme::kWidth;
  const auto value = [&](const V(&at)[kWidth], int axis) {
    return Scheme::template interpolate<T>(at, fraction[axis]);
  };
  const auto slope = [&](const V(&at)[kWidth], int axis) {
    return Scheme::template slope<T>(at, fraction[axis]);
  };
  V planes[kWidth], planes_dy[kWidth], planes_dz[kWidth];
  MC_UNROLL
  for (int x = 0; x < kWidth; ++x) {
    V lines[kWidth], lines_dz[kWidth];
    MC_UNROLL
    for (int y = 0; y < kWidth; ++y) {
      V line[kWidth];
      fill_line(x, y, line);
      lines[y] = value(line, 2);
      lines_dz[y] = slope(line, 2);
    }
    planes[x] = value(lines, 1);
    planes_dy[x] = slope(lines, 1);
    planes_dz[x] = value(lines_dz, 1);
  }
  return {value(planes, 0), {slope(planes, 0), value(planes_dy, 0), value(planes_dz, 0)}};
}

// The adjoint of `deposit`: the derivatives of sum(mesh * deposited) by the mass, which is the
// mesh's `value` at the particle, and for unit mass by the displacement.
template <class Scheme, class Lanes, class T, class V>
MC_KERNEL Interpolated<V> deposit_adjoint(const Mesh<T>& mesh, const Placement<T>& placement,
                                          Batch batch, const Vec3<V>& displacement) {
  const auto location = placement.template locate<Scheme, Lanes>(mesh.slab, batch, displacement);
  const typename Lanes::Reader reader(mesh, location.corner, Scheme::kWidth);
  const auto fill_line = [&](int x, int y, V* line) {
    MC_UNROLL
    for (int z = 0; z < Scheme::kWidth; z += 2) {
      V unused;
      reader.read_pair(x, y, z, line[z], z + 1 < Scheme::kWidth ? line[z + 1] : unused);
    }
  };
  const Interpolated<V> found = interpolate<Scheme, T>(location.fraction, fill_line);
  return {found.value, found.gradient * placement.per_voxel};
}

}  // namespace manticore
