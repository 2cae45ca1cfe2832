// Everything that passes between the processes that share a box.
#pragma once

#include <span>

#include "core/mesh.hpp"

namespace manticore {

struct Message {
  int peer;
  void* data;
  Index bytes;
};

// This base is one process, whose slab is the whole box. Every process makes the same calls.
class Communicator {
 public:
  explicit Communicator(int rank = 0, int size = 1, bool reads_devices = false)
      : rank(rank), size(size), reads_devices(reads_devices) {}
  virtual ~Communicator() = default;

  // Sums over processes, in place, with the same result on each.
  virtual void sum(std::span<double>) const {}
  // Messages between two processes pair up in order.
  virtual void exchange(std::span<const Message> /*sends*/,
                        std::span<const Message> /*receives*/) const {}

  Slab slab(int n) const { return slab(n, rank); }
  Slab slab(int n, int of_rank) const {
    const auto first = [&](int i) { return int(Index(n) * i / size); };
    return {n, first(of_rank), first(of_rank + 1) - first(of_rank)};
  }
  int owner(int n, int plane) const { return int((Index(plane + 1) * size - 1) / n); }
  int most_planes(int n) const { return (n + size - 1) / size; }

  const int rank, size;
  const bool reads_devices;  // whether messages may lie in a GPU's memory
};

inline const Communicator kSingleProcess;

}  // namespace manticore
