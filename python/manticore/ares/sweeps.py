"""An iteration of ARES: sweeps of the field, its spectrum and the galaxy parameters."""

from __future__ import annotations

import numpy as np

from manticore.ares import galaxy_moves
from manticore.ares.messenger import Messenger
from manticore.ares.posterior import Ares
from manticore.arrays import Array
from manticore.posterior.target import Draw
from manticore.sampling import Transition
from manticore.sampling.adaptation import step_size
from manticore.sampling.plain import Iteration, State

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
    signal = model.isotropic.filter(noise, np.sqrt(bands.variance(ratios)))
    moves_all = iteration.stage.sample_parameters
    if sampler.accelerated and moves_all:
        theta, ratios = galaxy_moves.shift_mean(ares, signal, theta, ratios, rng)
    else:
        field.load(signal)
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
        theta = galaxy_moves.given_the_field(ares, theta, projections, rng)
        if sampler.accelerated:
            theta, ratios = galaxy_moves.amplify(ares, theta, ratios, projections, rng)

    draw = _draw(ares, theta, ratios)
    transition = Transition(
        acceptance=float(np.exp(-np.maximum(errors or [0], 0)).mean()),
        energy_error=float(np.median(errors or [0])),
        diverging=False,
        step_size=float(step_size.current(tuning, adapts)),
        gradients=sampler.max_steps,
    )
    memory = {"sampler": tuning, "ratios": ratios}
    return State(draw.noise, theta, memory), draw, transition


def _draw(ares: Ares, theta: Array, ratios: Array) -> Draw:
    field, bands = ares.field, ares.bands
    density, deviations = field.signal(), np.sqrt(bands.variance(ratios))
    noise = ares.model.isotropic.filter(density, np.append(0, 1 / deviations[1:]))
    log_likelihood = float(ares.likelihood.log_likelihood(theta, field.projections()).sum())
    of_field = (bands.whitened(field.power()) / ratios + bands.modes * np.log(ratios)).sum()
    of_galaxies = ares.log_prior(theta).sum()
    log_density = log_likelihood - of_field / 2 + bands.log_prior(ratios) + of_galaxies
    checks = {"power": ratios * ares.fiducial_power}
    return Draw(float(log_density), log_likelihood, noise, density, theta, checks)
