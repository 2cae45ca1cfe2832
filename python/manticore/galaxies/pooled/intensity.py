"""The mean and the scatter of the galaxies in each voxel, given the matter."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.devices import dot
from manticore.errors import require
from manticore.forward import OBSERVED_DENSITY, ForwardModel, Painted
from manticore.forward.solver import Fields
from manticore.galaxies.model import LOG_NBAR
from manticore.galaxies.pooled.differences import Derivatives, Differences
from manticore.galaxies.pooled.sample import FluxLimitedSample
from manticore.terms.histogram import log_density, log_density_slope
from manticore.terms.parameter import Parameter

MOMENTUM, LINEAR_DENSITY = (Painted(name, "observed") for name in ("momentum", "linear_density"))

_PARAMETERS = (
    LOG_NBAR,
    Parameter("alpha", centre=0.8, width=0.5, low=-1.0, high=4.0),
    Parameter("luminosity_bias", centre=0.0, width=0.2, low=-1.5, high=1.5),
    Parameter("bend", centre=0.2, width=0.3, low=-2.0, high=2.0),
    Parameter("lagrangian_bias", centre=0.3, width=0.3, low=-2.0, high=2.0),
    Parameter("sharpening", centre=0.05, width=0.2, low=-2.0, high=2.0),
    Parameter("edge_loss", centre=0.6, width=0.5, low=-2.0, high=3.0),
    Parameter("radial_blur", centre=0.0, width=0.2, low=-2.0, high=2.0),
    Parameter("flow_response", centre=0.0, width=0.7, low=-4.0, high=4.0),
    Parameter("selection_tilt", centre=0.0, width=1.0, low=-8.0, high=8.0),
    Parameter("log_variance", centre=-1.0, width=1.5, low=-8.0, high=4.0),
    Parameter("variance_by_density", centre=0.0, width=0.5, low=-2.0, high=2.0),
    Parameter("variance_by_edge", centre=0.3, width=0.5, low=-2.0, high=2.0),
    Parameter("variance_by_count", centre=-0.3, width=0.3, low=-1.0, high=0.5),
)
_SOFTENING = 3.0  # Mpc/h, added to distances in quadrature: the expansion at about 300 km/s
_BRIGHTEST = 4.0  # L/L*, beyond which the bias grows no more


@dataclass(frozen=True)
class PooledModel:
    """The model of galaxies that live in haloes, for a flux-limited survey. With l = ln(ρ + 0.01),
    a voxel's count over all sub-catalogues is Poisson with mean g λ, where

        ln λ = ln(N̄ u) + alpha l + bend (√(1 + l²) − 1) + luminosity_bias (L/L* − 1) (l − l̄)
               + lagrangian_bias ⟨δ_L⟩ − sharpening ∇²l − edge_loss E + radial_blur ∂²l/∂r²
               + (γ + flow_response) ln(s/r) + selection_tilt t,       E = ln(1 + |∇l|²)

    and g is a gamma variate with mean 1, whose variance has the logarithm

        log_variance + variance_by_density l + variance_by_edge E + variance_by_count ln(N̄ u).

    Derivatives are in voxels. docs/galaxies.md explains each part.

    parameters: their priors. Each has one value for the whole survey.
    """

    parameters: tuple[Parameter, ...] = _PARAMETERS

    def __post_init__(self) -> None:
        names = [parameter.name for parameter in _PARAMETERS]
        require(
            [parameter.name for parameter in self.parameters] == names,
            f"The parameters of PooledModel are, in order: {', '.join(names)}.",
        )

    def named(self, theta: Array) -> dict[str, float]:
        """Each row of `theta`, which has one column, by its name."""
        pairs = zip(self.parameters, theta[:, 0].tolist(), strict=True)
        return {parameter.name: value for parameter, value in pairs}

    def bias_curves(self, theta: Array, luminosities: Array, densities: Array) -> Array:
        """λ/(N̄ u) for each L/L* and each ρ, in a smooth field at rest that has δ_L = ln ρ."""
        p, log_rho = self.named(theta), log_density(densities - 1)
        excess = np.minimum(luminosities, _BRIGHTEST)[:, None] - 1
        slope = p["alpha"] + p["lagrangian_bias"] + p["luminosity_bias"] * excess
        return np.asarray(np.exp(slope * log_rho + p["bend"] * (np.hypot(1, log_rho) - 1)))


@dataclass(frozen=True)
class Rates:
    """ln(λ/u) and the logarithm of g's variance, as fields.

    pullback: from a cotangent for each to the gradients by the painted fields and by `theta`.
    """

    log_mean: Field
    log_variance: Field
    pullback: Callable[[Field, Field], tuple[Fields, Array]]


class Intensity:
    """The equations of `PooledModel` on a model's device and slabs.

    tilt: the template t, for each of this rank's voxels.
    """

    def __init__(
        self, model: ForwardModel, pooled: PooledModel, sample: FluxLimitedSample, tilt: Array
    ) -> None:
        def field(values: Array) -> Field:
            return model.device.upload(values.reshape(model.shape).astype(model.dtype))

        self._pooled, self._slabs, self._has_flow = pooled, model.slabs, model.rsd
        self._differences, self._voxels = Differences(model), model.grid.size
        self._luminosity = field(np.minimum(sample.luminosity, _BRIGHTEST) - 1)
        self._log_uniform = field(np.log(np.where(sample.uniform > 0, sample.uniform, 1)))
        self._rocket, self._tilt = field(sample.rocket), field(tilt)
        self._ones = field(np.ones(model.shape))

    @staticmethod
    def needs(model: ForwardModel) -> frozenset[Painted]:
        """The fields that it reads. Only in redshift space does a flow move the selection."""
        return frozenset({OBSERVED_DENSITY, LINEAR_DENSITY, *([MOMENTUM] if model.rsd else [])})

    def __call__(self, fields: Mapping[Painted, Field], theta: Array) -> Rates:
        """The rates for the fields of `needs`, and `theta` of shape (parameters, 1)."""
        p, contrast = self._pooled.named(theta), fields[OBSERVED_DENSITY]
        xp, outward = namespace(contrast), self._differences.outward
        log_rho, per_mass = log_density(contrast, contrast.dtype), log_density_slope(contrast)
        root, derivatives = xp.sqrt(1 + log_rho * log_rho), self._differences(log_rho)
        steepness = 1 + sum(slope * slope for slope in derivatives.slopes)
        # About the mass-weighted mean, a steeper bias leaves the number of galaxies as it was.
        pivot = self._slabs.dot(1 + contrast, log_rho) / self._voxels

        distance, shift = self._differences.distance, 0.0
        if self._has_flow:
            momentum = sum(fields[MOMENTUM][a, ...] * e for a, e in enumerate(outward))
            shift = momentum * per_mass / 100  # from km/s to Mpc/h
        squared = (distance - shift) ** 2 + _SOFTENING**2
        of_mean = {
            "log_nbar": self._ones,
            "alpha": log_rho,
            "luminosity_bias": self._luminosity * (log_rho - pivot),
            "bend": root - 1,
            "lagrangian_bias": fields[LINEAR_DENSITY] * per_mass,
            "sharpening": -derivatives.laplacian,
            "edge_loss": -xp.log(steepness),
            "radial_blur": derivatives.radial,
            "flow_response": xp.log((distance**2 + _SOFTENING**2) / squared) / 2,
            "selection_tilt": self._tilt,
        }
        of_variance = {
            "log_variance": self._ones,
            "variance_by_density": log_rho,
            "variance_by_edge": -of_mean["edge_loss"],
            "variance_by_count": self._log_uniform + p["log_nbar"],
        }

        def pullback(by_mean: Field, by_variance: Field) -> tuple[Fields, Array]:
            slopes = {name: dot(by_mean, term) for name, term in of_mean.items()}
            slopes |= {name: dot(by_variance, term) for name, term in of_variance.items()}
            slopes["log_nbar"] += p["variance_by_count"] * slopes["log_variance"]
            by_theta = self._slabs.sum(np.array([slopes[name] for name in p]))

            by_edge = (p["variance_by_edge"] * by_variance - p["edge_loss"] * by_mean) / steepness
            by_slopes = [2 * by_edge * slope for slope in derivatives.slopes]
            by_log_rho = self._differences.adjoint(
                Derivatives(by_slopes, -p["sharpening"] * by_mean, p["radial_blur"] * by_mean)
            )
            local = (
                p["alpha"] + p["luminosity_bias"] * self._luminosity + p["bend"] * log_rho / root
            )
            local -= p["lagrangian_bias"] * of_mean["lagrangian_bias"]
            by_log_rho += local * by_mean + p["variance_by_density"] * by_variance
            by_fields = {LINEAR_DENSITY: p["lagrangian_bias"] * by_mean * per_mass}
            if self._has_flow:
                response = self._rocket + p["flow_response"]
                by_shift = by_mean * response * (distance - shift) / squared
                by_log_rho -= by_shift * shift
                by_radial = by_shift * per_mass / 100
                by_fields[MOMENTUM] = xp.stack([by_radial * e for e in outward])
            by_pivot = self._slabs.dot(by_mean, self._luminosity) / self._voxels
            by_pivot *= -p["luminosity_bias"]
            by_log_rho += by_pivot * (1 + contrast)
            by_fields[OBSERVED_DENSITY] = by_log_rho * per_mass + by_pivot * log_rho
            return by_fields, by_theta[:, None]

        log_mean, log_variance = (
            sum(p[name] * term for name, term in terms.items()) for terms in (of_mean, of_variance)
        )
        return Rates(log_mean + self._rocket * of_mean["flow_response"], log_variance, pullback)
