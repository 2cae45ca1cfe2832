from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

import manticore as mc
from manticore.sampling import Phase, blocks, slice_sweep, splitting
from manticore.sampling.adaptation.step_size import StepSize
from manticore.sampling.diagnostics import rhat_and_ess
from manticore.sampling.microcanonical import bias_bound
from manticore.sampling.slice import adapt_widths

SCALES = np.geomspace(0.2, 1, 24).reshape(2, 3, 4)


def gaussian(x, scales=SCALES):
    return SimpleNamespace(
        position=x, log_density=-0.5 * ((x / scales) ** 2).sum(), gradient=-x / scales**2
    )


def run(sampler, target, warmup, draws, start=SCALES):
    rng, memory, point = np.random.default_rng(0), sampler.begin(None), target(start.copy())
    positions, transitions = [], []
    for iteration in range(warmup + draws):
        phase = Phase.SETTLING if iteration < warmup else Phase.SAMPLING
        point, transition, memory = sampler.step(target, point, memory, rng, phase)
        positions.append(point.position)
        transitions.append(transition)
    return np.array(positions[warmup:]), transitions[warmup:], memory


@pytest.mark.slow
@pytest.mark.parametrize("initial_step_size", [1e-4, 50.0])
@pytest.mark.parametrize(
    "sampler", [mc.HMC, lambda **options: mc.MCLMC(adjusted=True, **options)], ids=["hmc", "mclmc"]
)
def test_exact_samplers_tune_themselves_and_sample_a_gaussian(sampler, initial_step_size):
    sampler = sampler(max_steps=12, target_acceptance=0.7, initial_step_size=initial_step_size)
    draws, transitions, _ = run(sampler, gaussian, 300, 6000)
    assert np.mean([t.acceptance for t in transitions]) == pytest.approx(0.7, abs=0.12)
    np.testing.assert_allclose(draws.mean(axis=0) / SCALES, 0, atol=0.1)
    assert np.mean((draws / SCALES) ** 2) == pytest.approx(1, abs=0.02)
    np.testing.assert_allclose(draws.std(axis=0) / SCALES, 1, atol=0.08)


def test_the_microcanonical_kick_solves_its_equation():
    rng, dimension = np.random.default_rng(0), 7
    momentum, gradient = rng.standard_normal((2, dimension))
    momentum *= np.sqrt(dimension / (momentum @ momentum))

    def rates(time, state):
        u = state[:-1]
        across = gradient - u * (u @ gradient) / dimension
        return [*(across * dimension / (dimension - 1)), u @ gradient]

    expected = solve_ivp(rates, (0, 0.8), [*momentum, 0], rtol=1e-11, atol=1e-12).y[:, -1]
    kicked, kinetic = splitting.microcanonical_kick(momentum, gradient, 0.8)
    np.testing.assert_allclose([*kicked, kinetic], expected, atol=1e-8)
    turned, _ = splitting.microcanonical_kick(momentum, 1e9 * gradient, 1.0)
    np.testing.assert_allclose(turned, gradient * np.sqrt(dimension / (gradient @ gradient)))


@pytest.mark.parametrize("scheme", [splitting.LEAPFROG, splitting.MINIMAL_NORM])
@pytest.mark.parametrize("kick", [splitting.newtonian_kick, splitting.microcanonical_kick])
def test_trajectories_are_reversible_and_of_second_order(kick, scheme):
    start, momentum = gaussian(SCALES.copy()), np.sign(np.cos(np.arange(24.0))).reshape(2, 3, 4)
    there, finer = (
        splitting.integrate(gaussian, start, momentum, kick, scheme, 0.004 / k, 50 * k)
        for k in (1, 2)
    )
    assert there.energy_error / finer.energy_error == pytest.approx(4, rel=0.05)
    back = splitting.integrate(gaussian, there.end, -there.momentum, kick, scheme, 0.004, 50)
    np.testing.assert_allclose(back.end.position, start.position, atol=1e-12)
    assert back.energy_error == pytest.approx(-there.energy_error, abs=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("empty", [0, 20_000])
def test_empty_dimensions_hide_no_unadjusted_bias(empty):
    scales = np.concatenate([np.geomspace(0.1, 0.3, 1000), np.ones(empty)])
    draws, transitions, _ = run(mc.MCLMC(), lambda x: gaussian(x, scales), 150, 700, scales)
    assert bias_bound([t.energy_error for t in transitions]) == pytest.approx(0.27, abs=0.08)
    chi_squared = np.square(draws / scales)[:, :1000].sum(axis=1)
    assert abs(chi_squared.mean() - 1000) < 0.3 * np.sqrt(2000)


@pytest.mark.slow
def test_the_decoherence_length_follows_the_targets_width():
    def length(width):
        scales = np.full(500, width)
        memory = run(mc.MCLMC(), lambda x: gaussian(x, scales), 300, 0, scales)[2]
        return memory.decoherence.length / width

    assert 0.8 < length(3.0) < 2.5
    assert 0.8 < length(20.0) < 2.5


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [mc.HMC(4), mc.MCLMC(adjusted=True, max_steps=4)], ids=str)
def test_a_nan_region_is_counted_and_never_entered(sampler):
    def walled(x):
        point = gaussian(x)
        point.log_density = np.nan if x[1, 2, 3] < 0 else point.log_density
        return point

    draws, transitions, _ = run(sampler, walled, 100, 5000)
    assert any(t.diverging for t in transitions)
    assert all(t.acceptance == 0 for t in transitions if t.diverging)
    assert draws[:, 1, 2, 3].min() >= 0
    assert draws[:, 1, 2, 3].mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.1)


@pytest.mark.parametrize("jump", [np.nan, -100.0])
def test_the_unadjusted_sampler_rejects_spikes(jump):
    def cliff(x):
        point = gaussian(x)
        point.log_density += jump if x[1, 2, 3] < -1 else 0
        return point

    draws, transitions, _ = run(mc.MCLMC(max_steps=4), cliff, 100, 300)
    assert any(t.diverging for t in transitions)
    assert draws[:, 1, 2, 3].min() >= -1


def test_the_unadjusted_sampler_leaves_a_spot_that_is_too_stiff_for_its_step():
    sampler, rng = mc.MCLMC(initial_step_size=0.3), np.random.default_rng(0)
    memory, point = sampler.begin(None), gaussian(SCALES / 50, SCALES / 50)
    for _ in range(10):
        start = point
        point, transition, memory = sampler.step(
            lambda x: gaussian(x, SCALES / 50), start, memory, rng, Phase.SAMPLING
        )
        if not transition.diverging:
            break
    assert point is not start
    assert memory.retreat == 1


def test_divergences_lower_the_step_size_and_it_recovers():
    memory = StepSize.first(0.02)
    for _ in range(5):
        before = memory.current(adapting=True)
        memory = memory.adapted(np.inf, 0.7)
        assert memory.current(adapting=True) < before
    for _ in range(20):
        memory = memory.adapted(0.0, 0.7)
    assert memory.current(adapting=False) > 0.02


@pytest.mark.slow
@pytest.mark.parametrize("rows", [1, 2])
def test_block_trajectories_are_exact_even_with_a_rough_gradient(rows):
    shapes, rng = np.array([1.0, 3.0, 40.0]), np.random.default_rng(0)

    def log_density(z):
        return shapes * z[0] - np.exp(z[0]) - 0.5 * np.square(z[1:] - np.sin(z[0])).sum(axis=0)

    def gradient(z):
        pull = z[1:] - np.sin(z[0])
        return 1.05 * np.vstack([shapes - np.exp(z[0]) + np.cos(z[0]) * pull.sum(axis=0), -pull])

    z, axes, draws = np.full((rows, 3), 6.0), np.tile(np.eye(rows), (3, 1, 1)), []
    memory = StepSize.first(np.ones(3))
    kernel = blocks.BlockKernel(log_density, gradient, axes)
    at = kernel.at(z)
    for iteration in range(1700):
        at, errors = kernel.trajectory(at, memory.current(iteration < 200), rng)
        memory = memory.adapted(errors, 0.75) if iteration < 200 else memory
        draws.append(at.values)
    draws = np.array(draws[200::10])
    for column, shape in enumerate(shapes):
        assert stats.kstest(np.exp(draws[:, 0, column]), stats.gamma(shape).cdf).pvalue > 0.005
    assert (
        rows == 1
        or stats.kstest((draws[:, 1] - np.sin(draws[:, 0])).ravel(), "norm").pvalue > 0.005
    )


@pytest.mark.slow
def test_slice_sampling_draws_each_block_from_its_own_bounded_density():
    shapes = np.array([1.0, 3.0, 40.0])

    def log_density(values, columns):
        x, y = values
        return (shapes[columns] - 1) * np.log(x) - x - 0.5 * (y - 0.1 * x) ** 2

    rng, bounds = np.random.default_rng(0), np.array([[0, 45], [-50, 50]])
    values, widths, draws = np.ones((2, 3)), np.full((2, 3), 1e-3), []
    for iteration in range(8200):
        moved = slice_sweep(log_density, values, widths, bounds, rng)
        widths = adapt_widths(widths, moved - values) if iteration < 200 else widths
        draws.append(values := moved)
    x, y = np.moveaxis(draws[200::20], 1, 0)
    for column, shape in enumerate(shapes):
        uniform = stats.gamma.cdf(x[:, column], shape) / stats.gamma.cdf(45, shape)
        assert stats.kstest(uniform, "uniform").pvalue > 0.005
        assert stats.kstest(y[:, column] - 0.1 * x[:, column], "norm").pvalue > 0.005


@pytest.mark.slow
def test_diagnostics_tell_mixed_chains_from_others():
    mixed = np.random.default_rng(0).standard_normal((2, 1000))
    rhat, ess = rhat_and_ess(np.stack([mixed, mixed + np.array([[0], [2]]), 0 * mixed], axis=-1))
    assert rhat[0] < 1.01 < 1.3 < rhat[1] < rhat[2]
    assert ess[0] == pytest.approx(2000, rel=0.2)
    assert rhat_and_ess(np.linspace(0, 5, 1000) + mixed[:1])[0] > 1.3
