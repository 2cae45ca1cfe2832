"""The pooled galaxy model, against SciPy, direct integrals and mocks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, ndimage, stats

import manticore as mc
from manticore.galaxies.pooled.sample import FluxLimitedSample
from manticore.posterior.checking import check_gradient
from support import COSMOLOGY, noise, relative_error, small_selection
from threaded import on_ranks

GRID = mc.Grid(16, 140.0)
EDGES = [-25, -24, -23, -22, -21, -20]
TRUE = {
    "alpha": 0.8,
    "luminosity_bias": 0.15,
    "bend": -0.1,
    "lagrangian_bias": 0.3,
    "sharpening": 0.12,
    "radial_blur": 0.2,
    "edge_loss": 0.4,
    "flow_response": -0.5,
    "log_variance": -1.2,
    "variance_by_density": -0.4,
    "variance_by_edge": 0.6,
    "variance_by_count": -0.4,
}


def model_of(grid=GRID, **options):
    options = {"assignment": "tsc", "rsd": True, "dtype": "float64"} | options
    return mc.ForwardModel(grid, COSMOLOGY, mc.BullFrog(2), **options)


def posterior_of(model, catalogue, selection):
    survey = mc.Survey(catalogue, selection, model.grid, COSMOLOGY, slabs=model.slabs)
    return mc.Posterior(model, survey, pooled=mc.PooledModel())


@pytest.fixture(scope="module")
def selection():
    return small_selection(absolute_magnitude_edges=EDGES)


@pytest.fixture(scope="module")
def mock(selection):
    return mc.make_mock(model_of(), selection, pooled=mc.PooledModel(), seed=2, parameters=TRUE)


def rates_as_documented(model, sample, w, p):
    """λ and the variance of g, with SciPy's stencils."""
    wanted = [mc.Painted(name, "observed") for name in ("density", "linear_density", "momentum")]
    fields = model.evaluate(w, wanted)
    contrast, linear, momentum = (fields[name] for name in wanted)
    rho = 1.01 + contrast
    log_rho, shape = np.log(rho), contrast.shape
    outward = np.array(np.meshgrid(*model.grid.axes, indexing="ij"))
    outward /= np.maximum(np.linalg.norm(outward, axis=0), 1e-9)

    def along(field, axis, weights=(-0.5, 0, 0.5)):
        return ndimage.correlate1d(field, weights, axis, mode="wrap")

    hessian = [
        [along(log_rho, a, (1, -2, 1)) if a == b else along(along(log_rho, a), b) for a in range(3)]
        for b in range(3)
    ]
    excess = np.minimum(sample.luminosity, 4).reshape(shape) - 1
    distance = np.maximum(model.grid.radii(), model.grid.spacing / 2)
    true_distance = distance - (momentum * outward).sum(axis=0) / rho / 100
    steepness = 1 + sum(along(log_rho, axis) ** 2 for axis in range(3))
    exponent = (
        p["log_nbar"]
        + p["alpha"] * log_rho
        + p["luminosity_bias"] * excess * (log_rho - np.average(log_rho, weights=1 + contrast))
        + p["bend"] * (np.hypot(1, log_rho) - 1)
        + p["lagrangian_bias"] * linear / rho
        - p["sharpening"] * ndimage.laplace(log_rho, mode="wrap")
        + p["radial_blur"] * np.einsum("a...,b...,ab...->...", outward, outward, hessian)
        - p["edge_loss"] * np.log(steepness)
        + (sample.rocket.reshape(shape) + p["flow_response"])
        * np.log(np.hypot(distance, 3) / np.hypot(true_distance, 3))
    )
    uniform = np.exp(p["log_nbar"]) * np.maximum(sample.uniform, 1e-30).reshape(shape)
    variance = np.exp(p["log_variance"]) * uniform ** p["variance_by_count"]
    variance *= rho ** p["variance_by_density"] * steepness ** p["variance_by_edge"]
    return sample.uniform * np.exp(exponent).ravel(), variance.ravel()


def test_the_likelihood_is_scipys_negative_binomial(mock, selection):
    posterior = posterior_of(model_of(), mock.catalogue, selection)
    sample, counts = (
        FluxLimitedSample.of_survey(posterior.survey),
        posterior.survey.counts.sum(axis=1),
    )
    w, theta, seen = mock.truth["noise"], mock.truth["theta"], sample.uniform > 0
    mean, variance = rates_as_documented(posterior.model, sample, w, mc.PooledModel().named(theta))
    terms = stats.nbinom.logpmf(counts, 1 / variance, 1 / (1 + mean * variance))[seen]
    constant = sum(np.log(np.arange(1, count + 1)).sum() for count in counts)
    point = posterior(w, theta)
    assert point.log_likelihood == pytest.approx(terms.sum() + constant, rel=1e-7)
    records = posterior.counts.records(point.state, point.values)
    np.testing.assert_allclose(records["expected_counts"].ravel(), mean, rtol=1e-5)


def test_a_mocks_counts_have_that_distribution(mock, selection):
    """Each count's randomised rank in its own distribution is then uniform."""
    survey = mc.Survey(mock.catalogue, selection, GRID, COSMOLOGY)
    sample = FluxLimitedSample.of_selection(selection, GRID, COSMOLOGY, survey.response)
    p, seen = mc.PooledModel().named(mock.truth["theta"]), sample.uniform > 0
    mean, variance = (
        x[seen] for x in rates_as_documented(model_of(), sample, mock.truth["noise"], p)
    )
    law, counts = stats.nbinom(1 / variance, 1 / (1 + mean * variance)), survey.counts.sum(axis=1)
    ranks = np.random.default_rng(0).uniform(law.cdf(counts[seen] - 1), law.cdf(counts[seen]))
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    assert p["log_nbar"] == pytest.approx(
        np.log(0.011 * GRID.spacing**3 * selection.luminosity_function.integral(-25, -20))
    )


@pytest.mark.parametrize("rsd", [True, False])
def test_gradients_match_finite_differences_with_weighted_galaxies(mock, selection, rsd):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(mock.catalogue))
    model = model_of(mc.Grid(10, 150.0, (4.0, -7.0, 2.0)), rsd=rsd)
    posterior = posterior_of(model, replace(mock.catalogue, weight=weights), selection)
    assert max(check_gradient(posterior).values()) < 1e-5


def test_the_rocket_effect_and_the_luminosity_match_direct_integrals():
    """A galaxy that recedes faster than the expansion is nearer than its redshift says."""
    grid, schechter = mc.Grid(16, 320.0), mc.Schechter(-23.28, -0.94)
    selection = small_selection(
        absolute_magnitude_edges=[-26, -18], flux_bins=[mc.FluxBin(0, 11.5)], max_distance=150.0
    )
    response = mc.survey.response.voxel_responses(selection, grid, COSMOLOGY)
    sample = FluxLimitedSample.of_selection(selection, grid, COSMOLOGY, response)

    def seen(distance, power=0):
        def density(m):
            return np.exp(schechter.log_density(m)) * 10 ** (0.4 * power * (-23.28 - m))

        faintest = 11.5 - COSMOLOGY.distance_modulus(COSMOLOGY.redshift(distance))
        return integrate.quad(density, -26, faintest)[0]

    for distance in (80.0, 120.0):
        voxel = grid.voxels(np.array([[0, distance, 0]]))[0]
        gain = np.log(seen(distance - 0.5) / seen(distance + 0.5))  # for 100 km/s
        assert sample.rocket[voxel] / distance == pytest.approx(gain, rel=0.05)
        assert sample.luminosity[voxel] == pytest.approx(seen(distance, 1) / seen(distance), 0.01)


def test_a_wrong_luminosity_function_is_corrected_whatever_the_clustering(selection):
    true = replace(selection, absolute_magnitude_edges=np.arange(-25, -19.9, 0.5).tolist())
    wrong = replace(true, luminosity_function=mc.Schechter(-22.9, -1.3))
    mock = mc.make_mock(model_of(), true, pooled=mc.PooledModel(), seed=3, phi_star=0.1)
    survey = mc.Survey(mock.catalogue, wrong, GRID, COSMOLOGY)
    right, assumed = (
        FluxLimitedSample.of_selection(x, GRID, COSMOLOGY, response).uniform
        for x in (true, wrong)
        for response in [mc.survey.response.voxel_responses(x, GRID, COSMOLOGY)]
    )
    fitted, seen = FluxLimitedSample.of_survey(survey).uniform, right > 0
    assert np.log(assumed[seen] / right[seen]).std() > 0.1
    assert np.log(fitted[seen] / right[seen]).std() < 0.02


def gradients(model, mock, selection):
    posterior = posterior_of(model, mock.catalogue, selection)
    theta = mock.truth["theta"] + 0.05
    point = posterior(noise(model.grid.n)[model.planes], theta)
    return point.log_density, model.device.to_host(point.gradient), point.theta_gradient


@pytest.mark.parametrize("size", [2, 7])
def test_slabs_agree_with_one_rank_though_some_see_no_galaxy(mock, selection, size):
    grid = mc.Grid(14, 240.0)
    value, by_noise, by_theta = gradients(model_of(grid), mock, selection)
    parts = on_ranks(size, lambda ranks: gradients(model_of(grid, slabs=ranks), mock, selection))
    assert relative_error(np.concatenate([part[1] for part in parts]), by_noise) < 1e-10
    for part in parts:
        assert part[0] == pytest.approx(value, rel=1e-12)
        np.testing.assert_allclose(part[2], by_theta, rtol=1e-9)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 2e-4)])
def test_a_device_agrees_with_the_cpu(mock, selection, device, dtype, tolerance):
    expected = gradients(model_of(), mock, selection)
    found = gradients(model_of(device=device, dtype=dtype), mock, selection)
    assert max(map(relative_error, map(np.array, found), map(np.array, expected))) < tolerance


def test_what_it_cannot_model_is_refused(mock, selection):
    survey, pooled = mc.Survey(mock.catalogue, selection, GRID, COSMOLOGY), mc.PooledModel()
    for other in ({"bias": mc.PowerLaw()}, {"primordial": mc.Primordial(f_nl=True)}):
        with pytest.raises(mc.InputError, match="pooled does not go with"):
            mc.Posterior(model_of(), survey, pooled=pooled, **other)
    with pytest.raises(mc.InputError, match="either pooled alone, or a bias law"):
        mc.make_mock(model_of(), selection, seed=0)
    with pytest.raises(mc.InputError, match="in order: log_nbar, alpha"):
        mc.PooledModel(pooled.parameters[::-1])
