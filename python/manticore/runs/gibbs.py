"""An iteration of ARES: sweeps of the field, its spectrum and the galaxy parameters."""

from __future__ import annotations

import numpy as np

from manticore.arrays import Array
from manticore.posterior.ares import Ares
from manticore.posterior.target import Draw
from manticore.runs.iteration import Iteration, State
from manticore.sampling import Messenger, Transition, slice_sweep, step_size

_RESCALING_INTERVAL = 5  # sweeps
_COARSE_SWEEPS = 10  # for each sweep of the whole field


def gibbs_iteration(iteration: Iteration, state: State) -> tuple[State, Draw, Transition]:
    """While a stage holds the galaxy parameters, it holds the spectrum too."""
    ares, sampler, rng = iteration.stage.posterior, iteration.sampler, iteration.rng
    assert isinstance(ares, Ares)
    assert isinstance(sampler, Messenger)
    field, bands, likelihood, model = ares.field, ares.bands, ares.likelihood, ares.model
    theta, tuning, adapts = state.theta, state.memory["sampler"], iteration.phase.adapts
    ratios, errors = state.memory.get("ratios", np.ones(len(bands.modes))), []

    noise = model.device.upload(state.position)
    field.load(model.isotropic.filter(noise, np.sqrt(bands.variance(ratios))))
    moves_all = iteration.stage.sample_parameters
    if sampler.accelerated:
        weights, count = likelihood.weights(theta), _COARSE_SWEEPS * sampler.max_steps
        ratios = ares.large_scales.sweep(field, weights, ratios, count, moves_all, rng)
    for sweep in range(sampler.max_steps):
        iteration.before_gradient()
        if sweep == 0 or not sampler.accelerated:
            field.draw_messenger(rng)
        weights, bound = likelihood.weights(theta), likelihood.precision_bound(theta)
        field.sweep(weights, bound, bands.variance(ratios), rng, sampler.accelerated)
        if not moves_all:
            continue
        power = field.power()
        if sampler.accelerated and sweep % _RESCALING_INTERVAL == 0:
            step = float(step_size.current(tuning, adapts))
            ratios, power, error = bands.rescale(field, weights, ratios, power, step, rng)
            errors.append(error)
            if adapts:
                tuning = step_size.update(tuning, error, sampler.target_acceptance, largest=1)
        ratios, projections = bands.draw(power, rng), field.projections()
        theta = _galaxy_parameters(ares, theta, projections, rng)
        if sampler.accelerated:
            theta, ratios = _amplified(ares, theta, ratios, projections, rng)

    draw = _draw(ares, theta, ratios)
    transition = Transition(
        acceptance=float(np.exp(-np.maximum(errors or [0], 0)).mean()),
        energy_error=float(np.median(errors or [0])),
        diverging=False,
        step_size=float(step_size.current(tuning, adapts)),
        gradients=sampler.max_steps,
    )
    memory = {"sampler": tuning, "ratios": ratios}
    return State(model.device.to_host(draw.noise), theta, memory), draw, transition


def _galaxy_parameters(
    ares: Ares, theta: Array, projections: Array, rng: np.random.Generator
) -> Array:
    """Given the field."""

    def log_density(values: Array, columns: Array) -> Array:
        priors = sum(p.log_prior(row) for p, row in zip(ares.parameters, values, strict=True))
        return np.asarray(ares.likelihood.log_likelihood(values, projections, columns) + priors)

    widths = np.ones_like(theta)
    widths[1, ares.reference] = 0
    bounds = np.array([(p.low, p.high) for p in ares.parameters])
    return slice_sweep(log_density, theta, widths, bounds, rng)


def _amplified(
    ares: Ares, theta: Array, ratios: Array, projections: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Scales the field and the spectrum's root up, and the free biases down. Only the reference
    sub-catalogue's likelihood sees that."""
    free, reference = np.arange(theta.shape[1]) != ares.reference, np.array([ares.reference])

    def log_density(log_factor: Array, _: Array) -> Array:
        factor, seen = np.exp(log_factor.item()), theta[:, reference]
        seen[1] *= factor
        own = ares.likelihood.log_likelihood(seen, projections, reference)
        of_biases = ares.parameters[1].log_prior(theta[1, free] / factor) - np.log(factor)
        return np.asarray(own + of_biases.sum() + ares.bands.log_prior(ratios * factor**2))

    window = np.zeros((1, 1)), np.ones((1, 1)), np.array([(-np.inf, np.inf)])
    factor = float(np.exp(slice_sweep(log_density, *window, rng).item()))
    ares.field.amplify(factor)
    theta = theta.copy()
    theta[1, free] /= factor
    return theta, ratios * factor**2


def _draw(ares: Ares, theta: Array, ratios: Array) -> Draw:
    field, bands = ares.field, ares.bands
    density, deviations = field.signal(), np.sqrt(bands.variance(ratios))
    noise = ares.model.isotropic.filter(density, np.append(0, 1 / deviations[1:]))
    log_likelihood = float(ares.likelihood.log_likelihood(theta, field.projections()).sum())
    of_field = (bands.whitened(field.power()) / ratios + bands.modes * np.log(ratios)).sum()
    of_galaxies = sum(p.log_prior(row).sum() for p, row in zip(ares.parameters, theta, strict=True))
    log_density = log_likelihood - of_field / 2 + bands.log_prior(ratios) + of_galaxies
    checks = {"power": ratios * ares.fiducial_power}
    return Draw(float(log_density), log_likelihood, noise, density, theta, checks)
