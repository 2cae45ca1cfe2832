// What `cuda/runtime.cuh` gives the GPU back end, on a CPU: loops stand in for launches, and FFTW
// for cuFFT.
#pragma once

#include <cstdlib>

#include "../../cuda/fixed_point.hpp"
#include "../../cuda/launch_counts.hpp"
#include "core/mesh.hpp"
#include "fftw_plan.hpp"

namespace manticore::tests {

struct EmulatedRuntime {
  static constexpr const char* kArrayInterface = "__array_interface__";

  static void* allocate(Index bytes) { return std::aligned_alloc(256, round_up(bytes, 256)); }
  static void release(void* memory) { std::free(memory); }
  static void clear(void* memory, Index bytes) { std::memset(memory, 0, bytes); }
  static void synchronise() {}
  static void upload(void* to, const void* from, Index bytes) { std::memcpy(to, from, bytes); }
  static void download(void* to, const void* from, Index bytes) { std::memcpy(to, from, bytes); }
  template <class Integer>
  static Integer atomic_add(Integer* to, Integer value) {
    return (*to += value) - value;
  }
  static unsigned take_ticket(unsigned* counters, unsigned counter) { return counters[counter]++; }
  static int nearest_integer(float x) { return int(std::lrint(x)); }
  static long long nearest_integer(double x) { return std::llrint(x); }
  static void atomic_max(gpu::Word* to, gpu::Word value) { *to = std::max(*to, value); }

  using Counts = gpu::LaunchCounts<EmulatedRuntime>;

  // Every other loop runs backwards, so a kernel that depends on its threads' order gives itself
  // away.
  template <class Body>
  static void loop(Index count, const Body& body) {
    static thread_local bool last_was_backwards = false;
    const bool backwards = last_was_backwards = !last_was_backwards;
    for (Index i = 0; i < count; ++i) body(backwards ? count - 1 - i : i);
  }
  template <class Body>
  static void loop(Node extent, const Body& body) {
    loop(Index(extent.x) * extent.y * extent.z, [&](Index i) {
      body(Node{int(i / extent.z / extent.y), int(i / extent.z % extent.y), int(i % extent.z)});
    });
  }
  template <class Extent, class Body>
  static void launch(Extent extent, const Body& body) {
    Counts::add<Body>();
    loop(extent, body);
  }

  struct Block {
    Node place;

    template <class Body>
    void for_each(unsigned count, const Body& body) const {
      loop(count, [&](Index item) { body(unsigned(item)); });
    }
  };

  // A block finds its shared memory dirty.
  template <class Work>
  static void launch_blocks(const Work& work) {
    Counts::add<Work>();
    loop(work.blocks(), [&](Node place) {
      typename Work::Shared shared;
      std::memset(&shared, 0xff, sizeof shared);
      work(Block{place}, shared);
    });
  }

  template <class T>
  using FftPlan = FftwPlan<T>;
};

}  // namespace manticore::tests
