// The lanes that particle kernels run on: one particle for each thread.
#pragma once

#include <cmath>
#include <type_traits>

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

  // Arrays that only these two touch. A warp's entries are interleaved, so that each of its loads
  // and stores is contiguous.
  static constexpr int kStreamGroup = 32;
  MC_KERNEL static void stream(Jacobian<T>* array, Index index, const Jacobian<T>& from) {
    MC_UNROLL
    for (int i = 0; i < 9; ++i) entry(array, index, i) = from.row[i / 3][i % 3];
  }
  MC_KERNEL static Jacobian<T> streamed(const Jacobian<T>* array, Index index) {
    Jacobian<T> result;
    MC_UNROLL
    for (int i = 0; i < 9; ++i) result.row[i / 3][i % 3] = entry(array, index, i);
    return result;
  }

  class Reader {
   public:
    MC_KERNEL Reader(const Mesh<T>& mesh, const Vec3<int>& corner, int) : mesh_(mesh) {
      mesh_.data += mesh.offset(corner[0], corner[1], corner[2]);
    }
    MC_KERNEL void read_pair(int x, int y, int z, T& first, T& second) const {
      first = unchanging(mesh_[{x, y, z}]);
      second = unchanging(mesh_[{x, y, z + 1}]);
    }

   private:
    // No kernel writes to the mesh that it reads, so these loads may pass its stores.
    MC_KERNEL static T unchanging(const T& value) {
#ifdef __CUDA_ARCH__
      return __ldg(&value);
#else
      return value;
#endif
    }

    Mesh<T> mesh_;
  };

 private:
  template <class Entry>
  MC_KERNEL static auto& entry(Entry* array, Index index, int component) {
    using Number = std::conditional_t<std::is_const_v<Entry>, const T, T>;
    const Index place = index & (kStreamGroup - 1);
    return reinterpret_cast<Number*>(array + (index - place))[component * kStreamGroup + place];
  }
};

}  // namespace manticore::gpu
