// The CPU back end: memory, loops, float64 sums, scatter-add and FFTs. It holds no physics.
#pragma once

#include <map>
#include <vector>

#include "cpu/fft.hpp"
#include "cpu/scatter.hpp"

namespace manticore::cpu {

template <class T>
class Backend {
 public:
  using Real = T;
  using Lanes = Simd<T>;
  template <class Element>
  using Buffer = cpu::Buffer<Element>;

  // Memory that holds a mesh or its spectrum, and transforms between the two without normalising.
  class Field {
   public:
    Field(Backend& backend, int n) : fft_(backend.fft(n)), memory_(fft_.mesh_size()) {}

    Mesh<T> mesh() const { return fft_.mesh(memory_.data()); }
    Spectrum<T, 1> spectrum() const { return fft_.spectrum(memory_.data()); }
    Index bytes() const { return memory_.bytes(); }

    void to_fourier() { fft_.forward(memory_.data()); }
    void to_real() { fft_.inverse(memory_.data()); }
    template <class Kernel>
    void convolve(const Kernel& kernel) {
      fft_.convolve(memory_.data(), kernel);
    }

   private:
    Fft<T>& fft_;
    Buffer<T> memory_;
  };

  explicit Backend(const Communicator<T>& communicator) : communicator_(communicator) {}

  Slab slab(int n) const { return communicator_.slab(n); }
  Lattice lattice(int n) const { return {slab(n), Lanes::kWidth}; }
  static Index scratch_bytes(int) { return 0; }

  template <class Body>
  void for_each(Index count, const Body& body) const {
    parallel_for((count + kChunk - 1) / kChunk, [=](Index chunk) {
      for (Index i = chunk * kChunk; i < std::min(count, (chunk + 1) * kChunk); ++i) body(i);
    });
  }

  template <class Body>
  void for_each_node(Slab slab, const Body& body) const {
    parallel_for(slab.planes, [=](Index x) {
      for (int y = 0; y < slab.n; ++y) {
#pragma GCC ivdep
        for (int z = 0; z < slab.n; ++z) body(Node{int(x), y, z});
      }
    });
  }

  template <class Body>
  void for_each_mode(int n, const Body& body) const {
    parallel_for(n, [=](Index x) {
      for (int y = 0; y <= n / 2; ++y) {
#pragma GCC ivdep
        for (int z = 0; z < n; ++z) body(Mode{int(x), y, z});
      }
    });
  }

  template <class Body>
  void for_each_batch(Lattice lattice, const Body& body) const {
    parallel_for(lattice.slab.planes, [=](Index x) {
      for (int y = 0; y < lattice.slab.n; ++y) {
        for (int i = 0; i < lattice.batches_per_row(); ++i) body(lattice.batch(x, y, i));
      }
    });
  }

  // Within a loop body: adds one to a counter, and returns what it held.
  static Index take_ticket(Index* counter) {
    return std::atomic_ref(*counter).fetch_add(1, std::memory_order_relaxed);
  }

  // Float64 sums: body(item, add) calls add(slot, value).
  template <class Body>
  void tally(Index count, std::span<double> sums, const Body& body) {
    tally_tasks((count + kChunk - 1) / kChunk, sums, [=](Index chunk, const auto& add) {
      for (Index i = chunk * kChunk; i < std::min(count, (chunk + 1) * kChunk); ++i) body(i, add);
    });
  }

  template <class Body>
  void tally_modes(int n, std::span<double> sums, const Body& body) {
    tally_tasks(n, sums, [=](Index x, const auto& add) {
      for (int y = 0; y <= n / 2; ++y) {
        for (int z = 0; z < n; ++z) body(Mode{int(x), y, z}, add);
      }
    });
  }

  // Overwrites the mesh with the sum of deposit(batch, fraction, sink) over all particles.
  template <class Stencil, class Deposit>
  void scatter(const Mesh<T>& mesh, const Placement<T>& placement,
               const Vec3<typename Lanes::Value>* displacement, const Deposit& deposit) {
    const Slab rows = placement.lattice.slab;
    row_bounds_.resize(Index(rows.planes) * rows.n);
    cpu::scatter<Stencil>(mesh, placement, displacement, row_bounds_.data(), deposit);
    fold_ghosts(mesh);
  }

  // Makes a mesh ready for stencils to read.
  void fill_ghosts(const Mesh<T>& mesh) const {
    const int n = mesh.slab.n;
    parallel_for(mesh.slab.planes, [=](Index x) {
      for (int y = 0; y < n; ++y) {
        T* row = &mesh[{int(x), y, 0}];
        for (int ghost = 0; ghost < kGhosts; ++ghost) row[n + ghost] = row[ghost];
      }
      for (int ghost = 0; ghost < kGhosts; ++ghost) {
        std::copy_n(&mesh[{int(x), ghost, 0}], n + kGhosts, &mesh[{int(x), n + ghost, 0}]);
      }
    });
    communicator_.copy_ghost_planes(mesh);
  }

 private:
  static constexpr Index kChunk = 2048;

  Fft<T>& fft(int n) { return ffts_.try_emplace(n, n, communicator_).first->second; }

  // The partition depends on the work alone, so sums do not depend on the number of threads.
  template <class Task>
  void tally_tasks(Index tasks, std::span<double> sums, const Task& task) {
    const Index parts = std::clamp<Index>(tasks / 32, 4, 64), slots = sums.size();
    partial_sums_.resize(std::max<Index>(partial_sums_.size(), parts * slots));
    double* partial = partial_sums_.data();
    parallel_for(parts, [=](Index part) {
      double* own = partial + part * slots;
      std::fill_n(own, slots, 0.0);
      for (Index i = part; i < tasks; i += parts) {
        task(i, [own](Index slot, double value) { own[slot] += value; });
      }
    });
    std::copy_n(partial, slots, sums.data());
    for (Index part = 1; part < parts; ++part) {
      for (Index slot = 0; slot < slots; ++slot) sums[slot] += partial[part * slots + slot];
    }
    communicator_.sum(sums);
  }

  void fold_ghosts(const Mesh<T>& mesh) const {
    const int n = mesh.slab.n;
    communicator_.add_ghost_planes(mesh);
    parallel_for(mesh.slab.planes, [=](Index x) {
      for (int ghost = kGhosts - 1; ghost >= 0; --ghost) {
        for (int z = 0; z < n + kGhosts; ++z) {
          mesh[{int(x), ghost, z}] += mesh[{int(x), n + ghost, z}];
        }
      }
      for (int y = 0; y < n; ++y) {
        T* row = &mesh[{int(x), y, 0}];
        for (int ghost = kGhosts - 1; ghost >= 0; --ghost) row[ghost] += row[n + ghost];
      }
    });
  }

  const Communicator<T>& communicator_;
  std::map<int, Fft<T>> ffts_;
  std::vector<PlaneRange> row_bounds_;
  std::vector<double> partial_sums_;
};

}  // namespace manticore::cpu
