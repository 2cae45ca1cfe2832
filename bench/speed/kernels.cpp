// Times the core's kernels on a clustered field:  kernel_bench [n] [force_factor] [steps]
#include <chrono>
#include <cstdio>
#include <random>
#include <string>

#include "cpu/backend.hpp"
#include "forward/isotropic.hpp"
#include "forward/particle_model.hpp"

using namespace manticore;
using Backend = cpu::Backend<float>;
using Lanes = Backend::Lanes;
using Vectors = Vec3<Lanes::Value>;

namespace {

template <class Work>
void report(const char* name, const Work& work) {
  double best = 1e30;
  for (int repeat = 0; repeat < 6; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
  }
  std::printf("%-34s %10.2f ms\n", name, best);
}

// BullFrog in an Einstein-de Sitter universe, with about the clustering of 2.7 Mpc/h voxels today.
ModelSettings clustered_model(int n, int force_factor, int steps) {
  ModelSettings settings{};
  settings.n = n;
  settings.force_factor = force_factor;
  settings.taped_steps = steps;
  for (Index k2 = 0; k2 < squared_wavenumber_count(n); ++k2) {
    const double k = 2 * std::numbers::pi * std::sqrt(double(k2)) / (2.7 * n);
    const double power = 3.2e6 * k / std::pow(1 + k / 0.03, 3.2);
    settings.amplitude.push_back(std::sqrt(power / std::pow(2.7, 3)));
  }
  const double width = 1.0 / steps;
  settings.schedule = {{width / 2, -3.0 / 28 * width * width}, {width, 0}, {}, 1 / width, {}};
  for (int s = 0; s < steps; ++s) {
    const double keep = (4.0 * s * (4 * s + 1) - 5) / (4.0 * s * (4 * s + 7) + 7);
    const double drift = s + 1 < steps ? 1 : 0.5;
    settings.schedule.steps.push_back({drift * keep, drift * (1 - keep) / (s + 0.5), {}});
  }
  return settings;
}

void time_stages(Backend& backend, const ModelSettings& settings, std::vector<float> noise) {
  Lpt<Backend> lpt(backend, settings, {0, settings.n});
  Stepper<Backend> stepper(backend, settings);
  report("2LPT", [&] { lpt.forward(noise.data(), stepper.displacements()); });
  Coupling<float, Lanes::Value> uncoupled;
  stepper.forward(false, uncoupled);
  report("2LPT adjoint",
         [&] { lpt.adjoint(stepper.displacements(), noise.data(), Output::kReplace); });

  const auto particles = stepper.particles();
  const auto placement = Gravity<Backend>(backend, settings).placement();
  Backend::Field field(backend, placement.cells);
  const auto mesh = field.mesh();
  Vectors* out = stepper.cotangents().position;
  report("paint CIC", [&] {
    backend.scatter<Cic>(field, placement, particles.position,
                         [](Batch, const Vectors& fraction, auto& sink) {
                           deposit<Cic, float>(Lanes::broadcast(1), fraction, sink);
                         });
  });
  report("Poisson solve (one FFT pair)",
         [&] { field.convolve(InverseLaplacian<float>(placement.cells, 30.0)); });
  report("fill ghosts", [&] { backend.fill_ghosts(field); });
  report("read force and Jacobian", [&] {
    backend.for_each_batch(placement.lattice, [=](Batch batch) {
      const auto force = read_force<Lanes>(mesh, placement, batch, particles.position[batch.index]);
      out[batch.index] = force.jacobian.transposed_times(force.value);
    });
  });
  report("read force adjoint", [&] {
    backend.scatter<ForceStencil>(field, placement, particles.position,
                                  [=](Batch batch, const Vectors& fraction, auto& sink) {
                                    read_force_adjoint<float>(particles.move[batch.index], fraction,
                                                              sink);
                                  });
  });
  report("paint CIC adjoint", [&] {
    backend.for_each_batch(placement.lattice, [=](Batch batch) {
      out[batch.index] =
          deposit_adjoint<Cic, Lanes>(mesh, placement, batch, particles.position[batch.index])
              .gradient;
    });
  });
}

}  // namespace

int main(int count, char** arguments) {
  const auto argument = [&](int i, int fallback) {
    return i < count ? std::stoi(arguments[i]) : fallback;
  };
  const int n = argument(1, 128), force_factor = argument(2, 2), steps = argument(3, 10);
  std::printf("%d^3 particles, %d^3 force mesh, %d steps, %d threads, best of 6\n", n,
              n * force_factor, steps, cpu::thread_count());

  std::vector<float> noise(Index(n) * n * n), density(noise.size()), gradient(noise.size());
  std::mt19937 generator(1);
  std::normal_distribution<float> normal;
  for (float& value : noise) value = normal(generator);

  Backend backend;
  const ModelSettings settings = clustered_model(n, force_factor, steps);
  time_stages(backend, settings, noise);

  ParticleModel<Backend> model(backend, settings);
  const Painted wanted[] = {{Weight::kMass, true}};
  float* const fields[] = {density.data()};
  report("value", [&] { model.paint(noise.data(), wanted, fields, false); });
  report("value and gradient", [&] {
    model.paint(noise.data(), wanted, fields, true);
    model.pullback(wanted, fields, gradient.data());
  });
}
