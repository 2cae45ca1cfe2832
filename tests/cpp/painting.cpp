#include <limits>
#include <numeric>

#include "check.hpp"
#include "forward/transfer.hpp"
#include "kernels/force.hpp"

using namespace manticore;
using namespace manticore::tests;

namespace {

// One particle for each cell, on the nodes, and displaced by `value(component)` cells.
template <class T>
struct Scene {
  using Lanes = cpu::Simd<T>;
  using Vectors = Vec3<typename Lanes::Value>;

  template <class Value>
  Scene(int n, Value value)
      : placement{backend.lattice(n), n, 1, 0, 1},
        field(backend, n),
        displacement(placement.lattice.batches()) {
    int component = 0;
    for (Vectors& batch : displacement) {
      for (int i = 0; i < 3 * Lanes::kWidth; ++i) batch[i % 3][i / 3] = value(component++);
    }
  }

  template <class Stencil, class Deposit>
  std::vector<T> scattered(Deposit deposit) {
    backend.template scatter<Stencil>(field, placement, displacement.data(), deposit);
    std::vector<T> result(field.mesh().slab.cells());
    store_mesh(backend, field.mesh(), result.data());
    return result;
  }

  template <class Scheme>
  std::vector<T> painted() {
    return scattered<Scheme>([](Batch, const Vectors& fraction, auto& sink) {
      deposit<Scheme, T>(Lanes::broadcast(1), fraction, sink);
    });
  }

  cpu::Backend<T> backend;
  Placement<T> placement;
  typename cpu::Backend<T>::Field field;
  std::vector<Vectors> displacement;
};

template <class T>
double total(const std::vector<T>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

TEST(mass_is_conserved_at_the_edge_and_far_outside_the_box) {
  for (float shift : {-1e-6f, -1e-9f, 0.0f, 1e-9f, 0.5f, -19.0f, 19.0f, 12345.678f, -54321.5f}) {
    Scene<float> scene(19, [=](int) { return shift; });
    for (float mass : scene.painted<Cic>()) CHECK(std::abs(mass - 1) < 1e-5);
    for (float mass : scene.painted<Tsc>()) CHECK(std::abs(mass - 1) < 1e-5);
  }
}

TEST(painting_is_the_same_to_the_bit_on_any_number_of_threads) {
  const int threads = cpu::thread_count();
  const auto values = random_values<float>(99991, 1);
  for (float reach : {0.5f, 4.0f, 70.0f}) {
    Scene<float> scene(29, [&](int i) { return reach * values[i % values.size()]; });
    cpu::set_thread_count(1);
    const auto expected = scene.painted<Tsc>();
    CHECK(std::abs(total(expected) / expected.size() - 1) < 1e-6);
    for (int count : {2, 3, 7, 40}) {
      cpu::set_thread_count(count);
      CHECK(scene.painted<Tsc>() == expected);
    }
  }
  cpu::set_thread_count(threads);
}

TEST(a_particle_that_is_not_finite_shows_in_the_field) {
  for (float bad :
       {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
    Scene<float> scene(24, [=](int i) { return i == 3000 ? bad : 0.25f; });
    CHECK(std::isnan(total(scene.painted<Cic>())));
  }
}

TEST(reading_forces_and_its_adjoint_agree) {
  using Lanes = cpu::Simd<double>;
  for (int n : {2, 5, 16}) {
    const auto values = random_values<double>(99991, 2),
               potential = random_values<double>(n * n * n, 3);
    Scene<double> scene(n, [&](int i) { return 9 * values[i]; });
    const auto* weights = scene.displacement.data();
    const auto spread =
        scene.scattered<ForceStencil>([=](Batch batch, const auto& fraction, auto& sink) {
          read_force_adjoint<double>(weights[batch.index], fraction, sink);
        });

    load_mesh(scene.backend, potential.data(), scene.field.mesh());
    const auto window = scene.backend.fill_ghosts(scene.field);
    double read = 0;
    const Lattice lattice = scene.placement.lattice;
    for (Index i = 0; i < lattice.batches(); ++i) {
      const int row = i / lattice.batches_per_row();
      const Batch batch = lattice.batch(row / n, row % n, i % lattice.batches_per_row());
      const auto force = read_force<Lanes>(window, scene.placement, batch, weights[i]);
      for (int lane = 0; lane < batch.count; ++lane) read += force.value.dot(weights[i])[lane];
    }
    CHECK(std::abs(read - std::inner_product(spread.begin(), spread.end(), potential.begin(),
                                             0.0)) < 1e-10);
  }
}
