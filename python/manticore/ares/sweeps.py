"""The sampler of ARES: sweeps of the field, its spectrum and the galaxy parameters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from manticore.ares import galaxy_moves
from manticore.ares.model import FreeSpectrum
from manticore.arrays import Array
from manticore.errors import InputError
from manticore.forward.cost import gradient_work
from manticore.galaxies.model import GALAXIES
from manticore.posterior.target import Draw, Target
from manticore.sampling import Move, MoveOptions, Place, Transition, Turn
from manticore.sampling.adaptation.step_size import StepSize, require_settings
from manticore.sampling.move import FIELD, Moves
from manticore.terms import FieldState

_RESCALING_INTERVAL = 5  # sweeps
_COARSE_SWEEPS = 10  # for each sweep of the whole field
_SWEEP_OVERHEAD = 1e7


@dataclass(frozen=True)
class Messenger:
    """The sampler for `Ares`. An iteration is `max_steps` sweeps of the field, the spectrum and the
    galaxy parameters.

    accelerated: whether to over-relax the field, rescale it along with the spectrum, and sweep the
        largest scales on a coarse grid. Without that, this is the plain method.
    target_acceptance, initial_step_size: of the rescaling, whose step is at most 1.
    """

    max_steps: int = 50
    accelerated: bool = True
    target_acceptance: float = 0.6
    initial_step_size: float = 0.3

    def __post_init__(self) -> None:
        require_settings(self.max_steps, self.target_acceptance, self.initial_step_size)

    def moves(self, posterior: Target, options: MoveOptions) -> Moves:
        """One move, which makes all the sweeps of an iteration."""
        if not isinstance(posterior, FreeSpectrum):
            raise InputError("The sampler Messenger goes only with Ares.")
        return [Sweeps(posterior, self, options.sample_parameters)]


@dataclass(frozen=True)
class SweepState:
    """The step of the `sampler`'s rescaling, and the spectrum's `ratios` to the cosmology's."""

    sampler: StepSize
    ratios: Array


class Sweeps(Move[SweepState, None]):
    """The sweeps of one iteration. Unless it `moves_all`, only the field moves."""

    name = FIELD

    def __init__(self, ares: FreeSpectrum, settings: Messenger, moves_all: bool) -> None:
        self._ares, self._settings, self._moves_all = ares, settings, moves_all

    def begin(self, previous: SweepState | None, previous_n: int) -> SweepState:
        """Chains start at the cosmology's spectrum."""
        step = StepSize.first(min(self._settings.initial_step_size, 1))
        return previous or SweepState(step, np.ones(len(self._ares.bands.modes)))

    def __call__(
        self, place: Place, state: SweepState, turn: Turn
    ) -> tuple[Place, SweepState, None]:
        """The sweeps share the loaded field, so the warm-up tunes the rescaling between them."""
        ares, settings, rng, adapts = self._ares, self._settings, turn.rng, turn.phase.adapts
        field, bands, likelihood = ares.field, ares.bands, ares.likelihood
        (theta, ratios), step, errors = self._load(place, state.ratios, rng), state.sampler, []
        for sweep in range(settings.max_steps):
            turn.before_gradient()
            if sweep == 0 or not settings.accelerated:
                field.draw_messenger(rng)
            weights, bound = likelihood.weights(theta), likelihood.precision_bound(theta)
            field.sweep(weights, bound, bands.variance(ratios), rng, settings.accelerated)
            if not self._moves_all:
                continue
            power = field.power()
            if settings.accelerated and sweep % _RESCALING_INTERVAL == 0:
                size = float(step.current(adapts))
                ratios, power, error = bands.rescale(field, weights, ratios, power, size, rng)
                errors.append(error)
                step = step.adapted(error, settings.target_acceptance, 1) if adapts else step
            ratios, projections = bands.draw(power, rng), field.projections()
            theta = galaxy_moves.given_the_field(ares, theta, projections, rng)
            if settings.accelerated:
                theta, ratios = galaxy_moves.amplify(ares, theta, ratios, projections, rng)

        draw = self._draw(theta, ratios)
        transition = Transition(
            acceptance=float(np.exp(-np.maximum(errors or [0], 0)).mean()),
            energy_error=float(np.median(errors or [0])),
            diverging=False,
            step_size=float(step.current(adapts)),
            gradients=settings.max_steps,
        )
        return (
            Place(draw.state.noise, draw.values, draw, transition),
            SweepState(step, ratios),
            None,
        )

    def work(self) -> float:
        """A sweep costs about as much as a gradient of linear gravity."""
        return (self._settings.max_steps + 4) * (gradient_work(self._ares.model) + _SWEEP_OVERHEAD)

    def _load(self, place: Place, ratios: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Puts the density into `ares.field`, with the moves that an iteration makes only once.
        Returns the galaxy parameters and the ratios."""
        ares, settings, theta = self._ares, self._settings, place.values[GALAXIES]
        noise = ares.model.device.upload(place.position)
        signal = ares.model.isotropic.filter(noise, np.sqrt(ares.bands.variance(ratios)))
        if settings.accelerated and self._moves_all:
            theta, ratios = galaxy_moves.shift_mean(ares, signal, theta, ratios, rng)
        else:
            ares.field.load(signal)
        if settings.accelerated:
            weights, count = ares.likelihood.weights(theta), _COARSE_SWEEPS * settings.max_steps
            ratios = ares.large_scales.sweep(
                ares.field, weights, ratios, count, self._moves_all, rng
            )
        return theta, ratios

    def _draw(self, theta: Array, ratios: Array) -> Draw:
        ares, field, bands = self._ares, self._ares.field, self._ares.bands
        density, deviations = field.signal(), np.sqrt(bands.variance(ratios))
        noise = ares.model.isotropic.filter(density, np.append(0, 1 / deviations[1:]))
        log_likelihood = float(ares.likelihood.log_likelihood(theta, field.projections()).sum())
        of_field = (bands.whitened(field.power()) / ratios + bands.modes * np.log(ratios)).sum()
        of_galaxies = ares.log_prior(theta).sum()
        log_density = float(log_likelihood - of_field / 2 + bands.log_prior(ratios) + of_galaxies)
        checks = {"power": ratios * ares.fiducial_power}
        return Draw(
            log_density, log_likelihood, FieldState(noise, density), {GALAXIES: theta}, checks
        )
