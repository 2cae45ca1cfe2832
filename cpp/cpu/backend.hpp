// The CPU back end: memory, loops, float64 sums, scatter-add and FFTs. It holds no physics.
#pragma once

#include <functional>
#include <map>
#include <numeric>
#include <vector>

#include "core/slab_memory.hpp"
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
  class Field : public SlabMemory<T, Buffer<T>> {
   public:
    Field(Backend& backend, int n) : Field(backend.ranks_, backend.fft(n), n) {}

    Spectrum<T, 1> spectrum() const { return fft_.spectrum(this->mesh().data); }

    void to_fourier() { fft_.forward(this->mesh().data); }
    void to_real() { fft_.inverse(this->mesh().data); }
    template <class Kernel>
    void convolve(const Kernel& kernel) {
      fft_.convolve(this->mesh().data, kernel);
    }

   private:
    Field(const Communicator& ranks, Fft<Backend, T>& fft, int n)
        : SlabMemory<T, Buffer<T>>(ranks, n, fft.plane_stride(), fft.row_stride()), fft_(fft) {}

    Fft<Backend, T>& fft_;
  };

  // Transforms of one spectrum times each of several factors. Neighbours in the list that have
  // the same factor along x share that pass.
  class SeparableTransforms {
   public:
    SeparableTransforms(Backend& backend, int n) : fft_(backend.fft(n)), planes_(backend, n) {}

    Index bytes() const { return planes_.bytes(); }

    // Makes target(i) the real field of the spectrum times factor i, and then calls use(i).
    template <class Target, class Use>
    void to_real(const Field& spectrum, std::span<const Separable<T>> factors, Target target,
                 Use use) {
      T* planes = planes_.mesh().data;
      for (size_t i = 0; i < factors.size(); ++i) {
        if (i == 0 || factors[i].x != factors[i - 1].x) {
          fft_.inverse_along_x(spectrum.mesh().data, planes, factors[i].x);
        }
        fft_.inverse_in_planes(planes, target(i).mesh().data, factors[i]);
        use(i);
      }
    }

    // The adjoint: the sum over the real fields source(i), which it may overwrite.
    template <class Source>
    void to_fourier(Field& spectrum, std::span<const Separable<T>> factors, Source source) {
      T* planes = planes_.mesh().data;
      for (size_t i = 0, first = 0; i < factors.size(); ++i) {
        fft_.forward_in_planes(source(i).mesh().data, planes, factors[i], i > first);
        if (i + 1 < factors.size() && factors[i + 1].x == factors[i].x) continue;
        fft_.forward_along_x(planes, spectrum.mesh().data, factors[i].x, first > 0);
        first = i + 1;
      }
    }

   private:
    Fft<Backend, T>& fft_;
    Field planes_;
  };

  explicit Backend(const Communicator& ranks = kSingleProcess) : ranks_(ranks) {}

  const Communicator& ranks() const { return ranks_; }
  Slab slab(int n) const { return ranks_.slab(n); }
  Lattice lattice(int n) const { return {slab(n), Lanes::kWidth}; }
  static Index scratch_bytes(int, Lattice) { return 0; }

  template <class Body>
  void for_each(Index count, const Body& body) const {
    parallel_for((count + kChunk - 1) / kChunk, [=](Index chunk) {
      for (Index i = chunk * kChunk; i < std::min(count, (chunk + 1) * kChunk); ++i) body(i);
    });
  }

  template <class Body>
  void for_each_in(Node extent, const Body& body) const {
    parallel_for(extent.x, [=](Index x) {
      for (int y = 0; y < extent.y; ++y) {
#pragma GCC ivdep
        for (int z = 0; z < extent.z; ++z) body(Node{int(x), y, z});
      }
    });
  }

  template <class Body>
  void for_each_node(Slab slab, const Body& body) const {
    for_each_in({slab.planes, slab.n, slab.n}, body);
  }

  template <class Body>
  void for_each_mode(int n, const Body& body) const {
    const HalfModes rows(ranks_, n);
    for_each_in({n, rows.count, n}, [=](Node i) { body(Mode{i.x, rows[i.y], i.z}); });
  }

  template <class Body>
  void for_each_batch(Lattice lattice, const Body& body) const {
    const RowBlocks blocks{lattice.slab};
    parallel_for(blocks.count(), [=](Index block) {
      blocks.for_each_row(block, [&](int x, int y) {
        for (int i = 0; i < lattice.batches_per_row(); ++i) body(lattice.batch(x, y, i));
      });
    });
  }

  // Within a loop body: adds one to a counter, and returns what it held.
  static Index take_ticket(Index* counter) {
    return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);  // libc++ 18 has no atomic_ref
  }

  // Float64 sums over all processes: body(item, add) calls add(slot, value).
  template <class Body>
  void tally(Index count, std::span<double> sums, const Body& body) {
    tally_tasks((count + kChunk - 1) / kChunk, sums, [=](Index chunk, const auto& add) {
      for (Index i = chunk * kChunk; i < std::min(count, (chunk + 1) * kChunk); ++i) body(i, add);
    });
  }

  template <class Body>
  void tally_modes(int n, std::span<double> sums, const Body& body) {
    const HalfModes rows(ranks_, n);
    tally_tasks(n, sums, [=](Index x, const auto& add) {
      for (int i = 0; i < rows.count; ++i) {
        for (int z = 0; z < n; ++z) body(Mode{int(x), rows[i], z}, add);
      }
    });
  }

  // Makes the field's window hold those particles' stencils. Its contents may be lost.
  void cover(Field& field, const Placement<T>& placement,
             const Vec3<typename Lanes::Value>* displacement) {
    const Slab rows = placement.lattice.slab;
    row_bounds_.resize(ranks_.size > 1 || thread_count() > 1 ? Index(rows.planes) * rows.n : 0);
    PlaneRange* bounds = row_bounds_.empty() ? nullptr : row_bounds_.data();
    if (bounds) bound_rows(placement, displacement, bounds);
    field.cover([&] {
      return std::accumulate(row_bounds_.begin(), row_bounds_.end(),
                             bounds ? *bounds : PlaneRange{0, -1}, std::mem_fn(&PlaneRange::with));
    });
  }

  // Overwrites the field with the sum of deposit(batch, fraction, sink) over all particles.
  template <class Stencil, class Deposit>
  void scatter(Field& field, const Placement<T>& placement,
               const Vec3<typename Lanes::Value>* displacement, const Deposit& deposit) {
    cover(field, placement, displacement);
    const PlaneRange* bounds = row_bounds_.empty() ? nullptr : row_bounds_.data();
    cpu::scatter<Stencil>(field.window(), placement, displacement, bounds, deposit);
    field.ghost_planes().fold(*this, field.mesh().data);
    fold_within_planes(field.mesh());
  }

  // The field's window, ready for stencils to read at the particles that it last covered.
  Mesh<T> fill_ghosts(Field& field) {
    const Mesh<T> mesh = field.mesh();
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
    field.ghost_planes().fill(*this, mesh.data);
    return field.window();
  }

  // Valid until the next call.
  T* message_space(Index count) { return messages_.reserve(count); }
  void exchange(std::span<const Message> sends, std::span<const Message> receives) const {
    ranks_.exchange(sends, receives);
  }

 private:
  static constexpr Index kChunk = 2048;

  Fft<Backend, T>& fft(int n) { return ffts_.try_emplace(n, *this, n).first->second; }

  // The partition depends on the work alone, so sums do not depend on the number of threads.
  template <class Task>
  void tally_tasks(Index tasks, std::span<double> sums, const Task& task) {
    const Index parts = std::clamp<Index>(tasks / 8, 4, 64), slots = sums.size();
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
    ranks_.sum(sums);
  }

  void fold_within_planes(const Mesh<T>& mesh) const {
    const int n = mesh.slab.n;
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

  const Communicator& ranks_;
  std::map<int, Fft<Backend, T>> ffts_;
  Buffer<T> messages_{0};
  std::vector<PlaneRange> row_bounds_;
  std::vector<double> partial_sums_;
};

}  // namespace manticore::cpu
