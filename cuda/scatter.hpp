// Scatter-add that repeats bit for bit, with no atomics on the mesh.
//
// The particles are listed by the tile of the mesh that holds their stencil's corner. A block of
// threads then adds up one tile as integers in shared memory, and writes each of its cells once.
#pragma once

#include <limits>
#include <stdexcept>

#include "core/particles.hpp"
#include "divider.hpp"
#include "fixed_point.hpp"
#include "lanes.hpp"

namespace manticore::gpu {

// The tiles that cover a mesh and its ghosts. Each has eight lists of particles: bit `axis` of a
// list's number says whether its stencils reach into the next tile along that axis.
struct Tiles {
  static constexpr int kX = 16, kY = 16, kZ = 32, kLists = 8;

  Node extent, count;

  explicit Tiles(Slab window)
      : extent{window.planes + kGhosts, window.n + kGhosts, window.n + kGhosts},
        count{(extent.x + kX - 1) / kX, (extent.y + kY - 1) / kY, (extent.z + kZ - 1) / kZ} {}

  Index lists() const { return Index(count.x) * count.y * count.z * kLists; }

  MC_KERNEL unsigned list(Node tile, bool past_x, bool past_y, bool past_z) const {
    return ((tile.x * count.y + tile.y) * count.z + tile.z) * kLists + past_x + 2 * past_y +
           4 * past_z;
  }
  MC_KERNEL unsigned list_of(const Vec3<int>& corner, unsigned width) const {
    const unsigned x = corner[0], y = corner[1], z = corner[2];
    return list({int(x / kX), int(y / kY), int(z / kZ)}, x % kX + width > kX, y % kY + width > kY,
                z % kZ + width > kZ);
  }
};

// The lists, in scratch memory. All that comes before `starts` must be cleared first.
template <class Runtime>
struct ParticleLists {
  struct alignas(8) Ticket {
    unsigned list, place;
  };
  struct Totals {
    FixedPoint<Runtime> fixed;
    unsigned listed;
  };

  Totals* totals;
  unsigned *lengths, *starts;
  Ticket* tickets;
  unsigned* members;

  ParticleLists(void* memory, Tiles tiles, Index particles)
      : totals(static_cast<Totals*>(memory)),
        lengths(reinterpret_cast<unsigned*>(totals + 1)),
        starts(lengths + tiles.lists()),
        tickets(reinterpret_cast<Ticket*>(starts + tiles.lists())),
        members(reinterpret_cast<unsigned*>(tickets + particles)) {}

  static Index cleared_bytes(Tiles tiles) { return sizeof(Totals) + tiles.lists() * 4; }
  static Index bytes(Tiles tiles, Index particles) {
    return cleared_bytes(tiles) + tiles.lists() * 4 + particles * (sizeof(Ticket) + 4);
  }
};

// A tile's 64-bit sums. Shared memory has fast atomics only for 32 bits, so each sum is two words.
// The low one starts halfway through its range, and so few terms carry into the high one.
template <class Runtime>
struct TileSums {
  // Odd strides spread a sheet of particles over the banks.
  static constexpr int kRow = Tiles::kZ + 1, kPlane = Tiles::kY * kRow + 5;
  static constexpr int kCells = round_up(Tiles::kX * kPlane, 4);
  static constexpr unsigned kStart = 1u << 31;

  alignas(16) unsigned low[kCells], high[kCells];

  MC_KERNEL static int cell(int x, int y, int z) { return x * kPlane + y * kRow + z; }

  MC_KERNEL void clear_four(int first) {
    MC_UNROLL
    for (int i = 0; i < 4; ++i) low[first + i] = kStart, high[first + i] = 0;
  }
  MC_DEVICE void add(int cell, long long term) {
    const Word sum = Word(Runtime::atomic_add(low + cell, unsigned(term))) + Word(term);
    if (sum >> 32) Runtime::atomic_add(high + cell, unsigned(sum >> 32));
  }
  MC_KERNEL long long operator[](int cell) const {
    return static_cast<long long>((Word(high[cell]) << 32 | low[cell]) - kStart);
  }
};

// Takes those of a particle's deposits that fall in the tile.
template <class Runtime, class T>
struct TileSink {
  TileSums<Runtime>& sums;
  Node corner;  // from the tile's
  T scale;

  MC_DEVICE void add_pair(int x, int y, int z, T first, T second) const {
    add(corner.x + x, corner.y + y, corner.z + z, first);
    add(corner.x + x, corner.y + y, corner.z + z + 1, second);
  }
  MC_DEVICE void add(int x, int y, int z, T term) const {
    if (term != 0 && unsigned(x) < Tiles::kX && unsigned(y) < Tiles::kY &&
        unsigned(z) < Tiles::kZ) {
      sums.add(sums.cell(x, y, z), Runtime::nearest_integer(term * scale));
    }
  }
};

// It overwrites a window, ghosts included, with the sum of deposit(batch, fraction, sink).
template <class Runtime, class Stencil, class T, class Deposit>
struct Scatter {
  using Lists = ParticleLists<Runtime>;
  static constexpr int kThreads = 512;
  static constexpr int kBlocksAtOnce = sizeof(T) == 8 ? 1 : Stencil::kWidth > 2 ? 2 : 3;
  // Along each axis, a tile takes from both its own kinds of list and one of its neighbour's.
  static constexpr int kSources = 27;

  struct Shared {
    TileSums<Runtime> sums;
    unsigned start[kSources], length[kSources], before[32];
  };

  Mesh<T> mesh;
  Placement<T> placement;
  const Vec3<T>* displacement;
  Deposit deposit;
  Tiles tiles;
  Lists lists;
  Divider per_side{placement.lattice.slab.n};

  void run() const {
    const Lattice lattice = placement.lattice;
    if (std::max(lattice.batches(), tiles.lists()) > std::numeric_limits<int>::max()) {
      throw std::invalid_argument("one GPU cannot take more than 2^31 particles");
    }
    Runtime::clear(lists.totals, Lists::cleared_bytes(tiles));
    Runtime::launch(lattice.batches(), Count{*this});
    Runtime::launch(tiles.lists() / Tiles::kLists, Allot{lists, lattice.batches()});
    Runtime::launch(lattice.batches(), Fill{lists});
    Runtime::launch_blocks(*this);
  }

  MC_KERNEL Batch batch_of(unsigned particle) const {
    const auto [row, z] = per_side(particle);
    const auto [x, y] = per_side(unsigned(row));
    return {particle, {int(x), y, z}, 1};
  }
  MC_KERNEL Location<OneLane<T>> locate(Batch batch) const {
    return placement.template locate<Stencil, OneLane<T>>(mesh.slab, batch,
                                                          displacement[batch.index]);
  }

  // Gives each particle a place in its list, and finds the largest term.
  struct Count {
    Scatter scatter;

    MC_DEVICE void operator()(Index particle) const {
      const Batch batch = scatter.batch_of(unsigned(particle));
      const auto [corner, fraction] = scatter.locate(batch);
      const unsigned list = scatter.tiles.list_of(corner, Stencil::kWidth);
      LargestTerm<T> largest;
      scatter.deposit(batch, fraction, largest);
      scatter.lists.tickets[particle] = {list, Runtime::take_ticket(scatter.lists.lengths, list)};
      scatter.lists.totals->fixed.include(largest.magnitude());
    }
  };

  // Finds room for a tile's lists, in any order. The first thread also sets the scale.
  struct Allot {
    Lists lists;
    Index particles;

    MC_DEVICE void operator()(Index tile) const {
      if (tile == 0) lists.totals->fixed.template set_scale<T>(particles);
      const unsigned* lengths = lists.lengths + tile * Tiles::kLists;
      unsigned total = 0;
      for (int i = 0; i < Tiles::kLists; ++i) total += lengths[i];
      unsigned start = Runtime::atomic_add(&lists.totals->listed, total);
      for (int i = 0; i < Tiles::kLists; start += lengths[i++]) {
        lists.starts[tile * Tiles::kLists + i] = start;
      }
    }
  };

  struct Fill {
    Lists lists;

    MC_DEVICE void operator()(Index particle) const {
      const auto ticket = lists.tickets[particle];
      lists.members[lists.starts[ticket.list] + ticket.place] = unsigned(particle);
    }
  };

  Node blocks() const { return tiles.count; }

  template <class Block>
  MC_DEVICE void operator()(const Block& block, Shared& shared) const {
    const Node tile = block.place;
    const Node first{tile.x * Tiles::kX, tile.y * Tiles::kY, tile.z * Tiles::kZ};
    const T scale = T(lists.totals->fixed.scale), unit = T(lists.totals->fixed.unit);

    block.for_each(kSources, [&](int source) {
      const Node kind{source / 9, source / 3 % 3, source % 3};
      const Node owner{tile.x - kind.x / 2, tile.y - kind.y / 2, tile.z - kind.z / 2};
      const bool exists = owner.x >= 0 && owner.y >= 0 && owner.z >= 0;
      const unsigned list = exists ? tiles.list(owner, kind.x, kind.y, kind.z) : 0;
      shared.start[source] = lists.starts[list];
      shared.length[source] = exists ? lists.lengths[list] : 0;
    });
    block.for_each(shared.sums.kCells / 4, [&](int i) {
      shared.sums.clear_four(4 * i);
      if (i >= 32) return;
      unsigned before = 0;
      MC_UNROLL
      for (int source = 0; source < kSources; ++source) {
        before += source < i ? shared.length[source] : 0;
      }
      shared.before[i] = before;
    });

    block.for_each(shared.before[kSources], [&](unsigned item) {
      int source = 0;
      MC_UNROLL
      for (int step = 16; step; step /= 2)
        source += shared.before[source + step] <= item ? step : 0;
      const Batch batch =
          batch_of(lists.members[shared.start[source] + item - shared.before[source]]);
      const auto [corner, fraction] = locate(batch);
      const TileSink<Runtime, T> sink{
          shared.sums, {corner[0] - first.x, corner[1] - first.y, corner[2] - first.z}, scale};
      deposit(batch, fraction, sink);
    });

    block.for_each(Tiles::kY * Tiles::kZ, [&](unsigned item) {
      const int y = item / Tiles::kZ, z = item % Tiles::kZ;
      if (first.y + y >= tiles.extent.y || first.z + z >= tiles.extent.z) return;
      T* column = &mesh[{first.x, first.y + y, first.z + z}];
      MC_UNROLL
      for (int x = 0; x < Tiles::kX; ++x) {
        if (first.x + x < tiles.extent.x) {
          column[x * mesh.plane_stride] = T(shared.sums[shared.sums.cell(x, y, z)]) * unit;
        }
      }
    });
  }
};

}  // namespace manticore::gpu
