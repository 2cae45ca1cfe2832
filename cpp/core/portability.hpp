// Markers that let one kernel body compile for the host and for a device.
//
// MC_KERNEL marks a function that loop bodies call, and MC_DEVICE a loop body. MC_LAUNCHERS starts
// the private members that hold loop bodies, which nvcc accepts only in public ones. MC_ALIGNED
// lets a device move a struct with one instruction.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define MC_KERNEL __host__ __device__
#define MC_DEVICE __device__
#define MC_LAUNCHERS public:
#define MC_UNROLL _Pragma("unroll")
#define MC_ALIGNED(bytes) alignas(bytes)
#else
#define MC_KERNEL
#define MC_DEVICE
#define MC_LAUNCHERS private:
#define MC_UNROLL _Pragma("GCC unroll 32")
#define MC_ALIGNED(bytes)
#endif

// Inlines everything that a loop body calls, so that stencils stay in registers.
#define MC_FLATTEN __attribute__((flatten))

namespace manticore {

using Index = std::int64_t;

constexpr Index round_up(Index value, Index multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace manticore
