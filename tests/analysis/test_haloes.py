import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import manticore as mc
from manticore.analysis.clusters import abundance
from manticore.compiled import core
from manticore.cosmology.halo_model import m200c_from_m500c, tinker_abundance
from manticore.interop.initial_conditions import SimulationStart
from manticore.resimulation.box import positions_of
from support import COSMOLOGY, noise, random_haloes

CRITICAL = 2.775e11


def wrapped(apart, box):
    return (apart + box / 2) % box - box / 2


def brute_force(x, v, box, mass):
    """Rows of position, velocity and the two counts, from the table of all distances."""
    r = np.sqrt(sum(wrapped(axis - axis[:, None], box) ** 2 for axis in x.T))
    link = 0.2 * box / np.cbrt(len(x))
    labels, rows = connected_components(r <= link)[1], []
    for label in np.flatnonzero(np.bincount(labels) >= 20):
        members = np.flatnonzero(labels == label)
        centre = members[(1 / np.hypot(r[np.ix_(members, members)], link / 2)).sum(axis=1).argmax()]
        order = np.argsort(r[centre])
        density = mass * np.arange(10, len(x) + 1) / (4 / 3 * np.pi * r[centre, order[9:]] ** 3)
        passed = [np.argmax(density < delta * CRITICAL * 1.000132) for delta in (200, 500)]
        counts = [9 + count if count else 0 for count in passed]
        if counts[0]:
            rows.append([*wrapped(x[centre], box), *v[order[: counts[0]]].mean(axis=0), *counts])
    return np.array(rows)


@pytest.mark.slow
def test_the_finder_matches_a_brute_force_one():
    grid = mc.Grid(16, 12.0)
    start = SimulationStart(1.5 * noise(16, 3), grid, COSMOLOGY, 69.0, 2, 0)
    today = mc.NBody(grid, COSMOLOGY, 1 / 70).evolve(start.particles())
    x, v, mass = positions_of(today, grid), today["velocity"], start.particle_mass
    expected = brute_force(x.reshape(3, -1).T.astype(float), v.reshape(3, -1).T, grid.box, mass)
    assert len(expected) >= 8

    before = core.thread_count()
    for threads in (1, 3):
        core.set_thread_count(threads)
        found = mc.find_haloes(x, v, grid.box, mass)
        rows = np.c_[found.position, found.velocity, found.m200c / mass, found.m500c / mass]
        np.testing.assert_allclose(*(r[np.argsort(r[:, 0])] for r in (rows, expected)), atol=1e-3)
        assert (np.diff(found.m200c) <= 0).all()
    core.set_thread_count(before)


def enclosed_share(x, concentration):
    def mu(y):
        return np.log1p(y) - y / (1 + y)

    return mu(concentration * x) / mu(concentration)


def nfw_radii(count, concentration):
    """In R200c, out to 1.5 of it, with `count` particles inside 1."""
    x = np.linspace(0, 1.5, 5000)
    inside = count * enclosed_share(x, concentration)
    return np.interp(np.arange(0.5, inside[-1]), inside, x)


def test_planted_nfw_haloes_are_recovered_across_the_edges():
    box, rng = 60.0, np.random.default_rng(1)
    mass = COSMOLOGY.omega_m * CRITICAL * box**3 / 200_000
    centres = np.array(
        [[29.9, -29.8, 30.0], [-29.7, 5.0, -8.0], [3.0, 29.95, -29.9], [1.0, 2.0, 3.0]]
    )
    counts, velocities = np.array([9000, 4000, 1500, 600]), rng.normal(0, 400, (4, 3))
    x, v = [], []
    for centre, count, velocity in zip(centres, counts, velocities, strict=True):
        radii = nfw_radii(count, 5) * np.cbrt(count * mass / (800 / 3 * np.pi * CRITICAL))
        directions = rng.standard_normal((len(radii), 3))
        x.append(centre + directions * (radii / np.linalg.norm(directions, axis=1))[:, None])
        v.append(velocity + rng.normal(0, 300, (len(radii), 3)))
    rest = 200_000 - sum(map(len, x))
    x, v = np.vstack([*x, rng.uniform(-30, 30, (rest, 3))]), np.vstack([*v, np.zeros((rest, 3))])

    found = mc.find_haloes(wrapped(x, box).T, v.T, box, mass)
    assert len(found) == 4
    np.testing.assert_allclose(found.m200c, counts * mass, rtol=0.01)
    radii = np.linspace(0.3, 1, 1000)
    share = np.interp(-2.5, -enclosed_share(radii, 5) / radii**3, enclosed_share(radii, 5))
    np.testing.assert_allclose(found.m500c, share * counts * mass, rtol=0.015)
    assert (
        np.linalg.norm(wrapped(found.position - centres, box), axis=1) < 0.06 * found.r200c
    ).all()
    np.testing.assert_allclose(found.velocity, velocities, atol=35)


def test_no_haloes_and_bad_particles():
    x = np.random.default_rng(0).uniform(-5, 5, (3, 500))
    assert len(mc.find_haloes(x, x, 10.0, 1e11)) == 0
    with pytest.raises(mc.InputError, match="same shape"):
        mc.find_haloes(x.T, x.T, 10.0, 1e11)
    with pytest.raises(mc.InputError, match="finite"):
        mc.find_haloes(x * np.nan, x, 10.0, 1e11)


@pytest.fixture
def colossus():
    from colossus.cosmology import cosmology

    c = COSMOLOGY
    parameters = {"H0": 100 * c.h, "Om0": c.omega_m, "Ob0": c.omega_b, "ns": c.n_s}
    yield cosmology.setCosmology("test", flat=True, sigma8=c.sigma8, persistence="", **parameters)
    cosmology.setCurrent(None)


def test_tinkers_abundance_agrees_with_colossus_own_integral(colossus):
    from colossus.cosmology import cosmology
    from colossus.lss.mass_function import massFunction

    masses = np.geomspace(1e13, 1e16, 400)
    slope = massFunction(masses, 0, mdef="200c", model="tinker08", q_out="dndlnM")
    expected = [np.trapezoid(slope[i:], np.log(masses[i:])) for i in (0, 133, 266)]
    np.testing.assert_allclose(tinker_abundance(COSMOLOGY, masses[[0, 133, 266]]), expected, 0.01)
    assert cosmology.getCurrent() is colossus


def test_m500c_converts_as_for_an_nfw_halo(colossus):
    from colossus.halo.concentration import concentration

    m200c, radii = np.array([3e13, 4e14, 1.5e15]), np.linspace(0.3, 1, 4000)
    m500c = [
        m * np.interp(-2.5, -enclosed_share(radii, c) / radii**3, enclosed_share(radii, c))
        for m, c in zip(m200c, concentration(m200c, "200c", 0, "bhattacharya13"), strict=True)
    ]
    np.testing.assert_allclose(m200c_from_m500c(COSMOLOGY, np.array(m500c)), m200c, rtol=2e-4)


def test_counts_in_boxes_and_spheres():
    boxes, edges = [random_haloes(3000, 200.0, seed) for seed in (0, 1)], [1e14, 2e14, np.inf]
    light = boxes[1].m200c < 2e14
    np.testing.assert_array_equal(
        abundance.in_boxes(boxes, edges)[1], [light.sum(), (~light).sum()]
    )
    near = np.linalg.norm(boxes[1].position, axis=1) < 70
    np.testing.assert_array_equal(
        abundance.around_observer(boxes, edges, 70)[1],
        [(near & light).sum(), (near & ~light).sum()],
    )
    random = abundance.in_random_spheres(boxes, edges, 40).sum(axis=1)
    assert len(random) == 500
    assert random.mean() == pytest.approx(3000 * 4 / 3 * np.pi * 0.2**3, rel=0.02)
    assert random.var() == pytest.approx(random.mean(), rel=0.4)
    with pytest.raises(mc.InputError, match="half the box"):
        abundance.around_observer(boxes, edges, 101)


@pytest.mark.slow
@pytest.mark.parametrize("controls", [1, 2])
def test_spheres_in_few_controls_scatter_as_those_of_independent_boxes(controls):
    """The spheres fill half of a box, whose fixed total alone would halve the variance."""
    edges, ratios = [1e14, 4e14, np.inf], []
    for trial in range(60):
        boxes = [random_haloes(200, 200.0, [trial, index]) for index in range(controls)]
        counts = abundance.in_random_spheres(boxes, edges, 100, seed=trial)
        ratios.append(counts.var(axis=0) / counts.mean(axis=0))
    np.testing.assert_allclose(np.mean(ratios, axis=0), 1, atol=0.1)
