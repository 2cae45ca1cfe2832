import numpy as np
import pytest

import manticore as mc
from support import COSMOLOGY, noise, relative_error, slope_along

GRAVITIES = [mc.LPT(1), mc.LPT(2), mc.BullFrog(1), mc.BullFrog(3), mc.COLA(3, 3), mc.Leapfrog(3, 1)]


def model_of(gravity, n=8, dtype="float64", **options):
    return mc.ForwardModel(mc.Grid(n, 7.0 * n), COSMOLOGY, gravity, dtype=dtype, **options)


def assert_gradient_is_right(model, direction):
    w, cotangent = noise(model.grid.n, 1), noise(model.grid.n, 2)
    expected = slope_along(lambda x: (model(x) * cotangent).sum(), w, direction, 1e-7)
    assert (model.vjp(w)[1](cotangent) * direction).sum() == pytest.approx(
        expected, rel=2e-6, abs=2e-6
    )


@pytest.mark.parametrize("rsd", [False, True])
@pytest.mark.parametrize("assignment", ["cic", "tsc"])
@pytest.mark.parametrize(("n", "particle_factor"), [(8, 1), (7, 1), (6, 2), (5, 2)])
@pytest.mark.parametrize("gravity", GRAVITIES, ids=str)
def test_every_stage_matches_finite_differences(gravity, n, particle_factor, assignment, rsd):
    model = model_of(gravity, n, particle_factor=particle_factor, assignment=assignment, rsd=rsd)
    assert_gradient_is_right(model, noise(n, 3))


def test_linear_gradient():
    assert_gradient_is_right(model_of(mc.Linear()), noise(8, 3))


@pytest.mark.parametrize("mode", [(4, 1, 2), (1, 4, 2), (1, 2, 4), (4, 4, 1), (0, 4, 4), (4, 4, 4)])
@pytest.mark.parametrize("particle_factor", [1, 2])
@pytest.mark.parametrize("lattice", ["node", "centre"])
def test_gradient_along_a_nyquist_mode(mode, particle_factor, lattice):
    direction = np.cos(2 * np.pi / 8 * np.tensordot(mode, np.indices((8, 8, 8)), 1) + 0.3)
    model = model_of(mc.LPT(2), particle_factor=particle_factor, lattice=lattice, rsd=True)
    assert_gradient_is_right(model, direction)


@pytest.mark.parametrize("integrator", [mc.BullFrog, mc.COLA, mc.Leapfrog])
def test_recomputed_steps_give_the_stored_gradient(integrator):
    w, cotangent = noise(12, 1), noise(12, 2)
    stored, lean = (model_of(integrator(8), 12, rsd=True, memory=m) for m in (None, 0))
    partly = model_of(integrator(8), 12, rsd=True, memory=(stored.bytes + lean.bytes) / 2)
    assert lean.bytes < partly.bytes < stored.bytes
    assert lean.bytes == model_of(integrator(80), 12, rsd=True, memory=0).bytes
    expected = stored.vjp(w)[1](cotangent)
    for model in (lean, partly):
        assert relative_error(model.vjp(w)[1](cotangent), expected) < 1e-13


def test_bullfrog_is_recomputed_when_its_first_step_forgets_the_velocity():
    # α is zero for a first step with D/ΔD = 0.448.
    a_start = float(COSMOLOGY.growth.scale_factor(0.448 / 5.448))
    assert_gradient_is_right(model_of(mc.BullFrog(5, 2, a_start), memory=0), noise(8, 3))


@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize("gravity", [mc.LPT(2), mc.BullFrog(3), mc.COLA(3)], ids=str)
def test_a_pullback_stays_right_whatever_happens_after_it(gravity, memory):
    model, w, cotangent = model_of(gravity, memory=memory, rsd=True), noise(8, 1), noise(8, 2)
    density, pullback = model.vjp(w)
    expected, kept = pullback(cotangent), density.copy()
    w[:] = 0
    interruptions = [lambda x: None, model, model.vjp, model.fields, lambda x: model.release()]
    for interrupt in interruptions:
        interrupt(noise(8, 3))
        np.testing.assert_array_equal(pullback(cotangent), expected)
    np.testing.assert_array_equal(density, kept)


@pytest.mark.parametrize("memory", [None, 0])
def test_float32_follows_float64(memory):
    w, cotangent = noise(16, 1), noise(16, 2)
    single, double = (
        model_of(mc.BullFrog(5), 16, dtype, assignment="tsc", rsd=True, memory=memory).vjp(w)
        for dtype in ("float32", "float64")
    )
    assert single[0].dtype == single[1](cotangent).dtype == np.float32
    assert relative_error(single[0], double[0]) < 5e-6
    assert relative_error(single[1](cotangent), double[1](cotangent)) < 1e-5
