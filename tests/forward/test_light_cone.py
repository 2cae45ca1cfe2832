import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM

import manticore as mc
from support import COSMOLOGY, noise, relative_error, slope_along, wavevectors

BACKGROUND = FlatLambdaCDM(H0=100, Om0=COSMOLOGY.omega_m)
REDSHIFTS = np.expm1(np.linspace(0, 3, 20_001))


def pair(grid, order, z, **options):
    """A light cone, and the snapshot at redshift `z`."""
    options = {"dtype": "float64"} | options
    return (
        mc.ForwardModel(grid, COSMOLOGY, mc.LPT(order, light_cone=True), **options),
        mc.ForwardModel(grid, COSMOLOGY, mc.LPT(order), scale_factor=1 / (1 + z), **options),
    )


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("lattice", "factor"), [("centre", 1), ("node", 1), ("centre", 2)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 2e-6), ("float32", 4e-6)])
def test_each_particle_is_at_the_epoch_of_its_site(order, lattice, factor, dtype, tolerance):
    grid, white = mc.Grid(10, 10_000.0), 300 * noise(10)
    sites = np.indices((10 * factor,) * 3) + 0.5 * (lattice == "centre")
    distance = np.linalg.norm(sites * 1000 / factor - 5000, axis=0)
    for wanted in (1000, 3000, 4400, 7000):
        radius = distance.flat[abs(distance - wanted).argmin()]
        z = np.interp(radius, BACKGROUND.comoving_distance(REDSHIFTS).value, REDSHIFTS)
        options = {"lattice": lattice, "particle_factor": factor, "dtype": dtype}
        cone, snapshot = (m.particles(white) for m in pair(grid, order, z, **options))
        for name in ("displacement", "velocity"):
            found, expected = (x[name][:, abs(distance - radius) < 1e-6] for x in (cone, snapshot))
            assert relative_error(found, expected) < tolerance


@pytest.mark.slow
@pytest.mark.parametrize("rsd", [False, True])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("z", [0.3, 0.6])
def test_a_thin_shell_equals_the_snapshot_at_its_epoch(z, order, rsd):
    """They differ by the growth across the shell, and by terms of order v/c."""
    grid, white = mc.Grid(96, 3750.0), noise(96)
    cone, snapshot = pair(grid, order, z, rsd=rsd)
    shell = abs(grid.radii() - BACKGROUND.comoving_distance(z).value) < grid.spacing / 4
    assert relative_error(cone(white)[shell], snapshot(white)[shell]) < 0.006
    today = snapshot.replace(scale_factor=1)
    assert relative_error(cone(white)[shell], today(white)[shell]) > 0.07
    velocities = [model.fields(white)["velocity"][:, shell] for model in (cone, snapshot)]
    assert relative_error(*velocities) < 0.002


def test_the_painted_field_follows_the_linear_one_at_three_quarters_of_nyquist():
    grid, white = mc.Grid(64, 64 * 10_000 / 256), noise(64)
    model = mc.ForwardModel(grid, COSMOLOGY, mc.LPT(1, light_cone=True))
    growth = COSMOLOGY.growth.factors(1 / (1 + COSMOLOGY.redshift(grid.radii())))[0]
    k = np.linalg.norm(wavevectors(grid), axis=0) / grid.fundamental
    fields = model(white), growth * model.initial_density(white)
    painted, linear = (np.fft.fftn(field)[abs(k - 24) < 0.5] for field in fields)
    assert np.vdot(painted, linear).real / np.linalg.norm(painted) / np.linalg.norm(linear) > 0.98


@pytest.mark.parametrize("rsd", [False, True])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("n", "factor"), [(8, 1), (7, 1), (5, 2)])
def test_the_adjoint_matches_finite_differences(n, factor, order, rsd):
    """The noise is raised until particles move by a good part of a voxel."""
    model = pair(mc.Grid(n, 10_000.0), order, 0, particle_factor=factor, rsd=rsd)[0]
    white, cotangent, direction = 3000 * noise(n, 1), noise(n, 2), 3000 * noise(n, 3)
    assert 0.2 < model(white).std() < 3
    expected = slope_along(lambda x: (model(x) * cotangent).sum(), white, direction, 1e-7)
    assert (model.vjp(white)[1](cotangent) * direction).sum() == pytest.approx(expected, rel=5e-7)


def test_a_light_cone_has_no_other_epoch():
    with pytest.raises(mc.InputError, match="ends today"):
        mc.ForwardModel(mc.Grid(8, 100.0), COSMOLOGY, mc.LPT(1, True), scale_factor=0.5)
