"""How the field's part of a move in learnt coordinates changes the noise."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from manticore.arrays import Array, Field
from manticore.forward.solver import Pullback
from manticore.fourier import Modes
from manticore.posterior import Posterior, PowerPrior
from manticore.posterior.terms import StiffPrior
from manticore.randomness import stream, white_noise_like
from manticore.sampling.adaptation.pyramid import Pyramid


class FieldAxes:
    """The pyramid takes a move to a position, and any stiff prior's loosening takes that to the
    noise. Without a `loosening`, it finds one."""

    def __init__(
        self, posterior: Posterior, start: Field, pyramid: Pyramid, loosening: Array | None
    ) -> None:
        self.start, self._pyramid, self._isotropic = start, pyramid, posterior.model.isotropic
        self._prior = next((p for p in posterior.priors if isinstance(p, StiffPrior)), None)
        if self._prior and loosening is None:
            noise = white_noise_like(stream(0, "loosening"), start, posterior.model.slabs)
            loosening = self._prior.loosening(pyramid.apply(noise))
        self.loosening = loosening
        prior: object = self._prior
        self.own_prior = prior if type(prior) is PowerPrior else None
        """The one that `noise` evaluates on its way through Fourier space."""

    def position(self, move: Field) -> Field:
        """The start, plus the move through the pyramid."""
        return self.start + self._pyramid.apply(move)

    def noise(self, move: Field, position: Callable[[], Field]) -> tuple[Field, float, Pullback]:
        """The noise, the value of `own_prior`, and the pullback to the move, which adds that
        prior's gradient. `position` is called only if it is needed."""
        isotropic, pyramid = self._isotropic, self._pyramid
        if self._prior is None or self.loosening is None:
            return position(), 0.0, pyramid.adjoint
        if self.own_prior is None:
            noise, pullback = self._prior.loosened(position(), self.loosening)
            return noise, 0.0, lambda gradient: pyramid.adjoint(pullback(gradient))
        modes = pyramid.apply_to(isotropic.modes(move))
        isotropic.combine(modes, self._start_modes)
        noise, value, to_modes = self.own_prior.loosened_modes(modes, self.loosening)
        return (
            noise,
            value,
            lambda gradient: isotropic.field(pyramid.adjoint_to(to_modes(gradient))),
        )

    @cached_property
    def _start_modes(self) -> Modes:
        return self._isotropic.modes(self.start)
