from functools import cache

import numpy as np
import pytest
from astropy import units
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from scipy import stats
from scipy.special import log_ndtr, logsumexp

import manticore as mc
from manticore.analysis.cosmography import interpolate
from manticore.sampling.importance import integrate_evidence
from manticore.survey.sky import angles, rotation_to
from manticore.velocities.linear_flow import LinearFlow
from manticore.velocities.tracers import column_names
from support import COSMOLOGY, noise

C = 299_792.458
GRID = mc.Grid(32, 220.0)
FLOW = np.array([120.0, -200.0, 60.0])


@cache
def field(kept=1.0):
    """The true field, or one that has only a share of its phases."""
    white = kept * noise(32) + np.sqrt(1 - kept**2) * noise(32, 1)
    return mc.GriddedField(
        GRID, **mc.ForwardModel(GRID, COSMOLOGY, mc.LPT(2), assignment="tsc").fields(white)
    )


def radial(positions, of):
    outward = positions / np.linalg.norm(positions, axis=-1, keepdims=True)
    return sum(
        interpolate(of.velocity[i], of.grid, positions) * outward[..., i] for i in range(3)
    ), outward


def objects(count, rng, flow=FLOW, sigma=170):
    points = rng.uniform(-105, 105, (10 * count, 3))
    rho = np.maximum(1 + interpolate(field().density, GRID, points), 0)
    points = points[rng.choice(len(points), count, p=rho / rho.sum())]
    velocity, outward = radial(points, field())
    z = COSMOLOGY.redshift(np.linalg.norm(points, axis=1))
    observed = (1 + z) * (1 + (velocity + outward @ flow) / C) - 1 + rng.normal(0, sigma / C, count)
    return dict(zip(("ra", "dec"), angles(points), strict=True)) | {
        "z": observed
    }, COSMOLOGY.distance_modulus(z)


def catalogue(kind, count, seed=0):
    rng = np.random.default_rng(seed)
    sky, mu = objects(count, rng)
    mu, x, y = mu + rng.normal(0, np.hypot(0.12, 0.05), count), *rng.standard_normal((2, count))
    columns = {
        "modulus": {"mu": mu + 0.64},
        "tully-fisher": {"m": mu - 20 - 8 * 0.1 * x, "eta": 0.1 * x},
        "supernova": {"mB": mu - 18.6 - 0.15 * x + 2.8 * 0.1 * y, "x1": x, "c": 0.1 * y},
    }[kind]
    errors = {f"e_{name}": np.full(count, 0.05 * (i == 0)) for i, name in enumerate(columns)}
    return mc.Tracers.of(kind, **sky, **columns, **errors)


def direct_log_likelihoods(test, theta, nodes, given="indicator"):
    """The formula, by sums over evenly spaced distances. `theta` may hold columns of values."""
    r = np.linspace(0.3, test.max_distance + 25, nodes)
    z, limit = COSMOLOGY.redshift(r), COSMOLOGY.redshift(test.max_distance)
    t = {name: np.asarray(value)[..., None] for name, value in theta.items()}
    result, tracers = [], test.tracers
    for direction, observed, mu, error in zip(
        tracers.directions, tracers.z, tracers.values[0], tracers.errors[0], strict=True
    ):
        points = r[:, None] * direction
        rho = np.maximum(1 + interpolate(field().density, GRID, points), 0.02)
        external = sum(t[f"external_{axis}"] * direction[i] for i, axis in enumerate("xyz"))
        predicted = (1 + z) * (
            1 + (t.get("beta", 1) * radial(points, field())[0] + external) / C
        ) - 1
        width, sigma = np.hypot(error, np.exp(t["log_scatter"])), np.exp(t["log_dispersion"])
        prior = (
            2 * np.log(r)
            + t["alpha"] * np.log(rho)
            - 0.5 * ((mu - t["zero_point"] - COSMOLOGY.distance_modulus(z)) / width) ** 2
        )
        seen = (
            prior
            - 0.5 * (C * (observed - predicted) / sigma) ** 2
            - np.log(sigma * np.sqrt(2 * np.pi))
        )
        kept = prior + log_ndtr(C * (limit - predicted) / sigma)
        if given == "redshift":
            kept = seen - stats.norm.logpdf(
                mu - t["zero_point"], COSMOLOGY.distance_modulus(z), width
            )
        result.append(logsumexp(seen, axis=-1) - logsumexp(kept, axis=-1))
    return np.array(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sigma", "scatter", "zero_point"), [(150, 0.05, 0.64), (600, 0.5, 0.2), (200, 0.1, 1.9)]
)
@pytest.mark.parametrize("given", ["indicator", "redshift"])
def test_each_likelihood_is_the_integral_over_distance(sigma, scatter, zero_point, given):
    test = mc.VelocityTest(catalogue("modulus", 400), COSMOLOGY, 70, given)
    theta = {
        "zero_point": zero_point,
        "log_dispersion": np.log(sigma),
        "log_scatter": np.log(scatter),
        "alpha": 1.3,
        "beta": 0.8,
    }
    theta |= {f"external_{axis}": v for axis, v in zip("xyz", FLOW, strict=True)}
    found = test.log_likelihoods(test.along_sightlines(field()), theta)
    np.testing.assert_allclose(found, direct_log_likelihoods(test, theta, 5000, given), atol=0.02)


@pytest.mark.slow
def test_the_evidence_agrees_with_a_sum_over_the_whole_prior():
    tracers = catalogue("modulus", 300, seed=2)
    test = mc.VelocityTest(tracers[np.flatnonzero(tracers.z < 0.02)[:10]], COSMOLOGY, 62)
    prediction = test.along_sightlines(field())
    parameters = test.parameters([prediction], fit_beta=False)
    uniform = stats.qmc.Sobol(len(parameters), seed=0).random(2**15)
    theta = {
        p.name: stats.truncnorm.ppf(
            u, (p.low - p.centre) / p.width, (p.high - p.centre) / p.width, p.centre, p.width
        )
        for p, u in zip(parameters, uniform.T, strict=True)
    }
    total = direct_log_likelihoods(test, theta, 130, "redshift").sum(axis=0)
    fit = test.fit(prediction)
    assert fit.log_evidence == pytest.approx(logsumexp(total) - np.log(len(total)), abs=0.15)
    weights = np.exp(total - logsumexp(total))
    assert fit.parameters["zero_point"][0] == pytest.approx(
        weights @ theta["zero_point"], abs=0.015
    )


def test_importance_sampling_gives_a_linear_model_its_closed_form():
    rng = np.random.default_rng(0)
    design = rng.standard_normal((3000, 8)) @ rng.standard_normal((8, 8))
    data = design @ rng.standard_normal(8) + 1.5 * rng.standard_normal(
        3000
    )  # noisier than is modelled
    integral = integrate_evidence(
        lambda z: stats.norm.logpdf(data - design @ z), np.zeros(8), 256, rng
    )
    precision = design.T @ design + np.eye(8)
    best = np.linalg.solve(precision, design.T @ data)
    expected = (
        stats.norm.logpdf(data - design @ best).sum()
        - best @ best / 2
        - np.linalg.slogdet(precision)[1] / 2
    )
    assert integral.log_evidence == pytest.approx(expected, abs=0.15)
    assert integral.error < 0.08


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "calibration"),
    [
        ("modulus", {"zero_point": 0.64}),
        ("tully-fisher", {"a": -20, "b": -8}),
        ("supernova", {"M": -18.6, "stretch_slope": 0.15, "colour_slope": 2.8}),
    ],
)
def test_the_fit_recovers_the_flow_and_the_calibration(kind, calibration):
    test = mc.VelocityTest(catalogue(kind, 8000), COSMOLOGY, 80)
    fit = test.fit(test.along_sightlines(field()), fit_beta=True)
    truth = calibration | {"dispersion": 170, "scatter": 0.12, "alpha": 1, "beta": 1}
    truth |= {f"external_{axis}": v for axis, v in zip("xyz", FLOW, strict=True)}
    assert fit.parameters.keys() == truth.keys()
    for name, (mean, deviation) in fit.parameters.items():
        assert abs(mean - truth[name]) < 3.3 * deviation, name
    assert fit.parameters["external_y"][1] < 25


@pytest.mark.slow
def test_a_truer_field_has_more_evidence_in_any_frame():
    test = mc.VelocityTest(catalogue("modulus", 4000), COSMOLOGY, 80)
    true, near, far = (test.along_sightlines(field(kept)) for kept in (1.0, 0.9, 0.0))
    evidences = [test.fit(prediction).log_evidence for prediction in (true, near, far)]
    assert (np.diff(evidences) < -10).all()
    # One of two draws explains the data, so the marginal is half of its evidence.
    assert test.fit(near, far).log_evidence == pytest.approx(evidences[1] - np.log(2), abs=1e-4)
    assert evidences[1] - 10 > test.score_by_tracer([near, far]) > evidences[2] + 10

    odd, rotation = mc.Grid(95, 200.0), rotation_to("galactic")
    points = (odd.positions(np.arange(odd.size)) + odd.spacing / 2) @ rotation
    density, *velocity = (
        interpolate(x, GRID, points).reshape(odd.shape)
        for x in (field().density, *field().velocity)
    )
    turned = mc.GriddedField(
        odd, density, np.tensordot(rotation, velocity, 1), "galactic", observer=47
    )
    assert np.std((test.along_sightlines(turned).velocity - true.velocity)[:, :250]) < 8


@pytest.mark.slow
def test_counts_that_hold_the_tracers_gain_nothing_without_velocity():
    tracers = catalogue("modulus", 3000)
    seen = tracers.directions * COSMOLOGY.comoving_distance(tracers.z)[:, None]
    flow = LinearFlow(seen, np.full(GRID.shape, 3000 * (GRID.spacing / 210) ** 3), GRID)
    assert not flow.control().velocity.any()

    def gains(**given):
        test = mc.VelocityTest(tracers, COSMOLOGY, 80, **given)
        nothing = test.fit(test.at_tracers(np.zeros(len(test.tracers)))).log_evidence
        fields = flow.control(), field()
        return [test.fit(test.along_sightlines(x)).log_evidence - nothing for x in fields]

    control, truth = gains()
    assert control < 3
    assert truth > 30
    control, truth = gains(given="indicator")
    assert control > truth


@pytest.mark.slow
def test_linear_theory_finds_a_plane_wave_seen_in_redshift_space():
    rng, k, amplitude, beta = np.random.default_rng(0), 3 * GRID.fundamental, 0.25, 0.45

    def velocity(points):
        return -100 * beta * amplitude / k * np.sin(k * points[:, 1] + 1)

    def selection(r):
        return np.minimum(60 / (r + 1e-9), 1)

    points = rng.uniform(-110, 110, (1_500_000, 3))
    r = np.linalg.norm(points, axis=1)
    chance = selection(r) * (1 + amplitude * np.cos(k * points[:, 1] + 1)) / (1 + amplitude)
    seen = points * (1 + velocity(points) * points[:, 1] / (100 * r**2))[:, None]
    uniform = selection(GRID.radii()) * len(points) / GRID.size / (1 + amplitude)
    flow = LinearFlow(seen[rng.random(len(r)) < chance], uniform, GRID).field(3.0)

    near = points[r < 70]
    found, truth = beta * interpolate(flow.velocity[1], flow.grid, near), velocity(near)
    assert found @ truth / (truth @ truth) == pytest.approx(np.exp(-0.5 * (3 * k) ** 2), rel=0.04)


def test_repeats_and_incomplete_rows_are_left_out():
    ra = np.array([10, 10.0001, 10, 50, 60, *[70] * 30])
    z = np.array([0.01, 0.01001, 0.03, np.nan, 0.01, *[0.02] * 30])
    errors = np.array([0.2, 0.1, 0.3, 0.1, -9, *np.linspace(0.5, 0.2, 30)])
    tracers = mc.Tracers.of("modulus", ra=ra, dec=0 * ra, z=z, mu=0 * ra + 33, e_mu=errors)
    assert tracers.rows.tolist() == [1, 2, 34]
    assert tracers.left_out == {
        "with a missing or impossible value": 2,
        "repeating a better row": 30,
    }


def plain_columns(kind):
    typical = {"mu": 33, "m": 11, "eta": 0.1, "mB": 15, "x1": -1, "c": 0.05}
    step = np.linspace(0, 0.1, 12)
    columns = {"ra": 1000 * step, "dec": 100 * step, "z": 0.01 + step}
    return columns | {name: typical.get(name, 0.1) + step for name in column_names(kind)[3:]}


@pytest.mark.parametrize(
    ("kind", "name", "markers"),
    [
        ("modulus", "mu", [-99, -9.99, 0, 9.99, 99, 999]),
        ("modulus", "e_mu", [-99, -1, 9.99, 99]),
        ("modulus", "dec", [-99, 999]),
        ("modulus", "z", [-99, -1, 99]),
        ("tully-fisher", "m", [-99, 0, 99]),
        ("tully-fisher", "eta", [-9, 9.99]),
        ("supernova", "x1", [-9, 99]),
        ("supernova", "c", [-9, 9.99]),
    ],
)
def test_a_number_that_marks_a_blank_is_dropped_and_counted(kind, name, markers):
    columns = plain_columns(kind)
    columns[name][: len(markers)] = markers
    tracers = mc.Tracers.of(kind, **columns)
    assert tracers.rows.tolist() == list(range(len(markers), 12))
    assert tracers.left_out == {"with a missing or impossible value": len(markers)}


def test_a_row_of_markers_is_dropped_but_a_column_of_distances_is_refused():
    columns = plain_columns("modulus")
    marked = {name: np.append(values, -99) for name, values in columns.items()}
    assert mc.Tracers.of("modulus", **marked).rows.tolist() == list(range(12))
    with pytest.raises(mc.InputError, match="Most values of mu lie outside"):
        mc.Tracers.of("modulus", **columns | {"mu": np.linspace(40, 300, 12)})


def test_quantities_are_converted_and_masked_rows_left_out():
    columns, row = plain_columns("modulus"), np.arange(12)
    marked = {
        "ra": columns["ra"] / 15 * units.hourangle,
        "dec": MaskedColumn(np.radians(columns["dec"]), unit="rad", mask=row == 0),
        "z": np.ma.masked_where(row == 1, columns["z"]),
        "mu": Masked(columns["mu"] * units.mag, mask=row == 2),
        "e_mu": 1000 * columns["e_mu"] * units.mmag,
    }
    found, plain = mc.Tracers.of("modulus", **marked), mc.Tracers.of("modulus", **columns)[row > 2]
    assert found.left_out == {"with a missing or impossible value": 3}
    for name in ("directions", "z", "values", "errors", "rows"):
        np.testing.assert_allclose(getattr(found, name), getattr(plain, name), atol=1e-12)
    with pytest.raises(mc.InputError, match="mu is in Mpc"):
        mc.Tracers.of("modulus", **columns | {"mu": columns["mu"] * units.Mpc})


def test_a_wrong_column_or_a_short_field_is_refused():
    tracers = catalogue("tully-fisher", 300)
    with pytest.raises(mc.InputError, match="reaches 110"):
        mc.VelocityTest(tracers, COSMOLOGY, 100).along_sightlines(field())
    whole = mc.GriddedField(GRID, 1 + field().density, field().velocity)
    with pytest.raises(mc.InputError, match="must be a contrast"):
        mc.VelocityTest(tracers, COSMOLOGY, 80).along_sightlines(whole)
    tracers.values[1] += 2.5  # log W in place of η
    with pytest.raises(mc.InputError, match="Hubble flow needs"):
        mc.VelocityTest(tracers, COSMOLOGY, 80)
