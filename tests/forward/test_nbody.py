import itertools

import numpy as np
import pytest
from scipy.special import erfc

import manticore as mc
from manticore.compiled import core
from manticore.forward.gravity.nbody import Painting
from manticore.interop.initial_conditions import SimulationStart
from manticore.parallel import ALONE
from support import COSMOLOGY, noise, noise_for, paint, relative_error


def sites(n):
    return np.indices((n, n, n)) + 0.5


def forces(displacement, softening=0.1, dtype=np.float64):
    n = displacement.shape[1]
    simulation = getattr(core, f"NBody{8 * np.dtype(dtype).itemsize}")(ALONE, n, softening)
    x, u = displacement.astype(dtype), np.zeros(displacement.shape, dtype)
    simulation.load(x, u)
    simulation.step(0, 1)
    simulation.store(x, u)
    return u.reshape(3, -1).T


def ewald_forces(positions, box, softening):
    """With div A = −δ, for unit masses whose mean density is 1."""
    alpha, apart = 6 / box, positions - positions[:, None]
    apart -= box * np.rint(apart / box)
    r = np.linalg.norm(apart, axis=-1) + np.eye(len(positions))
    screened = erfc(alpha * r) + 2 * alpha * r / np.sqrt(np.pi) * np.exp(-((alpha * r) ** 2))
    strength = (screened - 1) / r**3 + 1 / np.maximum(r, softening) ** 3
    k = 2 * np.pi / box * np.array([m for m in itertools.product(range(-7, 8), repeat=3) if any(m)])
    squared, phases = (k**2).sum(axis=1), np.exp(1j * positions @ k.T)
    waves = (phases.sum(axis=0) * phases.conj()).imag * np.exp(-squared / (4 * alpha**2)) / squared
    return np.einsum("ij,ija->ia", strength, apart) / (4 * np.pi) + waves @ k / box**3


@pytest.mark.parametrize(("n", "dtype"), [(9, np.float64), (10, np.float32), (4, np.float64)])
def test_forces_match_an_ewald_sum(n, dtype):
    rng = np.random.default_rng(n)
    positions = rng.uniform(-n, 2 * n, (3, n**3))
    positions[:, ::2] = rng.normal(0.3, 0.5, (3, 1, n**3))[:, 0, ::2]  # a clump on the box's corner
    found = forces(positions.reshape(3, n, n, n) - sites(n), dtype=dtype)
    expected = ewald_forces(positions.T, n, 0.1)
    errors = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert np.median(errors) < 0.02
    assert relative_error(found, expected) < 0.02
    assert abs(found.sum(axis=0)).max() < 1e-5 * abs(found).sum()


def test_a_lattice_at_rest_feels_nothing():
    assert abs(forces(np.zeros((3, 6, 6, 6)))).max() < 1e-12


def test_a_plane_wave_follows_zeldovich():
    grid = mc.Grid(24, 200.0)
    k, q = grid.fundamental, grid.axis + grid.spacing / 2
    linear = 0.1 * np.cos(k * grid.axis)[:, None, None] * np.ones(grid.shape)
    start = SimulationStart(noise_for(linear, grid), grid, COSMOLOGY, 69.0, 2, 0)
    today, single = (
        mc.NBody(grid, COSMOLOGY, 1 / 70, steps=20, dtype=dtype).evolve(start.particles())
        for dtype in ("float64", "float32")
    )
    # Float32 pairs use an approximate inverse root, which differs between processors.
    assert relative_error(single["displacement"][0], today["displacement"][0]) < 1e-2
    expected = -0.1 * np.sin(k * q) / k
    assert relative_error(today["displacement"][0, :, 3, 5], expected) < 0.02
    rate = 100 * COSMOLOGY.growth.rates(1.0)[0]
    assert relative_error(today["velocity"][0, :, 3, 5], rate * expected) < 0.04
    assert abs(today["displacement"][1:]).max() < 0.05


@pytest.mark.slow
def test_a_cluster_has_the_dispersion_that_other_simulations_find():
    grid = mc.Grid(36, 48.0)
    bump = noise_for(2 * np.exp(-((grid.radii() / 11) ** 2)), grid)
    start = SimulationStart(noise(36) + bump, grid, COSMOLOGY, 69.0, 2, 0)
    today = mc.NBody(grid, COSMOLOGY, 1 / 70).evolve(start.particles())
    positions = today["displacement"] + (sites(36) - 18) * grid.spacing
    halo = mc.find_haloes(positions, today["velocity"], grid.box, start.particle_mass)[:1]
    assert halo.m200c[0] > 1e14
    within = np.linalg.norm(positions - halo.position.reshape(3, 1, 1, 1), axis=0) < halo.r200c
    dispersion = np.sqrt(today["velocity"][:, within].var(axis=1).mean())
    expected = 1082.9 * (halo.m200c[0] / 1e15) ** 0.3361  # Evrard et al. (2008), with a 4% scatter
    assert dispersion == pytest.approx(expected, rel=0.12)


def test_results_do_not_depend_on_threads_or_on_a_pause():
    grid, results, before = mc.Grid(20, 25.0), [], core.thread_count()
    start = SimulationStart(noise(20), grid, COSMOLOGY, 69.0, 2, 0).particles()
    for threads in (1, 3):
        core.set_thread_count(threads)
        results.append(mc.NBody(grid, COSMOLOGY, 1 / 70, steps=8).evolve(start))
    core.set_thread_count(before)

    first, second = (mc.NBody(grid, COSMOLOGY, 1 / 70, steps=8) for _ in range(2))
    first.start(start)
    for _ in range(5):
        first.advance()
    with pytest.raises(mc.InputError, match="not reached today"):
        first.particles()
    second.restore(first.state(), first.done)
    for _ in range(3):
        second.advance()
    for other in (results[1], second.particles()):
        np.testing.assert_equal(other, results[0])


@pytest.mark.parametrize("n", [5, 11, 16])
def test_painting_on_any_grid_matches_a_direct_sum(n):
    lattice, rng = mc.Grid(11, 50.0), np.random.default_rng(0)
    particles = {"displacement": rng.normal(0, 9, (3, 11, 11, 11))}
    particles["velocity"] = rng.normal(0, 300, (3, 11, 11, 11))
    cells = (sites(11) + particles["displacement"] / lattice.spacing) * n / 11
    fields = Painting(particles, lattice).fields(n)
    mass = paint(cells, n, "tsc")
    np.testing.assert_allclose(1 + fields["density"], mass, atol=2e-5)
    momentum = paint(cells, n, "tsc", particles["velocity"][1])
    assert relative_error(fields["velocity"][1] * mass, momentum) < 1.5e-3
