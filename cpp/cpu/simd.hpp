// The lanes that particle kernels run on: one particle per element of a SIMD register.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include <cmath>
#include <cstring>
#include <utility>

#include "core/particles.hpp"
#include "cpu/cache.hpp"

namespace manticore::cpu {

#ifdef __AVX2__
inline constexpr int kRegisterBytes = 32;
#else
inline constexpr int kRegisterBytes = 16;
#endif

template <class Element, int Count>
struct VectorOf {
  typedef Element type __attribute__((vector_size(sizeof(Element) * Count)));
};
template <class Element, int Count>
using Vector = typename VectorOf<Element, Count>::type;

template <class To>
To load_unaligned(const void* from) {
  To value;
  std::memcpy(&value, from, sizeof(To));
  return value;
}

template <class From>
void store_unaligned(void* to, From value) {
  std::memcpy(to, &value, sizeof(From));
}

// The vector whose element i is element(i).
template <class Result, class Function>
Result generate(Function element) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Result{element(I)...};
  }(std::make_integer_sequence<int, sizeof(Result) / sizeof(Result{}[0])>{});
}

// The vector whose element i is element source(i) of a followed by b.
template <class V, class Source>
V shuffle(V a, V b, Source) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Source{}(I)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){Source{}(I)...});
#endif
  }(std::make_integer_sequence<int, sizeof(V) / sizeof(a[0])>{});
}

template <class T>
struct Simd {
  static constexpr int kWidth = kRegisterBytes / sizeof(T);
  using Real = T;
  using Value = Vector<T, kWidth>;
  using Integer = Vector<std::int32_t, kWidth>;

  static Value broadcast(T value) { return value - Value{}; }
  static Value iota() {
    return generate<Value>([](int lane) { return T(lane); });
  }

  template <class OfLane>
  static Value gather(OfLane of_lane) {
    return generate<Value>(of_lane);
  }
  static T at(Value value, int lane) { return value[lane]; }

  static Value max(Value a, Value b) { return a > b ? a : b; }
  static T sum(Value x) {
    if constexpr (kWidth >= 8) x += shuffle(x, x, [](int lane) { return lane ^ kWidth / 2; });
    if constexpr (kWidth >= 4) x += shuffle(x, x, [](int lane) { return lane ^ 2; });
    return x[0] + x[1];
  }
  static Value root(Value x) {
#ifdef __AVX2__
    if constexpr (sizeof(T) == 4) return _mm256_sqrt_ps(x);
#endif
    return generate<Value>([&](int lane) { return std::sqrt(x[lane]); });
  }
  // To a relative 4e-4 in float32.
  static Value inverse_root(Value x) {
#ifdef __AVX2__
    if constexpr (sizeof(T) == 4) return _mm256_rsqrt_ps(x);
#endif
    return T(1) / root(x);
  }

  // Of positive numbers. In float32, infinity gives NaN.
  static Value log(Value x) {
    if constexpr (sizeof(T) == 4) {
      const Integer twos = (Integer(x) - kRootHalfBits) >> 23;
      const Value mantissa = Value(Integer(x) - (twos << 23));
      return log_of_parts<T>(__builtin_convertvector(twos, Value), mantissa) + (x - x);
    } else {
      return generate<Value>([&](int lane) { return std::log(x[lane]); });
    }
  }

  static Value floor(Value x) {
#ifdef __AVX2__
    if constexpr (sizeof(T) == 4) {
      return _mm256_floor_ps(x);
    } else {
      return _mm256_floor_pd(x);
    }
#else
    const Value whole = __builtin_convertvector(__builtin_convertvector(x, Integer), Value);
    return whole > x ? whole - T(1) : whole;
#endif
  }

  // A whole number as an index. NaN, and anything else outside [0, n), gives n - 1.
  static Integer index_below(Value whole, int n) {
    using Unsigned = Vector<std::uint32_t, kWidth>;
    const Unsigned index = Unsigned(__builtin_convertvector(whole, Integer));
    const Unsigned last = Unsigned{} + std::uint32_t(n - 1);
    return Integer(index < last ? index : last);
  }

  static bool any(Integer mask) {
    const auto words = Vector<std::int64_t, kWidth / 2>(mask);
    std::int64_t bits = 0;
    for (int i = 0; i < kWidth / 2; ++i) bits |= words[i];
    return bits != 0;
  }

  // One value for each of a batch's particles, from or to consecutive addresses.
  static Value load(const T* from, Batch batch) {
    if (batch.count == kWidth) return load_unaligned<Value>(from);
    return generate<Value>([&](int lane) { return lane < batch.count ? from[lane] : T(0); });
  }
  static void store(T* to, Batch batch, Value value) {
    if (batch.count == kWidth) return store_unaligned(to, value);
    for (int lane = 0; lane < batch.count; ++lane) to[lane] = value[lane];
  }

  // Writes registers that will not be read soon, past the cache.
  template <class Registers>
  static void stream(Registers* array, Index index, const Registers& from) {
    Registers* to = array + index;
#ifdef __AVX2__
    MC_UNROLL
    for (size_t i = 0; i < sizeof(Registers) / sizeof(Value); ++i) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(to) + i,
                          load_unaligned<__m256i>(reinterpret_cast<const Value*>(&from) + i));
    }
#else
    *to = from;
#endif
  }
  template <class Registers>
  static const Registers& streamed(const Registers* array, Index index) {
    return array[index];
  }
  // The length of such an array is a multiple of this.
  static constexpr int kStreamGroup = 1;

  // Reads a mesh around each lane's stencil corner, two neighbours along z at a time.
  class Reader {
   public:
    Reader(const Mesh<T>& mesh, const Vec3<Integer>& corner, int width) : mesh_(mesh) {
      const Integer in_plane = corner[1] * mesh.row_stride + corner[2];
      MC_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) {
        corners_[lane] = mesh.data + corner[0][lane] * mesh.plane_stride + in_plane[lane];
        prefetch_beside(mesh, corners_[lane], width, lane);
      }
    }

    void read_pair(int x, int y, int z, Value& first, Value& second) const {
      const Index offset = mesh_.offset(x, y, z);
      if constexpr (sizeof(T) == 4) {
        // A pair of floats loads as one double, in the order that needs no shuffle across halves.
        const auto pairs = [&](int start) {
          return Value(generate<Vector<double, kWidth / 2>>([&](int i) {
            return load_unaligned<double>(corners_[start + i / 2 * 4 + i % 2] + offset);
          }));
        };
        const Value low = pairs(0), high = pairs(2);
        first = shuffle(low, high, [](int lane) { return first_of_pair(lane); });
        second = shuffle(low, high, [](int lane) { return first_of_pair(lane) + 1; });
      } else {
        first = generate<Value>([&](int lane) { return corners_[lane][offset]; });
        second = generate<Value>([&](int lane) { return corners_[lane][offset + 1]; });
      }
    }

   private:
    static constexpr int first_of_pair(int lane) {
      return lane % 4 / 2 * kWidth + lane / 4 * 4 + lane % 2 * 2;
    }

    Mesh<T> mesh_;
    const T* corners_[kWidth];
  };
};

}  // namespace manticore::cpu
