"""The Gaussian likelihood, foregrounds, f_NL and σ₈, against their definitions."""

import healpy
import numpy as np
import pytest
from scipy import stats

import manticore as mc
from manticore.galaxies.foregrounds import voxel_templates
from manticore.survey.sky_map import pixel_directions
from manticore.terms.primordial import PrimordialField
from support import COSMOLOGY, noise, relative_error, slope_along, small_selection, wavevectors

DIRECTIONS = pixel_directions(16)
FOREGROUNDS = [
    mc.Foreground("dust", mc.SkyMap(3 + DIRECTIONS[:, 0])),
    mc.Foreground("stars", mc.SkyMap(np.exp(DIRECTIONS[:, 1] ** 2), "galactic"), log=True),
]
BOTH = mc.Primordial(f_nl=True, sigma8=True)


def varied(posterior):
    theta = posterior.initial_theta()
    return theta + 0.05 * np.random.default_rng(0).standard_normal(theta.shape)


@pytest.mark.parametrize("likelihood", [mc.Poisson(), mc.GeneralisedPoisson()], ids=["p", "gp"])
def test_with_no_modulation_the_direct_sum_is_the_histograms(mock_survey, likelihood):
    model, mock, survey = mock_survey
    plain = mc.Posterior(model, survey, likelihood=likelihood)
    direct = mc.Posterior(model, survey, likelihood=likelihood, primordial=mc.Primordial(f_nl=True))
    theta, w = varied(plain), mock.truth["noise"]
    expected, found = plain(w, theta), direct(w, theta, [0.0])
    assert found.log_density == pytest.approx(expected.log_density, abs=1e-3)
    assert relative_error(found.gradient, expected.gradient) < 1e-4
    assert relative_error(found.theta_gradient, expected.theta_gradient) < 1e-4


def test_linear_bias_with_gaussian_errors(mock_survey):
    model, mock, survey = mock_survey
    model = model.replace(gravity=mc.Linear(), rsd=False, scale_factor=0.05)
    posterior = mc.Posterior(model, survey, bias=mc.LinearBias(), likelihood=mc.Gaussian())
    theta, density = varied(posterior), model(mock.truth["noise"]).ravel()
    expected = 0
    for column, (log_nbar, b, log_noise) in zip(survey.active, theta.T, strict=True):
        response, counts = (
            m[:, [column]].toarray()[:, 0] for m in (survey.response, survey.counts)
        )
        seen, uniform = response > 0, np.exp(log_nbar) * response
        errors = np.sqrt(uniform * np.exp(log_noise))
        bent = 1 + b * density + np.hypot(1 + b * density, 0.1)
        mean = uniform * bent / bent.mean()
        expected += stats.norm.logpdf(counts[seen], mean[seen], errors[seen]).sum()
    found = posterior(mock.truth["noise"], theta).log_likelihood
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "laws",
    [(mc.LinearBias(), mc.Gaussian()), (mc.BrokenPowerLaw(), mc.GeneralisedPoisson())],
    ids=["gaussian", "generalised"],
)
def test_every_gradient_matches_finite_differences(mock_survey, laws):
    model, _, survey = mock_survey
    options = {"bias": laws[0], "likelihood": laws[1], "foregrounds": FOREGROUNDS}
    posterior = mc.Posterior(
        model.replace(redshift_error=0.002), survey, primordial=BOTH, **options
    )
    arguments = [0.3 * noise(16, 1), varied(posterior), np.array([800.0, 0.7])]
    result, rng = posterior(*arguments), np.random.default_rng(3)
    directions = [(0, noise(16, 2)), (2, np.array([1e3, 0])), (2, np.array([0, 1.0]))]
    rows = np.eye(len(arguments[1]))[..., None] * rng.standard_normal(arguments[1].shape)
    gradients = result.gradient, result.theta_gradient, result.primordial_gradient
    for index, direction in [*directions, *((1, row) for row in rows)]:

        def value(x, index=index):
            return posterior(*arguments[:index], x, *arguments[index + 1 :]).log_density

        expected = slope_along(value, arguments[index], direction)
        assert (gradients[index] * direction).sum() == pytest.approx(expected, rel=2e-5)
    steering = posterior.conditional(result).gradient(arguments[1])
    np.testing.assert_allclose(steering, result.theta_gradient)


def test_a_template_is_standardised_and_follows_its_frame():
    selection, grid = small_selection(flux_bins=[mc.FluxBin(8, 12.5)]), mc.Grid(16, 140.0)
    pole = healpy.pix2vec(64, np.arange(12 * 64**2))[2]
    foreground = mc.Foreground("latitude", mc.SkyMap(7 + 2 * pole, "galactic"))
    response = mc.survey.response.voxel_responses(selection, grid, COSMOLOGY).tocsc()
    found = voxel_templates([foreground], selection, grid, COSMOLOGY, response, [0, 1])[0][0]
    positions = grid.positions(response[:, [0]].indices)
    distance, towards_pole = np.linalg.norm(positions, axis=1), [-0.86767, -0.19808, 0.45598]
    far = (distance > 30) & (distance < 50)
    expected = 3**0.5 * positions[far] @ towards_pole / distance[far]
    assert abs(found[far] - expected).max() < 0.03


@pytest.mark.slow
def test_a_mocks_counts_follow_its_foreground():
    model = mc.ForwardModel(mc.Grid(24, 140.0), COSMOLOGY, mc.Linear(), scale_factor=1e-3)
    selection, laws = small_selection(flux_bins=[mc.FluxBin(8, 12.5)]), {"bias": mc.PowerLaw()}
    laws |= {"likelihood": mc.Poisson(), "foregrounds": FOREGROUNDS[:1]}
    catalogue = mc.make_mock(
        model, selection, seed=0, total=2e5, parameters={"foreground_dust": -0.2}, **laws
    ).catalogue
    x, slope = np.cos(np.radians(catalogue.dec)) * np.cos(np.radians(catalogue.ra)), -0.2 * 3**0.5
    assert x.mean() == pytest.approx(1 / np.tanh(slope) - 1 / slope, abs=0.006)


@pytest.mark.parametrize(
    ("values", "log", "message"),
    [
        (np.ones(48), False, "the same"),
        (np.arange(48.0), True, "positive"),
        (np.full(48, np.nan), False, "finite"),
    ],
)
def test_a_useless_template_is_refused(values, log, message):
    with pytest.raises(mc.InputError, match=message):
        mc.Foreground("x", mc.SkyMap(values), log).template(small_selection())


@pytest.mark.slow
def test_the_potential_has_the_primordial_spectrum():
    """In the matter era Φ = (3/5) ζ, and ζ has the amplitude A_s at 0.05/Mpc."""
    pytest.importorskip("classy")
    cosmology, grid = mc.Cosmology.named("planck-2018", spectrum="class"), mc.Grid(16, 4000.0)
    model, w = mc.ForwardModel(grid, cosmology, mc.Linear(), dtype="float64"), noise(16)
    phi = PrimordialField(model)(w, {"f_nl": 1.0}).potential
    k = np.linalg.norm(wavevectors(grid), axis=0).ravel()[1:]
    power = (np.fft.fftn(phi) / np.fft.fftn(w)).real.ravel()[1:] ** 2 * grid.spacing**3
    tilt = (k * cosmology.h / 0.05) ** (cosmology.n_s - 1)
    np.testing.assert_allclose(power, 0.36 * 2 * np.pi**2 / k**3 * cosmology.a_s * tilt, rtol=0.01)


def test_f_nl_adds_the_square_of_the_potential_and_sigma8_scales_it():
    model = mc.ForwardModel(mc.Grid(16, 900.0), COSMOLOGY, mc.Linear(), dtype="float64")
    field, w = PrimordialField(model), noise(16)

    def potential(of):
        return field(of, {"f_nl": 1.0}).potential

    phi = 0.5 * potential(w)
    seeds = field(w, {"f_nl": 500.0, "sigma8": COSMOLOGY.sigma8 / 2})
    assert relative_error(potential(seeds.noise) - phi, 500 * (phi**2 - phi.var())) < 1e-3
    assert np.corrcoef(phi.ravel(), model(w).ravel())[0, 1] > 0.3


def test_the_scale_dependent_bias_is_dalals():
    """Δb = 3 f_NL (b − p) δ_c Ω_m H₀² / (c² k² T D), with D = a at early times."""
    grid, f_nl, b = mc.Grid(16, 20000.0), 10.0, 2.5
    model = mc.ForwardModel(grid, COSMOLOGY, mc.Linear(), dtype="float64")
    selection = small_selection(max_distance=8000.0, flux_bins=[mc.FluxBin(5, 30)])
    laws = {"bias": mc.LinearBias(), "likelihood": mc.Poisson()}
    catalogue = mc.make_mock(model, selection, seed=0, total=1000, **laws).catalogue
    survey = mc.Survey(catalogue, selection, grid, COSMOLOGY)
    posterior = mc.Posterior(model, survey, primordial=mc.Primordial(f_nl=True, p=1.6), **laws)
    theta = posterior.initial_theta()
    theta[1] = b
    w = 1e-3 * np.broadcast_to(np.cos(grid.fundamental * grid.axis), grid.shape)
    (voxels, plain), (_, biased) = (
        next(posterior.counts.expected_counts(posterior(w, theta, [f]).state, theta))
        for f in (0, f_nl)
    )
    density = model(w).ravel()[voxels]
    found = np.log(biased / plain) @ density / (density @ density)
    k = grid.fundamental
    transfer = np.sqrt(np.divide(*COSMOLOGY.linear_power([k, 1e-6])) * (1e-6 / k) ** COSMOLOGY.n_s)
    poisson = (2997.92 * k) ** 2 * transfer * COSMOLOGY.growth.suppression
    assert found == pytest.approx(
        3 * f_nl * (b - 1.6) * 1.686 * COSMOLOGY.omega_m / poisson, rel=0.02
    )
