"""The example of a user's own term, against finite differences and dense linear algebra."""

from types import SimpleNamespace

import numpy as np
import pytest

import manticore as mc
from support import COSMOLOGY, noise, relative_error, stencil, wavevectors
from velocity_example import EXAMPLE, velocity_term

N = 6


@pytest.mark.parametrize(
    "gravity", [mc.Linear(), mc.LPT(2, light_cone=True), mc.BullFrog(3)], ids=str
)
def test_its_gradients_match_finite_differences_beside_the_counts(mock_survey, gravity):
    model = mock_survey[0].replace(gravity=gravity, rsd=gravity != mc.Linear())
    posterior = mc.Posterior(
        model, mock_survey[2], data=[velocity_term(model)], primordial=mc.Primordial(sigma8=True)
    )
    errors = mc.check_gradient(posterior)
    assert max(errors[name] for name in ("bulk_x", "bulk_y", "bulk_z", "sigma_v")) < 1e-5
    alone = mc.Posterior(model, data=[velocity_term(model)])
    assert max(mc.check_gradient(alone).values()) < 1e-5


@pytest.fixture(scope="module")
def wiener():
    """The Gaussian posterior of the noise and then the bulk flow, with σ_v held."""
    grid = mc.Grid(N, 120.0, centre=(5.0, -10.0, 0.0))
    model = mc.ForwardModel(grid, COSMOLOGY, mc.Linear(), dtype="float64")
    term, k = velocity_term(model, objects=60, held={"sigma_v": 120.0}), wavevectors(grid)
    size = np.linalg.norm(k, axis=0)
    size[0, 0, 0] = 1
    amplitude = np.sqrt(COSMOLOGY.linear_power(size) / grid.spacing**3)
    modes = np.fft.fftn(np.eye(N**3).reshape(-1, N, N, N), axes=(1, 2, 3)) * amplitude
    growth_rate = COSMOLOGY.growth.rates(1.0)[0] / COSMOLOGY.growth.factors(1.0)[0]
    flows = np.fft.ifftn(100j * growth_rate * k / size**2 * modes[:, None], axes=(2, 3, 4)).real
    cells = ((term.positions - grid.centre) / grid.spacing + N / 2).T
    at_objects = sum(flows[(..., *nodes)] * weights for nodes, weights in stencil(cells, N))
    directions = term.positions.T / np.linalg.norm(term.positions, axis=1)
    response = np.vstack([(at_objects * directions).sum(axis=1), directions]).T

    weighted = response.T / (term.errors**2 + 120.0**2)
    precision = np.diag([1.0] * N**3 + [300.0**-2] * 3) + weighted @ response
    covariance = np.linalg.inv(precision)
    return SimpleNamespace(
        posterior=mc.Posterior(model, data=[term]),
        precision=precision,
        covariance=covariance,
        mean=covariance @ weighted @ term.velocities,
    )


def test_with_linear_gravity_it_is_the_dense_wiener_posterior(wiener):
    def at(x):
        return wiener.posterior(x[:-3].reshape(N, N, N), flow=x[-3:])

    offset = np.append(noise(N), [40.0, -70.0, 10.0])
    peak, found = at(wiener.mean), at(wiener.mean + offset)
    pull = -wiener.precision @ offset
    assert relative_error(found.gradient.ravel(), pull[:-3]) < 1e-10
    assert relative_error(found.by_values["flow"], pull[-3:]) < 1e-10
    assert found.log_density - peak.log_density == pytest.approx(offset @ pull / 2, rel=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sampler", [mc.MCLMC(True, 12, 0.7), mc.HMC(12)], ids=["preconditioned", "plain"]
)
def test_its_samples_have_the_dense_wiener_mean_and_variance(wiener, sampler, tmp_path):
    plan = mc.Plan(chains=1, warmup=100, samples=150, thin=3, parameter_trajectories=0)
    run = mc.sample(wiener.posterior, tmp_path, plan, sampler=sampler, progress=False)
    bulk = np.transpose([run.draws(f"bulk_{axis}")[0, 2::3] for axis in "xyz"])
    draws = np.hstack([[w.ravel() for w in run.samples("noise")], bulk]) - wiener.mean
    # The directions that the data constrain best, in which the prior's answer is far off.
    variances, axes = np.linalg.eigh(wiener.covariance[:-3, :-3])
    assert variances[:20].mean() < 0.6
    scores = draws[:, :-3] @ axes[:, :20] / np.sqrt(variances[:20])
    assert np.sqrt(np.mean(scores.mean(axis=0) ** 2)) < 0.2
    assert np.mean(scores**2) == pytest.approx(1, abs=0.12)
    of_bulk = draws[:, -3:] / np.sqrt(np.diag(wiener.covariance)[-3:])
    assert abs(of_bulk.mean(axis=0)).max() < 0.45
    assert np.mean(of_bulk**2) == pytest.approx(1, abs=0.3)


@pytest.mark.slow
def test_the_example_recovers_its_mock_and_its_run_has_no_survey(tmp_path, capsys):
    run = EXAMPLE["recover_a_mock"](tmp_path, n=8, objects=400, length=30)
    assert float(capsys.readouterr().out.split()[2]) > 0.7
    for name, truth in {"bulk_x": 250, "bulk_y": 0, "bulk_z": 0, "sigma_v": 150}.items():
        assert abs(run.draws(name).mean() - truth) < 3.5 * run.draws(name).std()
        assert run.draws(name).std() < 60  # the priors are 300 and 200 wide
    assert "flow parameters" in [group["name"] for group in mc.run_status(run)["mixing"]]
    assert run.trace().posterior["sigma_v"].shape == (2, 30)
    with pytest.raises(mc.InputError, match="has no galaxy survey"):
        mc.write_report(run)
