// The GPU back end: memory, loops, float64 sums, scatter-add and FFTs. It holds no physics.
//
// It reaches the device only through `Runtime`, so that the tests can run it on a CPU as well.
#pragma once

#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "core/slab_memory.hpp"
#include "fft.hpp"
#include "fixed_point.hpp"
#include "lanes.hpp"
#include "scatter.hpp"

namespace manticore::gpu {

template <class Runtime, class T>
class Backend {
 public:
  using Real = T;
  using Lanes = OneLane<T>;
  template <class Element>
  using Buffer = manticore::Buffer<Runtime, Element>;

  // Memory that holds a mesh or its spectrum, and transforms between the two without normalising.
  class Field : public SlabMemory<T, Buffer<T>> {
   public:
    Field(Backend& backend, int n) : Field(backend, backend.fft(n), n) {}

    Spectrum<T, 2> spectrum() const { return fft_.spectrum(this->mesh().data); }

    void to_fourier() { fft_.forward(this->mesh().data); }
    void to_real() { fft_.inverse(this->mesh().data); }
    template <class Kernel>
    void convolve(const Kernel& kernel) {
      fft_.convolve(this->mesh().data, kernel);
    }

   private:
    Field(Backend& backend, Fft<Runtime, Backend, T>& fft, int n)
        : SlabMemory<T, Buffer<T>>(backend.ranks_, n, fft.plane_stride(), fft.row_stride()),
          fft_(fft) {}

    Fft<Runtime, Backend, T>& fft_;
  };

  // Transforms of one spectrum times each of several factors, as in the CPU back end.
  class SeparableTransforms {
   public:
    SeparableTransforms(Backend& backend, int) : backend_(backend) {}

    Index bytes() const { return 0; }

    template <class Target, class Use>
    void to_real(const Field& spectrum, std::span<const Separable<T>> factors, Target target,
                 Use use) {
      for (size_t i = 0; i < factors.size(); ++i) {
        multiply(spectrum, factors[i], target(i), false, false);
        target(i).to_real();
        use(i);
      }
    }

    template <class Source>
    void to_fourier(Field& spectrum, std::span<const Separable<T>> factors, Source source) {
      for (size_t i = 0; i < factors.size(); ++i) {
        Field& field = source(i);
        field.to_fourier();
        multiply(field, factors[i], spectrum, true, i > 0);
      }
    }

    MC_LAUNCHERS

    void multiply(const Field& field, Separable<T> factor, Field& result, bool conjugate,
                  bool add) {
      const auto from = field.spectrum(), to = result.spectrum();
      backend_.for_each_mode(from.n, [=] MC_DEVICE(Mode mode) {
        const Complex<T> term = from[mode] * (conjugate ? factor(mode).conj() : factor(mode));
        to[mode] = add ? to[mode] + term : term;
      });
    }

   private:
    Backend& backend_;
  };

  explicit Backend(const Communicator& ranks) : ranks_(ranks) {}

  const Communicator& ranks() const { return ranks_; }
  Slab slab(int n) const { return ranks_.slab(n); }
  Lattice lattice(int n) const { return {slab(n), 1}; }
  // What scatters and FFTs need besides their fields, for the largest mesh and lattice.
  Index scratch_bytes(int cells, Lattice lattice) {
    const Index lists = ParticleLists<Runtime>::bytes(Tiles(slab(cells)), lattice.batches());
    return std::max(lists, fft(cells).scratch_bytes());
  }

  template <class Body>
  void for_each(Index count, const Body& body) const {
    Runtime::launch(count, body);
  }

  template <class Body>
  void for_each_in(Node extent, const Body& body) const {
    if (extent.x > 0) Runtime::launch(extent, body);
  }

  template <class Body>
  void for_each_node(Slab slab, const Body& body) const {
    for_each_in({slab.planes, slab.n, slab.n}, body);
  }

  template <class Body>
  void for_each_mode(int n, const Body& body) const {
    // Flat, because rows of n/2 + 1 would leave a nearly empty block at the end of each.
    const FlatModes modes{n, {ranks_, n}};
    for_each(modes.count(), [=] MC_DEVICE(Index i) { body(modes[i]); });
  }

  template <class Body>
  void for_each_batch(Lattice lattice, const Body& body) const {
    for_each_node(lattice.slab,
                  [=] MC_DEVICE(Node site) { body(lattice.batch(site.x, site.y, site.z)); });
  }

  // Within a loop body: adds one to a counter, and returns what it held.
  MC_DEVICE static Index take_ticket(Index* counter) {
    return Index(Runtime::atomic_add(reinterpret_cast<Word*>(counter), Word(1)));
  }

  // Float64 sums over all processes, returned to the host: body(item, add) calls add(slot, value),
  // once a slot at most.
  template <class Body>
  void tally(Index count, std::span<double> sums, const Body& body) {
    Fixed* fixed = begin_sums();
    for_each(count, [=] MC_DEVICE(Index i) {
      LargestTerm<double> largest;
      body(i, [&](Index, double term) { largest.include(term); });
      fixed->include(largest.magnitude());
    });
    for_each(1, [=] MC_DEVICE(Index) { fixed->template set_scale<double>(count); });

    // Copies of the table keep threads from queueing for the same few slots.
    const Index slots = sums.size();
    const Index copies = std::bit_floor(Word(std::clamp<Index>((1 << 20) / slots, 1, 64)));
    Word* words = cleared_scratch((copies + 1) * slots);
    for_each(count, [=] MC_DEVICE(Index i) {
      Word* own = words + (i & (copies - 1)) * slots;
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
    ranks_.sum(sums);
  }

  template <class Body>
  void tally_modes(int n, std::span<double> sums, const Body& body) {
    const FlatModes modes{n, {ranks_, n}};
    tally(modes.count(), sums, [=] MC_DEVICE(Index i, const auto& add) { body(modes[i], add); });
  }

  // In float64, and always in the same order. Each thread takes items that lie far apart.
  double dot(const T* first, const T* second, Index size) {
    constexpr int kFinal = 1024;
    const Index each = std::clamp<Index>(size / (16 * kFinal), 1, 128), threads = each * kFinal;
    double* parts = static_cast<double*>(scratch(threads * Index(sizeof(double))));
    for_each(threads, [=] MC_DEVICE(Index thread) {
      double sum = 0;
      for (Index i = thread; i < size; i += threads) sum += double(first[i]) * second[i];
      parts[thread] = sum;
    });
    for_each(kFinal, [=] MC_DEVICE(Index thread) {
      double sum = 0;
      for (Index i = thread; i < threads; i += kFinal) sum += parts[i];
      parts[thread] = sum;
    });
    std::array<double, kFinal> found;
    Runtime::download(found.data(), parts, sizeof found);
    return std::reduce(found.begin(), found.end());
  }

  // Makes the field's window hold those particles' stencils. Its contents may be lost.
  void cover(Field& field, const Placement<T>& placement, const Vec3<T>* displacement) {
    field.cover([&] { return corner_planes(placement, displacement); });
  }

  // Overwrites the field with the sum of deposit(batch, fraction, sink) over all particles.
  template <class Stencil, class Deposit>
  void scatter(Field& field, const Placement<T>& placement, const Vec3<T>* displacement,
               const Deposit& deposit) {
    cover(field, placement, displacement);
    const Mesh<T> mesh = field.window();
    const Tiles tiles(mesh.slab);
    const Index particles = placement.lattice.batches();
    const ParticleLists<Runtime> lists(scratch(ParticleLists<Runtime>::bytes(tiles, particles)),
                                       tiles, particles);
    Scatter<Runtime, Stencil, T, Deposit>{mesh, placement, displacement, deposit, tiles, lists}
        .run();
    fold_within_planes(mesh);
    field.ghost_planes().fold(*this, field.mesh().data);
  }

  // The field's window, ready for stencils to read at the particles that it last covered.
  Mesh<T> fill_ghosts(Field& field) {
    const Mesh<T> mesh = field.mesh();
    const int n = mesh.slab.n;
    const Border border{n + kGhosts, n, kGhosts};
    for_each(mesh.slab.planes * border.size(), [=] MC_DEVICE(Index i) {
      const Node ghost = border[i];
      mesh[ghost] = mesh[{ghost.x, ghost.y % n, ghost.z % n}];
    });
    field.ghost_planes().fill(*this, mesh.data);
    return field.window();
  }

  // Each is valid until its next call. An FFT never overlaps a sum, so the two share their scratch.
  T* message_space(Index count) { return messages_.reserve(count); }
  void* scratch(Index bytes) { return scratch_.reserve(bytes / Index(sizeof(Word)) + 1); }

  void exchange(std::span<const Message> sends, std::span<const Message> receives) {
    if (ranks_.reads_devices) {
      Runtime::synchronise();
      return ranks_.exchange(sends, receives);
    }
    std::vector<Message> staged(sends.begin(), sends.end());
    staged.insert(staged.end(), receives.begin(), receives.end());
    size_t total = 0;
    for (const Message& message : staged) total += message.bytes;
    staging_.resize(std::max(staging_.size(), total));
    for (char* next = staging_.data(); Message& message : staged) {
      message.data = std::exchange(next, next + message.bytes);
    }
    const auto out = std::span(staged).first(sends.size()),
               in = std::span(staged).last(receives.size());
    for (size_t i = 0; i < out.size(); ++i) {
      Runtime::download(out[i].data, sends[i].data, out[i].bytes);
    }
    ranks_.exchange(out, in);
    for (size_t i = 0; i < in.size(); ++i) {
      Runtime::upload(receives[i].data, in[i].data, in[i].bytes);
    }
  }

  MC_LAUNCHERS

  using Fixed = FixedPoint<Runtime>;

  // In each plane of side^2 nodes, those of `width` rows and `width` columns from `first` on.
  struct Border {
    int side, first, width;
    Divider per_plane{width * (2 * side - width)}, per_row{side}, per_strip{width};

    Index size() const { return width * (2 * side - width); }
    MC_KERNEL Node operator[](Index i) const {
      const auto [x, place] = per_plane(i);
      if (place < width * side) {
        const auto [y, z] = per_row(place);
        return {int(x), first + int(y), z};
      }
      const auto [y, z] = per_strip(place - width * side);
      return {int(x), int(y) + (y >= first ? width : 0), first + z};
    }
  };

  void fold_within_planes(Mesh<T> window) const {
    const int n = window.slab.n;
    const Border border{n, 0, std::min(n, kGhosts)};
    for_each((window.slab.planes + kGhosts) * border.size(), [=] MC_DEVICE(Index i) {
      const Node node = border[i];
      T sum = 0;
      for (int y = node.y; y < n + kGhosts; y += n) {
        for (int z = node.z; z < n + kGhosts; z += n) sum += window[{node.x, y, z}];
      }
      window[node] = sum;
    });
  }

  PlaneRange corner_planes(const Placement<T>& placement, const Vec3<T>* displacement) {
    constexpr int kZero = 1 << 20;  // keeps both maxima positive, and an untouched range empty
    Word *largest = cleared_scratch(2), found[2];
    for_each_batch(placement.lattice, [=] MC_DEVICE(Batch batch) {
      const T x = displacement[batch.index][0];
      const PlaneRange planes = placement.corner_planes(batch.site.x, x, x);
      const Word ends[2] = {Word(kZero - planes.first), Word(kZero + planes.last)};
      for (int i = 0; i < 2; ++i) {
        if (ends[i] > largest[i]) Runtime::atomic_max(largest + i, ends[i]);
      }
    });
    Runtime::download(found, largest, sizeof found);
    return {kZero - int(found[0]), int(found[1]) - kZero};
  }

 private:
  Fft<Runtime, Backend, T>& fft(int n) { return ffts_.try_emplace(n, *this, n).first->second; }

  Word* cleared_scratch(Index words) {
    Word* memory = scratch_.reserve(words);
    Runtime::clear(memory, words * Index(sizeof(Word)));
    return memory;
  }

  Fixed* begin_sums() {
    Runtime::clear(fixed_.data(), fixed_.bytes());
    return fixed_.data();
  }

  const Communicator& ranks_;
  std::map<int, Fft<Runtime, Backend, T>> ffts_;
  Buffer<T> messages_{0};
  std::vector<char> staging_;
  Buffer<Word> scratch_{0};
  Buffer<Fixed> fixed_{1};
};

}  // namespace manticore::gpu
