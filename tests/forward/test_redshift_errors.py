"""The blur along lines of sight, against closed forms and against scattered objects."""

import numpy as np
import pytest

import manticore as mc
from manticore.forward.redshift_errors import RedshiftErrors
from support import COSMOLOGY, noise, relative_error, slope_along

GRID, ERROR = mc.Grid(48, 4800.0), 0.04
POSITIONS = np.array(np.meshgrid(GRID.axis, GRID.axis, GRID.axis, indexing="ij"))


def blur(field, grid=GRID, error=ERROR):
    model = mc.ForwardModel(grid, COSMOLOGY, mc.LPT(), redshift_error=error, dtype="float64")
    return RedshiftErrors(model.setup)(field)


def test_a_clump_spreads_as_its_objects_do_when_their_redshifts_are_scattered():
    rng, centre, width = np.random.default_rng(0), np.array([900.0, -700.0, 800.0]), 130.0
    objects = centre + width * rng.standard_normal((10**6, 3))
    distance = np.linalg.norm(objects, axis=1)
    z = COSMOLOGY.redshift(distance)
    seen = COSMOLOGY.comoving_distance(z + ERROR * (1 + z) * rng.standard_normal(len(z)))
    expected = np.cov((objects * (seen / distance)[:, None]).T)

    clump = np.exp(-0.5 * ((POSITIONS.T - centre) ** 2).sum(axis=-1).T / width**2)
    spread = blur(clump)
    assert spread.sum() == pytest.approx(clump.sum(), rel=1e-13)
    points = POSITIONS.reshape(3, -1)
    mean = points @ spread.ravel() / spread.sum()
    found = (points * spread.ravel()) @ points.T / spread.sum() - np.outer(mean, mean)
    before = width**2 * np.eye(3)
    assert relative_error(found - before, expected - before) < 0.05


@pytest.mark.parametrize("of_nyquist", [0.25, 0.5])
def test_a_radial_wave_is_damped_by_a_gaussian(of_nyquist):
    error, k, radii = 0.025, of_nyquist * np.pi / GRID.spacing, GRID.radii()
    wave, shell = np.sinc(k * radii / np.pi), (radii > 1200) & (radii < 2000)
    z = COSMOLOGY.redshift(radii)
    step = COSMOLOGY.comoving_distance(z + 1e-4) - radii
    damping = np.exp(-0.5 * (k * error * (1 + z) * step / 1e-4) ** 2)
    assert relative_error(blur(wave, error=error)[shell], (damping * wave)[shell]) < 0.015


def test_a_field_that_depends_on_direction_alone_is_kept():
    radii = np.maximum(GRID.radii(), 1)
    field, shell = POSITIONS[0] * POSITIONS[2] / radii**2, (radii > 1000) & (radii < 1600)
    assert relative_error(blur(field)[shell], field[shell]) < 1e-5


@pytest.mark.parametrize("n", [2, 5, 16])
def test_it_is_symmetric_and_never_amplifies(n):
    grid, (first, second) = mc.Grid(n, 20.0 * n), (noise(n, seed) for seed in (1, 2))
    blurred = blur(first, grid)
    assert (blurred * second).sum() == pytest.approx((first * blur(second, grid)).sum(), rel=1e-11)
    assert blurred.var() < first.var()


def test_the_models_gradient_and_its_sharp_fields():
    sharp = mc.ForwardModel(mc.Grid(12, 400.0), COSMOLOGY, mc.LPT(2), rsd=True, dtype="float64")
    model, (w, direction, cotangent) = (
        sharp.replace(redshift_error=0.01),
        (noise(12, i) for i in range(3)),
    )
    density, pullback = model.vjp(w)
    assert density.var() < 0.7 * sharp(w).var()
    expected = slope_along(lambda x: (model(x) * cotangent).sum(), w, direction)
    assert (pullback(cotangent) * direction).sum() == pytest.approx(expected, rel=2e-8)
    np.testing.assert_equal(model.fields(w), sharp.fields(w))


@pytest.mark.parametrize(("error", "message"), [(-0.1, "σ_z"), (np.nan, "σ_z"), (0.2, "voxels")])
def test_impossible_errors_are_refused(error, message):
    with pytest.raises(mc.InputError, match=message):
        mc.ForwardModel(mc.Grid(32, 100.0), COSMOLOGY, mc.LPT(), redshift_error=error)
