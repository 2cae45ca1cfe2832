// Runs translated kernels, and checks each of their accesses. It ends the process at a fault.
#include "machine.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "driver.hpp"

Triple tid, ntid, ctaid;
unsigned met_lanes;
Register lane_values[32];
Traffic traffic;

namespace {

struct Range {
  Register begin, end;
};
auto& allocations = *new std::map<Register, Range>;  // never freed: Python may outlive it
constexpr int kCachedSites = 256;
Range last_range[kCachedSites];
const char* running = "the host";

const Range& range_of(Register on_host, Register bytes) {
  auto next = allocations.upper_bound(on_host);
  if (next == allocations.begin() || on_host + bytes > (--next)->second.end) fault("out of bounds");
  return next->second;
}

// What has been done to a word of shared memory since the last barrier.
struct Use {
  std::uint64_t interval = 0;
  int thread;  // or -1 for several
  unsigned kinds;
};
std::vector<char> shared;
std::vector<Use> uses;
std::uint64_t interval;

struct Lane {
  enum { kDone, kAtBarrier, kInWarp } state;
  std::coroutine_handle<> handle;
  Triple tid;
  int site;
  unsigned mask;
  Register value;
};
std::vector<Lane> lanes;
Lane* current;

template <class Work>
void run_until_it_waits(Lane& lane, Work work) {
  current = &lane, tid = lane.tid, lane.state = Lane::kDone;
  work();
  if (lane.state == Lane::kDone && lane.handle) lane.handle.destroy();
}

void resume(Lane& lane) {
  run_until_it_waits(lane, [&] { lane.handle.resume(); });
}

// Until each lane has ended, or is at a barrier.
void settle_warp(Lane* warp, int count) {
  for (bool moved = true; moved;) {
    moved = false;
    bool waiting = false;
    for (int first = 0; first < count && !moved; ++first) {
      if (warp[first].state != Lane::kInWarp) continue;
      waiting = true, met_lanes = 0;
      for (int i = 0; i < count; ++i) {
        const Lane& lane = warp[i];
        const bool same = lane.site == warp[first].site && lane.mask == warp[first].mask;
        met_lanes |= unsigned(lane.state == Lane::kInWarp && same) << i;
        lane_values[i] = lane.value;
      }
      moved = !warp[first].mask || warp[first].mask == met_lanes;
      for (int i = 0; i < count && moved; ++i) {
        if (met_lanes >> i & 1) resume(warp[i]);
      }
    }
    if (waiting && !moved) fault("a warp waits for lanes that never come");
  }
}

void run_block(const Kernel& kernel, void** parameters) {
  std::ranges::fill(shared, char(0xff));
  ++interval;
  for (Lane& lane : lanes) {
    run_until_it_waits(lane, [&] { lane.handle = kernel.start(parameters).handle; });
  }
  for (const int count = lanes.size();;) {
    for (int i = 0; i < count; i += 32) settle_warp(&lanes[i], std::min(32, count - i));
    const auto waiting = std::ranges::count(lanes, Lane::kAtBarrier, &Lane::state);
    if (waiting == 0) return;
    if (waiting < count) fault("only some threads reach a barrier");
    ++interval;
    for (Lane& lane : lanes) resume(lane);
  }
}

}  // namespace

void fault(const char* cause) {
  std::fprintf(stderr, "Fault: %s, in %s\n", cause, running);
  std::abort();
}

Register global_address(Register address, int bytes, Access access, int site) {
  if (address & (bytes - 1)) fault("a misaligned access");
  const Register on_host = address ^ kDeviceTag;
  Range& range = last_range[site % kCachedSites];
  if (on_host < range.begin || on_host + bytes > range.end) {
    range = range_of(Register(host_address(reinterpret_cast<void*>(address), bytes)), bytes);
  }
  access == kAtomic ? ++traffic.global_atomics
                    : (access ? traffic.stored : traffic.loaded) += bytes;
  return on_host;
}

Register shared_address(Register address, int bytes, Access access, int) {
  address = std::uint32_t(address);
  if (address & (bytes - 1) || address + bytes > shared.size()) fault("a bad shared address");
  const int thread = int(current - lanes.data());
  for (Register word = address / 4; 4 * word < address + bytes; ++word) {
    Use& use = uses[word];
    if (use.interval != interval) use = {interval, thread, 0};
    use.kinds |= 1 << access, use.thread = use.thread == thread ? thread : -1;
    const bool commute = use.kinds == 1 << kLoad || use.kinds == 1 << kAtomic;
    if (use.thread < 0 && !commute) fault("a race in shared memory");
  }
  traffic.shared_atomics += access == kAtomic;
  return Register(shared.data()) + address;
}

std::suspend_always wait_for_block() {
  current->state = Lane::kAtBarrier;
  return {};
}

std::suspend_always wait_for_lanes(int site, unsigned mask, Register value) {
  *current = {Lane::kInWarp, current->handle, tid, site, mask, value};
  return {};
}

void* host_address(const void* on_device, std::size_t bytes) {
  if (Register(on_device) >> 47 != kDeviceTag >> 47) fault("a host pointer on the device");
  range_of(Register(on_device) ^ kDeviceTag, bytes);
  return reinterpret_cast<void*>(Register(on_device) ^ kDeviceTag);
}

void* lend(void* on_host, std::size_t bytes) {
  const std::lock_guard lock(device_mutex);
  allocations[Register(on_host)] = {Register(on_host), Register(on_host) + bytes};
  return reinterpret_cast<void*>(Register(on_host) | kDeviceTag);
}

void take_back(void* on_host) {
  const std::lock_guard lock(device_mutex);
  allocations.erase(Register(on_host));
  std::ranges::fill(last_range, Range{});
}

void run_grid(const Kernel& kernel, Triple grid, Triple block, std::size_t shared_bytes,
              void** parameters) {
  static std::uint64_t launches;
  running = kernel.name, ntid = block, ++launches;
  shared.resize(shared_bytes), uses.resize(shared_bytes / 4 + 1);
  lanes.resize(block.x * block.y * block.z);
  for (unsigned i = 0; i < lanes.size(); ++i) {
    lanes[i].tid = {i % block.x, i / block.x % block.y, i / block.x / block.y};
  }
  const std::uint64_t blocks = std::uint64_t(grid.x) * grid.y * grid.z;
  for (std::uint64_t i = 0; i < blocks; ++i) {
    const unsigned shuffled = (i * 1000003 + launches) % blocks;
    ctaid = {shuffled % grid.x, shuffled / grid.x % grid.y, shuffled / grid.x / grid.y};
    run_block(kernel, parameters);
  }
  running = "the host";
}
