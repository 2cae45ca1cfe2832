// The GPU back end: memory, loops, float64 sums, scatter-add and FFTs. It holds no physics.
//
// It reaches the device only through `Runtime`, so that the tests can run it on a CPU as well. A
// slab is the whole box.
#pragma once

#include <map>

#include "buffer.hpp"
#include "fixed_point.hpp"
#include "lanes.hpp"

namespace manticore::gpu {

// Adds a particle's deposits around its stencil's corner.
template <class Runtime>
struct MeshSink {
  Mesh<Word> from_corner;
  double scale;

  MC_DEVICE void add_pair(int x, int y, int z, double first, double second) const {
    FixedPoint<Runtime>::add(&from_corner[{x, y, z}], first, scale);
    FixedPoint<Runtime>::add(&from_corner[{x, y, z + 1}], second, scale);
  }
};

template <class Runtime, class T>
class Backend {
 public:
  using Real = T;
  using Lanes = OneLane<T>;
  template <class Element>
  using Buffer = gpu::Buffer<Runtime, Element>;

  // Memory that holds a mesh or its spectrum, and transforms between the two without normalising.
  class Field {
   public:
    Field(Backend& backend, int n) : backend_(backend), n_(n), memory_(mesh_size(n)) {}

    Mesh<T> mesh() const { return lay_out(memory_.data(), n_); }
    Spectrum<T, 2> spectrum() const {
      const Mesh<T> real = mesh();
      return {reinterpret_cast<Complex<T>*>(real.data), n_, real.plane_stride / 2,
              real.row_stride / 2};
    }
    Index bytes() const { return memory_.bytes(); }

    void to_fourier() { backend_.transform(mesh(), true); }
    void to_real() { backend_.transform(mesh(), false); }
    template <class Kernel>
    void convolve(const Kernel& kernel) {
      to_fourier();
      const auto modes = spectrum();
      backend_.for_each_mode(
          n_, [=] MC_DEVICE(Mode mode) { modes[mode] = modes[mode] * kernel(mode); });
      to_real();
    }

   private:
    Backend& backend_;
    int n_;
    Buffer<T> memory_;
  };

  Slab slab(int n) const { return {n, 0, n}; }
  Lattice lattice(int n) const { return {slab(n), 1}; }
  // What scatters and FFTs need besides their fields, if the largest mesh has n^3 cells.
  static Index scratch_bytes(int n) { return mesh_size(n) * Index(sizeof(Word)); }

  template <class Body>
  void for_each(Index count, const Body& body) const {
    Runtime::launch(count, body);
  }

  template <class Body>
  void for_each_node(Slab slab, const Body& body) const {
    Runtime::launch(Node{slab.planes, slab.n, slab.n}, body);
  }

  template <class Body>
  void for_each_mode(int n, const Body& body) const {
    // Flat, because rows of n/2 + 1 would leave a nearly empty block at the end of each.
    for_each(mode_count(n), [=] MC_DEVICE(Index i) { body(mode_at(i, n)); });
  }

  template <class Body>
  void for_each_batch(Lattice lattice, const Body& body) const {
    for_each_node(lattice.slab,
                  [=] MC_DEVICE(Node site) { body(lattice.batch(site.x, site.y, site.z)); });
  }

  // Within a loop body: adds one to a counter, and returns what it held.
  MC_DEVICE static Index take_ticket(Index* counter) {
    return Index(Runtime::atomic_add(reinterpret_cast<Word*>(counter), 1));
  }

  // Float64 sums, returned to the host: body(item, add) calls add(slot, value), once a slot at
  // most.
  template <class Body>
  void tally(Index count, std::span<double> sums, const Body& body) {
    Fixed* fixed = begin_sums();
    for_each(count, [=] MC_DEVICE(Index i) {
      LargestTerm<Runtime> largest;
      body(i, [&](Index, double term) { largest.include(term); });
      fixed->include(largest.bits);
    });
    set_scale(count);

    // Copies of the table keep threads from queueing for the same few slots.
    const Index slots = sums.size(), copies = std::clamp<Index>((1 << 20) / slots, 1, 64);
    Word* words = cleared_scratch((copies + 1) * slots);
    for_each(count, [=] MC_DEVICE(Index i) {
      Word* own = words + i % copies * slots;
      const double scale = fixed->scale;
      body(i, [&](Index slot, double term) { Fixed::add(own + slot, term, scale); });
    });
    double* totals = reinterpret_cast<double*>(words + copies * slots);
    for_each(slots, [=] MC_DEVICE(Index slot) {
      Word sum = 0;
      for (Index copy = 0; copy < copies; ++copy) sum += words[copy * slots + slot];
      totals[slot] = fixed->value(sum);
    });
    Runtime::download(sums.data(), totals, sums.size_bytes());
  }

  template <class Body>
  void tally_modes(int n, std::span<double> sums, const Body& body) {
    tally(mode_count(n), sums,
          [=] MC_DEVICE(Index i, const auto& add) { body(mode_at(i, n), add); });
  }

  // Overwrites the mesh with the sum of deposit(batch, fraction, sink) over all particles.
  template <class Stencil, class Deposit>
  void scatter(const Mesh<T>& mesh, const Placement<T>& placement, const Vec3<T>* displacement,
               const Deposit& deposit) {
    Fixed* fixed = begin_sums();
    for_each_batch(placement.lattice, [=] MC_DEVICE(Batch batch) {
      const auto location =
          placement.template locate<Stencil, Lanes>(batch, displacement[batch.index]);
      LargestTerm<Runtime> largest;
      deposit(batch, location.fraction, largest);
      fixed->include(largest.bits);
    });
    // On a mesh narrower than the stencil, one particle adds to a cell several times.
    const int n = mesh.slab.n;
    set_scale(placement.lattice.batches() * (n < Stencil::kWidth ? 2 * Stencil::kPairs : 1));

    const Mesh<Word> sums = lay_out(cleared_scratch(mesh_size(n)), n);
    for_each_batch(placement.lattice, [=] MC_DEVICE(Batch batch) {
      const auto location =
          placement.template locate<Stencil, Lanes>(batch, displacement[batch.index]);
      MeshSink<Runtime> sink{sums, fixed->scale};
      sink.from_corner.data +=
          sums.offset(location.corner[0], location.corner[1], location.corner[2]);
      deposit(batch, location.fraction, sink);
    });
    for_each_node(mesh.slab, [=] MC_DEVICE(Node node) {
      Word sum = 0;
      for (int x = node.x; x < n + kGhosts; x += n) {
        for (int y = node.y; y < n + kGhosts; y += n) {
          for (int z = node.z; z < n + kGhosts; z += n) sum += sums[{x, y, z}];
        }
      }
      mesh[node] = T(fixed->value(sum));
    });
  }

  // Makes a mesh ready for stencils to read.
  void fill_ghosts(const Mesh<T>& mesh) const {
    const int n = mesh.slab.n, all = n + kGhosts;
    copy_images(mesh, {0, 0, n}, {n, n, kGhosts});
    copy_images(mesh, {0, n, 0}, {n, kGhosts, all});
    copy_images(mesh, {n, 0, 0}, {kGhosts, all, all});
  }

  MC_LAUNCHERS

  using Fixed = FixedPoint<Runtime>;

  void copy_images(Mesh<T> mesh, Node start, Node extent) const {
    const int n = mesh.slab.n;
    Runtime::launch(extent, [=] MC_DEVICE(Node step) {
      const Node ghost{start.x + step.x, start.y + step.y, start.z + step.z};
      mesh[ghost] = mesh[{ghost.x % n, ghost.y % n, ghost.z % n}];
    });
  }

  void set_scale(Index terms) {
    Fixed* fixed = fixed_.data();
    for_each(1, [=] MC_DEVICE(Index) { fixed->set_scale(terms); });
  }

  MC_KERNEL static Mode mode_at(Index i, int n) {
    const int half = n / 2 + 1, row = int(i / half);
    return {row / n, row % n, int(i - Index(row) * half)};
  }

 private:
  using Plan = typename Runtime::template FftPlan<T>;

  template <class Element>
  static Mesh<Element> lay_out(Element* data, int n) {
    const int row_stride = int(round_up(n + kGhosts, 8));
    return {data, {n, 0, n}, Index(n + kGhosts) * row_stride, row_stride};
  }
  static Index mesh_size(int n) { return (n + kGhosts) * lay_out<T>(nullptr, n).plane_stride; }
  static Index mode_count(int n) { return Index(n) * n * (n / 2 + 1); }

  // An FFT never overlaps a sum, so the two share their scratch memory.
  void transform(const Mesh<T>& mesh, bool forward) {
    const int n = mesh.slab.n;
    const Plan& plan =
        plans_.try_emplace({n, forward}, n, n + kGhosts, mesh.row_stride, forward).first->second;
    plan.execute(mesh.data, scratch_.reserve(plan.work_bytes() / Index(sizeof(Word)) + 1));
  }

  Word* cleared_scratch(Index words) {
    Word* memory = scratch_.reserve(words);
    Runtime::clear(memory, words * Index(sizeof(Word)));
    return memory;
  }

  Fixed* begin_sums() {
    Runtime::clear(fixed_.data(), fixed_.bytes());
    return fixed_.data();
  }

  std::map<std::pair<int, bool>, Plan> plans_;
  Buffer<Word> scratch_{0};
  Buffer<Fixed> fixed_{1};
};

}  // namespace manticore::gpu
