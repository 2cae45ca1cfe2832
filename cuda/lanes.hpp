// The lanes that particle kernels run on: one particle for each thread.
#pragma once

#include <cmath>

#include "core/particles.hpp"

namespace manticore::gpu {

template <class T>
struct OneLane {
  static constexpr int kWidth = 1;
  using Real = T;
  using Value = T;
  using Integer = int;

  MC_KERNEL static T broadcast(T value) { return value; }
  MC_KERNEL static T iota() { return 0; }
  MC_KERNEL static T floor(T x) { return std::floor(x); }
  MC_KERNEL static T log(T x) { return std::log(x); }
  MC_KERNEL static T max(T a, T b) { return a > b ? a : b; }
  MC_KERNEL static T sum(T x) { return x; }
  MC_KERNEL static T root(T x) { return std::sqrt(x); }
  MC_KERNEL static T inverse_root(T x) {
#ifdef __CUDA_ARCH__
    return rsqrt(x);
#else
    return 1 / std::sqrt(x);
#endif
  }
  template <class OfLane>
  MC_KERNEL static T gather(OfLane of_lane) {
    return of_lane(0);
  }
  MC_KERNEL static T at(T value, int) { return value; }
  MC_KERNEL static int index_below(T whole, int n) {
    return whole >= 0 && whole < T(n) ? int(whole) : n - 1;
  }

  MC_KERNEL static T load(const T* from, Batch) { return *from; }
  MC_KERNEL static void store(T* to, Batch, T value) { *to = value; }
  template <class Registers>
  MC_KERNEL static void stream(Registers* to, const Registers& from) {
    *to = from;
  }

  class Reader {
   public:
    MC_KERNEL Reader(const Mesh<T>& mesh, const Vec3<int>& corner, int) : mesh_(mesh) {
      mesh_.data += mesh.offset(corner[0], corner[1], corner[2]);
    }
    MC_KERNEL void read_pair(int x, int y, int z, T& first, T& second) const {
      first = mesh_[{x, y, z}];
      second = mesh_[{x, y, z + 1}];
    }

   private:
    Mesh<T> mesh_;
  };
};

}  // namespace manticore::gpu
