"""The primordial field's amplitude and local non-Gaussianity, as parameters.

The potential is Φ = φ + f_NL (φ² − ⟨φ²⟩), where φ is Gaussian, and positive in overdense regions.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manticore.arrays import Array, Field
from manticore.cosmology import spectra
from manticore.errors import require
from manticore.forward import ForwardModel
from manticore.fourier import wavenumbers
from manticore.terms.blocks import Block, Values
from manticore.terms.parameter import Parameter

PRIMORDIAL = "primordial"
"""The name of their block."""
PRIORS = {
    "f_nl": Parameter("f_nl", centre=0.0, width=300.0, low=-3000.0, high=3000.0),
    "sigma8": Parameter("sigma8", centre=0.8, width=0.2, low=0.1, high=2.0),
}
COLLAPSE_THRESHOLD = 1.686
_BEYOND_THE_HORIZON = 1e-4  # h/Mpc, where the transfer function is 1


@dataclass(frozen=True)
class Primordial:
    """Which of f_NL and σ₈ to sample: True takes the default prior. The others stay at 0 and at the
    cosmology's value.

    p: the galaxies' response to φ is b_φ = 2 δ_c (b₁ − p).
    """

    f_nl: Parameter | bool = False
    sigma8: Parameter | bool = False
    p: float = 1.0

    def __post_init__(self) -> None:
        for name, default in PRIORS.items():
            if (prior := getattr(self, name)) is True:
                object.__setattr__(self, name, default)
            elif prior:
                require(prior.name == name, f"The prior of {name} must have that name.")
        require(
            not isinstance(self.sigma8, Parameter) or self.sigma8.low > 0,
            "sigma8 must be positive.",
        )

    @property
    def parameters(self) -> list[Parameter]:
        """The priors of those that are sampled, with f_NL first."""
        return [prior for prior in (self.f_nl, self.sigma8) if isinstance(prior, Parameter)]

    @property
    def block(self) -> Block:
        """Those parameters, as a block that the simulation depends on."""
        return Block(self.parameters, joint_axes=0, needs_gravity=True)

    def named(self, values: Values) -> dict[str, float]:
        """The value of each of `parameters` by its name, from the values of a posterior's
        blocks."""
        pairs = zip(self.parameters, values.get(PRIMORDIAL, ()), strict=True)
        return {parameter.name: float(value) for parameter, value in pairs}


@dataclass(frozen=True)
class Seeds:
    """What the simulation and the galaxies see of the primordial field.

    noise: that which gives the right linear density with the cosmology's own spectrum.
    potential: f_NL φ, if f_NL is given.
    pullback: from their cotangents to those of the white noise and of each parameter.
    """

    noise: Field
    potential: Field | None
    pullback: Callable[[Field, Field | None], tuple[Field, dict[str, float]]]


class PrimordialField:
    """Applies σ₈ and f_NL to white noise, ahead of a model that has the cosmology's own σ₈."""

    def __init__(self, model: ForwardModel) -> None:
        self._model, self._dot = model, model.slabs.dot

    def __call__(self, white: Field, values: Mapping[str, float]) -> Seeds:
        """Scales and skews the noise by those of "sigma8" and "f_nl" that `values` has."""
        if "sigma8" not in values:
            return self._skewed(white, values.get("f_nl"))
        scale = values["sigma8"] / self._sigma8
        seeds = self._skewed(scale * white, values.get("f_nl"))

        def pullback(by_noise: Field, by_potential: Field | None) -> tuple[Field, dict[str, float]]:
            by_scaled, slopes = seeds.pullback(by_noise, by_potential)
            return scale * by_scaled, slopes | {
                "sigma8": self._dot(by_scaled, white) / self._sigma8
            }

        return Seeds(seeds.noise, seeds.potential, pullback)

    def _skewed(self, noise: Field, f_nl: float | None) -> Seeds:
        if f_nl is None:
            return Seeds(noise, None, lambda by_noise, _: (by_noise, {}))
        filtered, (to_potential, to_noise) = self._model.isotropic.filter, self._tables
        phi = filtered(noise, to_potential)
        square = filtered(phi * phi, to_noise)

        def pullback(by_noise: Field, by_potential: Field | None) -> tuple[Field, dict[str, float]]:
            by_phi = 2 * phi * filtered(by_noise, to_noise)
            slope = self._dot(by_noise, square)
            if by_potential is not None:
                by_phi, slope = by_phi + by_potential, slope + self._dot(by_potential, phi)
            return by_noise + filtered(by_phi, f_nl * to_potential), {"f_nl": slope}

        return Seeds(noise + f_nl * square, f_nl * phi, pullback)

    @cached_property
    def _power(self) -> spectra.Power:
        return self._model.cosmology.tabulated_power()(self._model.cosmology)

    @cached_property
    def _sigma8(self) -> float:
        return spectra.sigma8(self._power)

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        """From noise to φ, and back. Poisson's equation gives φ's amplitude from the density's."""
        grid, cosmology, far = self._model.grid, self._model.cosmology, _BEYOND_THE_HORIZON
        poisson = (far * spectra.SPEED_OF_LIGHT / 100) ** 2 / (1.5 * cosmology.omega_m)
        at_far = self._power(np.array([far])) / (poisson * cosmology.growth.suppression) ** 2
        k = wavenumbers(grid.n)[1:] * grid.fundamental
        amplitude = np.sqrt(at_far * (k / far) ** (cosmology.n_s - 4) / grid.spacing**3)
        return np.append(0, amplitude), np.append(0, 1 / amplitude)
