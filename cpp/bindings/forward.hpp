// The forward model for Python. Callers allocate the arrays for results, on the engine's device.
#pragma once

#include "bindings/arrays.hpp"
#include "forward/isotropic.hpp"
#include "forward/particle_model.hpp"

namespace manticore::bindings {

// Python names a field by its weight, and by whether it is in redshift space.
using Names = std::vector<std::pair<Weight, bool>>;

inline std::vector<Painted> painted(const Names& names) {
  std::vector<Painted> fields;
  for (const auto& [weight, redshift_space] : names) fields.push_back({weight, redshift_space});
  return fields;
}

template <class Engine>
class BoundModel : Host<Engine> {
  using Base = Host<Engine>;
  using T = typename Base::T;

 public:
  BoundModel(py::object slabs, const ModelSettings& settings)
      : Base(slabs),
        voxels_(this->backend.slab(settings.n).cells()),
        particles_(
            this->backend.slab(settings.zoom.side ? settings.n : settings.particles_per_side())
                .cells()),
        model_(this->backend, settings) {}

  static void bind(py::module_& scope, const char* name) {
    py::class_<BoundModel>(scope, name, py::module_local())
        .def(py::init<py::object, const ModelSettings&>())
        .def("bytes", [](const BoundModel& self,
                         const Names& names) { return self.model_.bytes(painted(names)); })
        .def_property_readonly("can_pull_back",
                               [](const BoundModel& self) { return self.model_.can_pull_back(); })
        .def("paint", &BoundModel::paint)
        .def("pullback", &BoundModel::pullback)
        .def("particles", &BoundModel::particles);
  }

 private:
  const T* input(py::handle field) const { return Base::template address<const T>(field, voxels_); }
  static T* output(py::handle array, Index size) { return Base::template address<T>(array, size); }

  using Arrays = std::vector<py::object>;

  template <class Element>
  std::vector<Element*> addresses(const Names& names, const Arrays& arrays) const {
    if (names.size() != arrays.size()) throw std::invalid_argument("each field needs one array");
    std::vector<Element*> found;
    for (size_t i = 0; i < names.size(); ++i) {
      found.push_back(
          Base::template address<Element>(arrays[i], components(names[i].first) * voxels_));
    }
    return found;
  }

  void paint(py::handle noise, const Names& names, const Arrays& fields, bool record) {
    const T* in = input(noise);
    const auto out = addresses<T>(names, fields);
    this->run([&] { model_.paint(in, painted(names), out, record); });
  }

  void pullback(const Names& names, const Arrays& cotangents, py::handle gradient) {
    const auto in = addresses<const T>(names, cotangents);
    T* out = output(gradient, voxels_);
    this->run([&] { model_.pullback(painted(names), in, out); });
  }

  void particles(py::handle noise, py::handle displacement, py::handle velocity) {
    const T* in = input(noise);
    T *first = output(displacement, 3 * particles_), *second = output(velocity, 3 * particles_);
    this->run([&] { model_.particles(in, first, second); });
  }

  Index voxels_, particles_;
  ParticleModel<typename Base::Backend> model_;
};

using Pair = std::array<double, 2>;
using StepRow = std::array<double, 4>;

inline ModelSettings make_settings(int n, std::array<double, 3> centre, int particle_factor,
                                   int force_factor, bool centred_lattice, bool tsc,
                                   int taped_steps, std::vector<double> amplitude, Pair position,
                                   Pair move, const std::vector<StepRow>& steps,
                                   double velocity_per_move, Pair velocity,
                                   const std::vector<StepRow>& light_cone, double light_cone_reach,
                                   int zoom_side, int outer_force_factor) {
  if (n < 1 || particle_factor < 1 || force_factor < 1) {
    throw std::invalid_argument("grid sizes must be positive");
  }
  if (zoom_side && (zoom_side <= 2 * kZoomMargin || zoom_side > n || outer_force_factor < 1)) {
    throw std::invalid_argument("a zoom must fit the box, and be wider than its margins");
  }
  if (std::ssize(amplitude) != squared_wavenumber_count(n)) {
    throw std::invalid_argument("the amplitude needs one entry for each k^2");
  }
  Schedule schedule{{position[0], position[1]},
                    {move[0], move[1]},
                    {},
                    velocity_per_move,
                    {velocity[0], velocity[1]}};
  for (const StepRow& row : steps) schedule.steps.push_back({row[0], row[1], {row[2], row[3]}});
  if (!light_cone.empty()) {
    if (std::ssize(light_cone) != LightCone<double>::kTerms || !steps.empty()) {
      throw std::invalid_argument("a light cone needs LIGHT_CONE_TERMS rows, and no steps");
    }
    schedule.light_cone = {light_cone_reach * particle_factor, {}};
    std::transform(
        light_cone.begin(), light_cone.end(), schedule.light_cone->terms,
        [](const StepRow& row) { return Epoch<double>{row[0], row[1], row[2], row[3]}; });
  }
  return {n,
          particle_factor,
          force_factor,
          centred_lattice,
          tsc ? Assignment::kTsc : Assignment::kCic,
          taped_steps,
          std::move(amplitude),
          std::move(schedule),
          {centre[0], centre[1], centre[2]},
          {(n - zoom_side) / 2, zoom_side},
          outer_force_factor};
}

inline void bind_settings(py::module_& scope) {
  using namespace pybind11::literals;
  py::class_<ModelSettings>(scope, "ModelSettings", py::module_local())
      .def(py::init(&make_settings), py::kw_only(), "n"_a, "centre"_a, "particle_factor"_a,
           "force_factor"_a, "centred_lattice"_a, "tsc"_a, "taped_steps"_a, "amplitude"_a,
           "position"_a, "move"_a, "steps"_a, "velocity_per_move"_a, "velocity"_a, "light_cone"_a,
           "light_cone_reach"_a, "zoom_side"_a, "outer_force_factor"_a);
  py::enum_<Weight>(scope, "Weight", py::module_local())
      .value("density", Weight::kMass)
      .value("momentum", Weight::kVelocity)
      .value("linear_density", Weight::kLinear)
      .value("linear_density_squared", Weight::kLinearSquared)
      .value("tidal_squared", Weight::kTidalSquared)
      .value("linear_density_laplacian", Weight::kLaplacian);
  scope.attr("ZOOM_MARGIN") = kZoomMargin;
  scope.attr("LIGHT_CONE_TERMS") = int(LightCone<double>::kTerms);
}

}  // namespace manticore::bindings
