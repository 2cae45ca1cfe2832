"""The forward model against closed forms and direct sums."""

import numpy as np
import pytest

import manticore as mc
from manticore.fourier import mode_counts
from support import COSMOLOGY, noise, noise_for, paint, relative_error, stencil, wavevectors

EINSTEIN_DE_SITTER = mc.Cosmology.named("des-y3", omega_m=1.0)


def model_of(gravity, n=16, cosmology=COSMOLOGY, spacing=8.0, **options):
    return mc.ForwardModel(mc.Grid(n, spacing * n), cosmology, gravity, dtype="float64", **options)


def sites(model):
    """In voxels from the box's corner."""
    m = model.grid.n * model.particle_factor
    return (np.indices((m, m, m)) + 0.5 * (model.lattice == "centre")) / model.particle_factor


@pytest.mark.parametrize("n", [7, 12])
def test_linear_field_follows_its_definition(n):
    model, w = model_of(mc.Linear(), n), noise(n)
    power = COSMOLOGY.linear_power(np.linalg.norm(wavevectors(model.grid), axis=0))
    expected = np.fft.ifftn(np.fft.fftn(w) * np.sqrt(power * n**3 / model.grid.box**3)).real
    np.testing.assert_allclose(model(w), expected, atol=1e-13)
    np.testing.assert_allclose(model.initial_density(w), expected, atol=1e-13)


@pytest.mark.parametrize("n", [2, 5, 8, 9])
def test_power_sums_obey_parseval_and_count_every_mode(n):
    w, k = noise(n), np.rint(wavevectors(mc.Grid(n, 2 * np.pi))).astype(int)
    squares, sums = (k**2).sum(axis=0).ravel(), model_of(mc.Linear(), n).isotropic.power(w)
    np.testing.assert_allclose(
        sums, np.bincount(squares, abs(np.fft.fftn(w).ravel()) ** 2) / n**3, rtol=1e-13
    )
    assert sums.sum() == pytest.approx((w**2).sum(), rel=1e-13)
    np.testing.assert_array_equal(mode_counts(n), np.bincount(squares))


@pytest.mark.parametrize("lattice", ["node", "centre"])
@pytest.mark.parametrize(("n", "particle_factor"), [(12, 1), (9, 1), (8, 2), (7, 3)])
def test_2lpt_of_two_crossed_waves(n, particle_factor, lattice):
    model = model_of(
        mc.LPT(2), n, EINSTEIN_DE_SITTER, particle_factor=particle_factor, lattice=lattice
    )
    a, b, k = 0.3, 0.2, model.grid.fundamental
    x, _, z = np.indices((n, n, n)) * model.grid.spacing
    w = noise_for(a * np.cos(k * x) + b * np.cos(2 * k * z), model.grid, EINSTEIN_DE_SITTER)

    x, _, z = sites(model) * model.grid.spacing
    first = np.array([-a / k * np.sin(k * x), 0 * x, -b / (2 * k) * np.sin(2 * k * z)])
    second = np.array(
        [np.sin(k * x) * np.cos(2 * k * z), 0 * x, 2 * np.cos(k * x) * np.sin(2 * k * z)]
    )
    second *= -3 / 7 * a * b / (5 * k)
    particles = model.particles(w)
    np.testing.assert_allclose(particles["displacement"], first + second, atol=1e-11)
    np.testing.assert_allclose(particles["velocity"], 100 * (first + 2 * second), atol=1e-9)


@pytest.mark.parametrize("assignment", ["cic", "tsc"])
@pytest.mark.parametrize(
    ("n", "particle_factor", "lattice"), [(9, 1, "centre"), (6, 2, "node"), (3, 3, "centre")]
)
def test_painted_fields_match_a_direct_sum(assignment, n, particle_factor, lattice):
    options = {"particle_factor": particle_factor, "lattice": lattice, "assignment": assignment}
    model, w = model_of(mc.COLA(2), n, spacing=4.0, **options), noise(n)
    particles, fields = model.particles(w), model.fields(w)
    cells = sites(model) + particles["displacement"] / model.grid.spacing
    mass = paint(cells, n, assignment)
    np.testing.assert_allclose(1 + model(w), mass, atol=1e-12)
    np.testing.assert_allclose(1 + fields["density"], mass, atol=1e-12)
    filled = mass > 0.5
    for ours, velocity in zip(fields["velocity"], particles["velocity"], strict=True):
        expected = paint(cells, n, assignment, velocity)[filled] / mass[filled]
        np.testing.assert_allclose(ours[filled], expected, atol=0.005 * abs(velocity).max())


@pytest.mark.parametrize("a", [1.0, 0.4])
def test_a_zeldovich_particle_moves_by_f_psi_in_redshift_space(a):
    model, w = model_of(mc.LPT(1), 10, rsd=True, scale_factor=a), noise(10)
    psi = model.particles(w)["displacement"] / model.grid.spacing
    d = COSMOLOGY.growth.factors([a / 1.0001, a])[0]
    f, r = np.log(d[1] / d[0]) / np.log(1.0001), sites(model) + psi - 5
    shifted = sites(model) + psi + f * (psi * r).sum(axis=0) * r / (r * r).sum(axis=0)
    np.testing.assert_allclose(1 + model(w), paint(shifted, 10), atol=3e-4)
    np.testing.assert_allclose(
        1 + model.fields(w)["density"], paint(sites(model) + psi, 10), atol=1e-12
    )


@pytest.mark.parametrize("lattice", ["node", "centre"])
@pytest.mark.parametrize("gravity", [mc.LPT(2), mc.BullFrog(3), mc.COLA(3)])
def test_zero_noise_stays_uniform_with_a_particle_at_the_observer(gravity, lattice):
    model = mc.ForwardModel(mc.Grid(8, 80.0), COSMOLOGY, gravity, lattice=lattice, rsd=True)
    density, pullback = model.vjp(np.zeros((8, 8, 8)))
    assert abs(density).max() < 1e-5
    assert np.isfinite(pullback(noise(8))).all()


@pytest.mark.parametrize(("force_factor", "particle_factor"), [(1, 1), (2, 1), (3, 2), (1, 2)])
def test_bullfrog_matches_a_plain_numpy_simulation(force_factor, particle_factor):
    n, mesh, w = 6, 6 * force_factor, noise(6)
    options = {"cosmology": EINSTEIN_DE_SITTER, "particle_factor": particle_factor}
    start = model_of(mc.LPT(2), n, scale_factor=1 / 3, **options).particles(w)
    x, v = start["displacement"] / 8, start["velocity"] / (8 * 100 / 3**0.5)  # voxels; v = dx/dD

    k_squared = (wavevectors(mc.Grid(mesh, mesh)) ** 2).sum(axis=0)
    k_squared[0, 0, 0] = np.inf
    origin = 0.5 * np.gcd(force_factor, particle_factor) / particle_factor
    for alpha, middle in ((5 / 17, 1 / 2), (67 / 127, 5 / 6)):  # the published values of α
        x = x + v / 6
        cells = (np.indices(x.shape[1:]) / particle_factor + x) * force_factor + origin
        phi = np.fft.ifftn(-np.fft.fftn(paint(cells, mesh)) / k_squared).real
        for axis in range(3):
            near, far = (np.roll(phi, -s, axis) - np.roll(phi, s, axis) for s in (1, 2))
            pull = sum(
                weight * (far - 8 * near)[nodes] / 12 for nodes, weight in stencil(cells, mesh)
            )
            v[axis] = alpha * v[axis] + (1 - alpha) * pull / force_factor / middle
        x = x + v / 6

    ours = model_of(mc.BullFrog(2, force_factor, 1 / 3), n, **options).particles(w)
    np.testing.assert_allclose(ours["displacement"], 8 * x, atol=1e-9)
    np.testing.assert_allclose(ours["velocity"], 800 * v, atol=2e-7)


def test_integrators_converge_to_one_solution():
    results = [
        model_of(gravity, 12).particles(noise(12))
        for gravity in (mc.BullFrog(200, 2, 0.1), mc.COLA(200, 2, 0.1), mc.Leapfrog(400, 2, 0.1))
    ]
    for other in results[1:]:
        assert relative_error(other["displacement"], results[0]["displacement"]) < 6e-5
        assert relative_error(other["velocity"], results[0]["velocity"]) < 6e-5


@pytest.mark.slow
@pytest.mark.parametrize(
    "gravity", [mc.Linear(), mc.LPT(1), mc.BullFrog(3), mc.COLA(3), mc.Leapfrog(200)]
)
def test_a_long_faint_wave_grows_and_flows_as_in_linear_theory(gravity):
    model = model_of(gravity, 32, assignment="tsc", scale_factor=0.8)
    k, y = model.grid.fundamental, np.indices((32, 32, 32))[1] * model.grid.spacing
    fields = model.fields(noise_for(1e-3 * np.cos(k * y), model.grid))
    growth = COSMOLOGY.growth
    speed = 100 * 0.8 * growth.expansion_rate(0.8) * growth.rates(0.8)[0] * 1e-3 / k
    assert relative_error(fields["density"], 1e-3 * growth.factors(0.8)[0] * np.cos(k * y)) < 0.003
    assert (
        relative_error(fields["velocity"], speed * np.array([0 * y, -np.sin(k * y), 0 * y])) < 0.006
    )


def test_an_off_centre_peak_stays_in_its_voxel():
    model, peak = model_of(mc.BullFrog(4), 16), np.zeros((16, 16, 16))
    peak[3, 12, 7] = 3
    density = model(noise_for(peak, model.grid))
    assert np.unravel_index(density.argmax(), density.shape) == (3, 12, 7)
    assert density[2, 12, 7] == pytest.approx(density[4, 12, 7], abs=1e-13)
    assert model.grid.voxels(np.array([-40.0, 32.0, -8.0])) == density.argmax()


def test_empty_voxels_have_a_finite_velocity():
    fields = mc.ForwardModel(mc.Grid(24, 40.0), COSMOLOGY, mc.BullFrog(5)).fields(noise(24))
    assert (fields["density"] == -1).any()
    assert abs(fields["velocity"]).max() < 2000
