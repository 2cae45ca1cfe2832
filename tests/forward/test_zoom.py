import numpy as np
import pytest

import manticore as mc
from manticore.config import Job, load_config
from support import COSMOLOGY, noise, relative_error, slope_along


class OneOfTwo(mc.Ranks):
    size = 2


def model_of(gravity, n, centre=(0, 0, 0), **options):
    options = {"rsd": True, "dtype": "float64"} | options
    return mc.ForwardModel(mc.Grid(n, 2.7 * n, centre), COSMOLOGY, gravity, **options)


@pytest.mark.parametrize("integrator", [mc.BullFrog, mc.COLA])
@pytest.mark.parametrize(("n", "zoom"), [(16, 0.6), (15, 0.75)])
def test_a_zoom_that_refines_nothing_changes_nothing(integrator, n, zoom):
    def results(model):
        density, pullback = model.vjp(noise(n, 1))
        fields = model.fields(noise(n, 1)) | model.particles(noise(n, 1))
        return density, pullback(noise(n, 2)), *fields.values()

    plain, zoomed = (model_of(integrator(4, 1, zoom=z), n, (30, 0, -9)) for z in (1, zoom))
    assert zoomed.bytes > plain.bytes
    for ours, expected in zip(results(zoomed), results(plain), strict=True):
        assert relative_error(ours, expected) < 1e-13


@pytest.mark.slow
def test_the_centre_has_the_full_resolution_and_the_mass_is_kept():
    n, w = 40, noise(40)
    full, zoomed, coarse = (
        model_of(mc.COLA(6, force, zoom=zoom), n, particle_factor=particles, dtype="float32")
        for force, zoom, particles in ((4, 1, 2), (4, 0.7, 2), (2, 1, 1))
    )
    centre = np.s_[..., 15:25, 15:25, 15:25]
    for field in (lambda model: model(w), lambda model: model.fields(w)["velocity"]):
        expected = field(full)[centre]
        assert relative_error(field(zoomed)[centre], expected) < 0.005
        assert relative_error(field(coarse)[centre], expected) > 0.1
    assert abs(zoomed(w).mean()) < 1e-6


@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize(
    ("gravity", "n", "particle_factor"),
    [(mc.COLA(3, 4, zoom=0.7), 12, 2), (mc.BullFrog(3, 3, zoom=0.7), 13, 3)],
    ids=str,
)
def test_its_gradient_matches_finite_differences(gravity, n, particle_factor, memory):
    model = model_of(gravity, n, particle_factor=particle_factor, assignment="tsc", memory=memory)
    w, cotangent, direction = (noise(n, seed) for seed in (1, 2, 3))
    expected = slope_along(lambda x: (model(x) * cotangent).sum(), w, direction, 1e-8)
    pullback = model.vjp(w)[1]
    gradient = pullback(cotangent)
    assert (gradient * direction).sum() == pytest.approx(expected, rel=1e-6)
    np.testing.assert_array_equal(pullback(cotangent), gradient)


@pytest.mark.parametrize(
    ("zoom", "options", "message"),
    [
        (0, {}, "must lie in"),
        (1.5, {}, "must lie in"),
        (0.3, {}, "needs 8 voxels"),
        (0.5, {"lattice": "node"}, "centre"),
        (0.5, {"slabs": OneOfTwo()}, "no slabs"),
    ],
)
def test_impossible_zooms_are_refused(zoom, options, message):
    with pytest.raises(mc.InputError, match=message):
        model_of(mc.COLA(zoom=zoom), 16, **options)


def test_a_config_asks_for_it():
    plain, zoomed = (
        Job(load_config("manticore-local", changes)).model for changes in ([], ["gravity.zoom=0.5"])
    )
    assert zoomed.gravity == mc.COLA(20, 4, zoom=0.5)
    assert zoomed.replace(memory=0).bytes < 0.6 * plain.replace(memory=0).bytes
