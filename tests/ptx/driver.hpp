// The host's side of the machine.
#pragma once

#include <mutex>

#include "machine.hpp"

// A device pointer is the host's with this bit set, so that the host cannot follow it.
inline constexpr Register kDeviceTag = Register(1) << 62;

inline std::recursive_mutex device_mutex;

void* host_address(const void* on_device, std::size_t bytes);
void run_grid(const Kernel& kernel, Triple grid, Triple block, std::size_t shared_bytes,
              void** parameters);

// Python uses these too.
extern "C" {
// Makes host memory the device's, and gives its address there.
void* lend(void* on_host, std::size_t bytes);
void take_back(void* on_host);

// What threads and clears have asked for so far: bytes, and then instructions.
extern struct Traffic {
  std::uint64_t loaded, stored, global_atomics, shared_atomics;
} traffic;
}
