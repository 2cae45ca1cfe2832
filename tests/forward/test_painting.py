"""`ForwardModel.paint` against NumPy, finite differences and linear theory."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage

import manticore as mc
from manticore.forward import OBSERVED_DENSITY, Painted, Solver
from manticore.forward.painted import DENSITY, MOMENTUM, OPERATORS, QUANTITIES, VELOCITY
from manticore.forward.redshift_errors import RedshiftErrors
from painting_support import EVERY_FIELD, fields_and_gradients, random_cotangents
from support import COSMOLOGY, noise, noise_for, paint, relative_error, slope_along, wavevectors

CASES = {
    "zeldovich": (mc.LPT(1), 8, {}),
    "2lpt": (mc.LPT(2), 7, {"assignment": "tsc", "scale_factor": 0.6}),
    "2lpt-on-nodes": (mc.LPT(2), 6, {"lattice": "node", "particle_factor": 2}),
    "zeldovich-cone": (mc.LPT(1, light_cone=True), 5, {"particle_factor": 2}),
    "2lpt-cone": (mc.LPT(2, light_cone=True), 8, {"assignment": "tsc"}),
    "bullfrog": (mc.BullFrog(3), 9, {}),
    "bullfrog-recomputed": (mc.BullFrog(3), 6, {"memory": 0, "assignment": "tsc"}),
    "cola": (mc.COLA(3, 3), 4, {"particle_factor": 3, "assignment": "tsc"}),
    "cola-recomputed": (mc.COLA(3), 6, {"memory": 0, "particle_factor": 2}),
    "leapfrog": (mc.Leapfrog(3, 1), 8, {"lattice": "node", "assignment": "tsc"}),
}
ZOOMS = {
    "zoom": (mc.BullFrog(2, 2, zoom=0.8), 10, {"particle_factor": 2}),
    "zoom-recomputed": (
        mc.COLA(2, 3, zoom=0.8),
        11,
        {"particle_factor": 2, "memory": 0, "assignment": "tsc"},
    ),
}


def model_of(gravity, n=8, options=None):
    centre = (250.0, -120.0, 90.0) if getattr(gravity, "light_cone", False) else (9.0, -4.0, 13.0)
    grid = mc.Grid(n, 7.0 * n, centre)
    return mc.ForwardModel(grid, COSMOLOGY, gravity, dtype="float64", **options or {})


def km_s_per_mpc(model, positions):
    """aH at those positions, in voxels from the box's corner."""
    a = model.scale_factor
    if model.on_light_cone:
        distance = np.linalg.norm(from_observer(model, positions), axis=0)
        a = 1 / (1 + COSMOLOGY.redshift(distance))
    return 100 * a * COSMOLOGY.growth.expansion_rate(a)


def from_observer(model, positions):
    return ((positions.T - model.grid.n / 2) * model.grid.spacing + model.grid.centre).T


def operators_at(model, white, coordinates):
    """By a direct Fourier sum, in which a Nyquist mode is half +k and half −k."""
    n = model.grid.n
    whole = np.arange(-(n // 2), n // 2 + 1)
    k = model.grid.fundamental * np.array(np.meshgrid(whole, whole, whole, indexing="ij"))
    squared = (k**2).sum(axis=0)
    modes = np.fft.fftn(white)[np.ix_(whole, whole, whole)] / n**3
    modes *= np.sqrt(COSMOLOGY.linear_power(np.sqrt(squared)) / model.grid.spacing**3)
    waves = np.exp(2j * np.pi * np.outer(coordinates, whole) / n) / (1 + (2 * abs(whole) == n))

    def field(factor):
        return np.einsum("ai,bj,ck,ijk->abc", *[waves] * 3, factor * modes, optimize=True).real

    shear = [
        field(k[i] * k[j] / np.maximum(squared, 1e-30) - (i == j) / 3)
        for i, j in itertools.product(range(3), repeat=2)
    ]
    return {
        "linear_density": field(1),
        "linear_density_squared": field(1) ** 2,
        "tidal_squared": np.square(shear).sum(axis=0),
        "linear_density_laplacian": field(-squared),
    }


def with_surroundings(field):
    smooth = field
    for axis in (-3, -2, -1):
        smooth = ndimage.convolve1d(smooth, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="wrap")
    return field + 1e-3 * smooth


def painted_by_numpy(model, white, space):
    n, factor, particles = model.grid.n, model.particle_factor, model.particles(white)
    coordinates = (np.arange(n * factor) + 0.5 * (model.lattice == "centre")) / factor
    sites = np.array(np.meshgrid(*[coordinates] * 3, indexing="ij"))
    cells = sites + particles["displacement"] / model.grid.spacing
    flow = particles["velocity"] / km_s_per_mpc(model, sites)
    if space == "redshift":
        r = from_observer(model, cells)
        cells = cells + r * (flow * r).sum(axis=0) / (r * r).sum(axis=0) / model.grid.spacing

    def weighted(weight):
        return paint(cells, n, model.assignment, weight)

    mass, moved = weighted(1), np.array([weighted(component) for component in flow])
    unit = km_s_per_mpc(model, np.indices((n, n, n)))
    return {
        "density": mass - 1,
        "momentum": unit * moved,
        "velocity": unit * with_surroundings(moved) / (with_surroundings(mass) + 1e-9),
        **{name: weighted(x) for name, x in operators_at(model, white, coordinates).items()},
    }


def assert_gradient_is_right(model, wanted, given, pullback=None):
    white, direction = noise(model.grid.n, 1), noise(model.grid.n, 3)
    cotangents = random_cotangents(model, given)

    def total(x):
        return sum((cotangents[field] * y).sum() for field, y in model.evaluate(x, given).items())

    gradient = (pullback or model.paint(white, wanted)[1])(cotangents)
    error = (gradient * direction).sum() - slope_along(total, white, direction, 1e-7)
    assert abs(error) < 1e-6 * np.linalg.norm(gradient), given


@pytest.mark.parametrize("case", CASES)
def test_every_field_matches_a_direct_sum_over_the_particles(case):
    model = model_of(*CASES[case])
    white = noise(model.grid.n)
    fields = model.paint(white, EVERY_FIELD)[0]
    # The core softens the observer's position, and the light cone's aH comes from a table.
    for space, tolerance in (("real", 1e-12), ("redshift", 1e-7)):
        for quantity, expected in painted_by_numpy(model, white, space).items():
            error = relative_error(fields[Painted(quantity, space)], expected)
            assert error < (1e-7 if model.on_light_cone else tolerance), (quantity, space)


@pytest.mark.parametrize("case", CASES | ZOOMS)
def test_each_gradient_and_their_sum_match_finite_differences(case):
    model = model_of(*(CASES | ZOOMS)[case])
    assert_gradient_is_right(model, EVERY_FIELD, EVERY_FIELD)
    for field in EVERY_FIELD:
        assert_gradient_is_right(model, [field], [field])


@pytest.mark.parametrize("case", ["zeldovich", "2lpt-cone", "cola", "bullfrog-recomputed", "zoom"])
def test_one_pullback_takes_any_of_its_fields_time_after_time(case):
    model = model_of(*(CASES | ZOOMS)[case])
    white, cotangents = noise(model.grid.n), random_cotangents(model, EVERY_FIELD)
    alone = {x: model.paint(white, [x])[1]({x: cotangents[x]}) for x in EVERY_FIELD}
    fields, pullback = model.paint(white, EVERY_FIELD)
    for values in (white, *fields.values()):
        values[:] = np.nan
    for field in EVERY_FIELD:
        assert relative_error(pullback({field: cotangents[field]}), alone[field]) < 1e-14
    model.paint(noise(model.grid.n, 5), [Painted("tidal_squared")])
    assert relative_error(pullback(cotangents), sum(alone.values())) < 1e-14
    np.testing.assert_equal(cotangents, random_cotangents(model, EVERY_FIELD))


def test_a_zoom_that_refines_nothing_paints_the_same_fields():
    plain, zoomed = (model_of(mc.COLA(3, 1, zoom=zoom), 12) for zoom in (1, 0.7))
    pairs = zip(*(fields_and_gradients(model, noise(12)) for model in (zoomed, plain)), strict=True)
    for ours, expected in pairs:
        assert relative_error(ours, expected) < 1e-13


def test_a_zoom_has_the_fine_particles_operators_in_its_centre():
    wanted, centre = [Painted(name) for name in OPERATORS], np.s_[7:13, 7:13, 7:13]
    full, zoomed, coarse = (
        model_of(mc.COLA(2, 2, zoom=zoom), 20, {"particle_factor": factor}).evaluate(
            0.1 * noise(20), wanted
        )
        for zoom, factor in ((1, 2), (0.8, 2), (1, 1))
    )
    for field in wanted:
        assert relative_error(zoomed[field][centre], full[field][centre]) < 0.001
        assert relative_error(coarse[field][centre], full[field][centre]) > 0.1


@pytest.mark.parametrize("rsd", [False, True])
def test_the_observed_space_is_the_models_with_its_blur(rsd):
    model = model_of(mc.LPT(2), 8, {"rsd": rsd, "redshift_error": 0.002})
    observed = [Painted(quantity, "observed") for quantity in QUANTITIES]
    fields, blur = model.evaluate(noise(8), observed + EVERY_FIELD), RedshiftErrors(model.setup)
    for field in observed:
        sharp = fields[Painted(field.quantity, "redshift" if rsd else "real")]
        np.testing.assert_array_equal(fields[field], blur(sharp))
    np.testing.assert_array_equal(fields[OBSERVED_DENSITY], model(noise(8)))
    np.testing.assert_array_equal(fields[VELOCITY], model.fields(noise(8))["velocity"])
    assert_gradient_is_right(model, observed + EVERY_FIELD, observed + EVERY_FIELD)


def test_two_names_for_one_field_get_an_array_each():
    fields = model_of(mc.LPT(1)).evaluate(noise(8), {DENSITY, OBSERVED_DENSITY})
    np.testing.assert_array_equal(*fields.values())
    assert not np.shares_memory(*fields.values())


@pytest.mark.parametrize("n", [7, 8])
def test_linear_gravity_has_the_velocity_of_linear_theory(n):
    model, wanted = model_of(mc.Linear(), n, {"scale_factor": 0.7}), [DENSITY, MOMENTUM, VELOCITY]
    fields, k, growth = model.evaluate(noise(n), wanted), wavevectors(model.grid), COSMOLOGY.growth
    rate = 100 * 0.7 * growth.expansion_rate(0.7) * growth.rates(0.7)[0]
    modes = 1j * k * np.fft.fftn(model.initial_density(noise(n))) / ((k**2).sum(axis=0) + 1e-300)
    expected = rate * np.fft.ifftn(modes, axes=(1, 2, 3)).real
    assert relative_error(fields[VELOCITY], expected) < 1e-14
    assert relative_error(fields[MOMENTUM], (1 + fields[DENSITY]) * expected) < 1e-14
    for given in (wanted, *([field] for field in wanted)):
        assert_gradient_is_right(model, given, given)


@pytest.mark.parametrize("gravity", [mc.LPT(2), mc.BullFrog(2)], ids=str)
def test_the_velocitys_gradient_tends_to_that_of_linear_theory(gravity):
    """For a wave of 32 voxels, TSC's window is 0.995."""
    model = model_of(gravity, 32, {"assignment": "tsc"})
    wave = np.sin(2 * np.pi * np.indices((32, 32, 32))[1] / 32)
    white = noise_for(1e-4 * wave, model.grid)
    ours, linear = (
        x.paint(white, [VELOCITY])[1]({VELOCITY: np.array([0 * wave, wave, 0 * wave])})
        for x in (model, model.replace(gravity=mc.Linear()))
    )
    assert relative_error(ours, 0.995 * linear) < 0.001


def test_no_fields_need_no_simulation_and_have_no_gradient():
    model = model_of(mc.BullFrog(2))
    fields, pullback = model.paint(noise(8), [])
    assert fields == {}
    for gradient in (pullback({}), model.paint(noise(8), [VELOCITY])[1]({})):
        np.testing.assert_array_equal(gradient, np.zeros((8, 8, 8)))


def test_an_overflow_does_not_spoil_later_fields():
    model = model_of(mc.LPT(1)).replace(dtype="float32")
    expected = fields_and_gradients(model, noise(8))
    with np.errstate(all="ignore"):
        assert not np.isfinite(fields_and_gradients(model, 1e30 * noise(8))[-2]).all()
    np.testing.assert_equal(fields_and_gradients(model, noise(8)), expected)


def test_memory_is_counted_for_each_further_field():
    model = model_of(mc.LPT(1))
    assert model.bytes == model.bytes_for([DENSITY]) == model.bytes_for([DENSITY, OBSERVED_DENSITY])
    for field in EVERY_FIELD[1:]:
        assert model.bytes < model.bytes_for([DENSITY, field]) < model.bytes_for(EVERY_FIELD)
    assert model.bytes_for([Painted("tidal_squared")]) > model.bytes + 7 * model.field_bytes


def test_mistakes_are_named():
    model, white = model_of(mc.LPT(1)), noise(8)
    linear, pullback = model_of(mc.Linear()), model.paint(white, [VELOCITY])[1]
    for mistake, message in [
        (lambda: Painted("velocty"), "Did you mean 'velocity'"),
        (lambda: Painted("density", "redshifts"), "Did you mean 'redshift'"),
        (lambda: model.paint(white, ["density"]), "named by a Painted"),
        (lambda: pullback({DENSITY: white}), "density in real space, which was not painted"),
        (lambda: pullback({VELOCITY: white}), r"shape \(3, 8, 8, 8\)"),
        (lambda: linear.paint(white, [Painted("density", "redshift")]), "no redshift space"),
        (lambda: linear.paint(white, [Painted("tidal_squared")]), "no particles"),
    ]:
        with pytest.raises(mc.InputError, match=message):
            mistake()


class DoubledDensity:
    """It has only a `DensitySolver`'s members, and is built on another gravity's."""

    def __init__(self, inner):
        self.inner, self.bytes = inner, inner.bytes

    def density(self, noise):
        return 2 * self.inner.density(noise)

    def vjp(self, noise):
        density, pullback = self.inner.vjp(noise)
        return 2 * density, lambda cotangent: 2 * pullback(cotangent)

    def fields(self, noise):
        return tuple(2 * field for field in self.inner.fields(noise))


class DoubledSubclass(DoubledDensity, Solver):
    bytes = 0


@dataclass(frozen=True)
class Doubled:
    kind: type

    def solver(self, model):
        return self.kind(mc.LPT(2).solver(model))


@pytest.mark.parametrize("kind", [DoubledDensity, DoubledSubclass])
@pytest.mark.parametrize("rsd", [False, True])
def test_gravity_with_only_a_densitys_gradient_serves_for_that(rsd, kind):
    plain, white = model_of(mc.LPT(2), 8, {"rsd": rsd, "redshift_error": 0.002}), noise(8)
    model = plain.replace(gravity=Doubled(kind))
    assert model.bytes == plain.bytes
    np.testing.assert_array_equal(model(white), 2 * plain(white))
    np.testing.assert_array_equal(model.vjp(white)[1](white), 2 * plain.vjp(white)[1](white))
    for name, field in plain.fields(white).items():
        np.testing.assert_array_equal(model.fields(white)[name], 2 * field)
    with pytest.raises(mc.InputError, match="Doubled gravity cannot give velocity in real space"):
        model.paint(white, [OBSERVED_DENSITY, VELOCITY])
