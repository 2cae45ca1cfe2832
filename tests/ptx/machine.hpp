// What translated kernels run on. Every register is 64 bits wide, and every thread is a coroutine.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <coroutine>
#include <cstdint>
#include <cstring>
#include <limits>

#define INLINE static inline __attribute__((always_inline))

using Register = std::uint64_t;

// A kernel with no barrier or warp instruction just runs, and gives a null handle.
struct Thread {
  struct promise_type {
    Thread get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

struct Kernel {
  const char* name;
  Thread (*start)(void** parameters);
  unsigned most_threads;
};
extern Kernel kernels[];  // ends with a null name

struct Triple {
  unsigned x, y, z;
};
extern Triple tid, ntid, ctaid;

[[noreturn]] void fault(const char* cause);

// These check an access, and give its address on the host. `site` numbers the instruction.
enum Access { kLoad, kStore, kAtomic };
Register global_address(Register address, int bytes, Access access, int site);
Register shared_address(Register address, int bytes, Access access, int site);

// A thread waits for the whole block, or with a value for the lanes of `mask` at the same site.
// With no mask, it takes whichever lanes are there.
std::suspend_always wait_for_block();
std::suspend_always wait_for_lanes(int site, unsigned mask, Register value);
// The lanes that have just met, and their values.
extern unsigned met_lanes;
extern Register lane_values[32];

INLINE unsigned lanes_with(Register value) {
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(lane_values[lane] == value) << lane;
  return lanes & met_lanes;
}
INLINE Register value_of_lane(unsigned lane) {
  if (!(met_lanes >> lane % 32 & 1)) fault("a shuffle from an absent lane");
  return lane_values[lane % 32];
}

template <class T>
INLINE T as(Register bits) {
  if constexpr (std::is_same_v<T, float>) return __builtin_bit_cast(float, std::uint32_t(bits));
  if constexpr (std::is_same_v<T, double>) return __builtin_bit_cast(double, bits);
  return T(bits);
}
template <class T>
INLINE Register bits_of(T value) {
  if constexpr (std::is_same_v<T, float>) return __builtin_bit_cast(std::uint32_t, value);
  if constexpr (std::is_same_v<T, double>) return __builtin_bit_cast(Register, value);
  return Register(value);
}

template <class T, class Real>
static T saturate(Real x) {
  using Limits = std::numeric_limits<T>;
  if (x != x)
    return sizeof(T) == 8 || sizeof(Real) == 8 ? T(Register(1) << (8 * sizeof(T) - 1)) : 0;
  return x >= Real(Limits::max()) ? Limits::max() : x <= Real(Limits::min()) ? Limits::min() : T(x);
}
template <class T>
INLINE T shl(T x, unsigned places) {
  return places >= 8 * sizeof(T) ? 0 : T(Register(x) << places);
}
template <class T>
INLINE T shr(T x, unsigned places) {
  return places >= 8 * sizeof(T) ? (x < 0 ? T(-1) : 0) : x >> places;
}
template <class T>
INLINE T bfi(T field, T into, unsigned first, unsigned length) {
  const Register mask = (shl(Register(1), length) - 1) << first;
  return (into & ~mask) | (Register(field) << first & mask);
}
template <class T>
INLINE T bfe(T from, unsigned first, unsigned length) {
  return T(Register(from) << (8 * sizeof(T) - first - length)) >> (8 * sizeof(T) - length);
}
INLINE unsigned brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}
