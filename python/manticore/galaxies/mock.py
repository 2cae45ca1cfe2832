"""Mock surveys, drawn from the model that the posterior assumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from manticore.arrays import Array
from manticore.errors import require, require_choice
from manticore.forward import ForwardModel
from manticore.galaxies.bias import BiasLaw
from manticore.galaxies.foregrounds import Foreground, voxel_templates
from manticore.galaxies.model import GalaxyModel
from manticore.galaxies.modulation import Modulation
from manticore.galaxies.pooled.intensity import Intensity, PooledModel
from manticore.galaxies.pooled.sample import FluxLimitedSample
from manticore.galaxies.pooled.term import require_flux_limited, shared_out
from manticore.galaxies.scatter import Likelihood, VoxelLikelihood
from manticore.grid import Grid
from manticore.randomness import stream
from manticore.survey import Catalogue
from manticore.survey.placement import place_galaxies
from manticore.survey.response import voxel_responses
from manticore.survey.selection_function import AnySelection
from manticore.terms.histogram import Histogrammer, log_density
from manticore.terms.parameter import Parameter
from manticore.terms.primordial import PRIORS, Primordial, PrimordialField, Seeds

MAX_GALAXIES = 20_000_000


@dataclass(frozen=True)
class Mock:
    """A galaxy catalogue, and the truth from which it was drawn."""

    catalogue: Catalogue
    truth: dict[str, Any]
    """The four fields of a sample. A mock from the model adds `theta`, with a column for every
    sub-catalogue, and any `f_nl` and `sigma8`. `make_halo_mock` says what its own mocks add."""


def make_mock(
    model: ForwardModel,
    selection: AnySelection,
    *,
    seed: int,
    pooled: PooledModel | None = None,
    bias: BiasLaw | None = None,
    likelihood: Likelihood | VoxelLikelihood | None = None,
    phi_star: float = 0.011,
    total: float | None = None,
    parameters: Mapping[str, ArrayLike] | None = None,
    foregrounds: Sequence[Foreground] = (),
    p: float = Primordial.p,
) -> Mock:
    """Draws white noise, simulates it, and draws galaxies through `selection`. They follow either
    `pooled`, or a `bias` law and a `likelihood`.

    N̄ follows from the luminosity function, whose normalisation is `phi_star` [(h/Mpc)³].
    With a `total`, that is scaled until a uniform universe gives so many galaxies.

    The other parameters take their priors' centres, unless `parameters` has them by name. It may
    also have `f_nl`, which goes with `p`, and `sigma8`.
    """
    grid = model.grid
    require(
        not (bias or likelihood or foregrounds) if pooled else bias and likelihood,
        "A mock needs either pooled alone, or a bias law and a likelihood.",
    )
    require(model.slabs.size == 1, "A mock needs a model that is not divided into slabs.")
    given = dict(parameters or {})
    primordial = {
        name: float(prior.checked(given.pop(name), 1)[0])
        for name, prior in PRIORS.items()
        if name in given
    }
    response = voxel_responses(selection, grid, model.cosmology)
    phi_star = phi_star if total is None else phi_star_for(total, selection, grid, response)
    per_voxel = selection.number_densities(phi_star) * grid.spacing**3
    draw: _FromPooled | _FromLaws
    if pooled:
        require("f_nl" not in primordial, "PooledModel has no model of f_nl.")
        draw = _FromPooled(model, selection, response, pooled, per_voxel, given)
    else:
        assert bias
        assert likelihood
        galaxies = GalaxyModel(bias, likelihood, tuple(foregrounds))
        draw = _FromLaws(model, selection, response, galaxies, per_voxel, given, p)
    expected = (draw.densities * response.sum(axis=0)).sum()
    require(
        expected <= MAX_GALAXIES,
        f"The mock would hold about {expected:,.0f} galaxies; the limit is {MAX_GALAXIES:,}.",
    )

    rng = stream(seed, "mock")
    seeds = PrimordialField(model)(model.device.upload(model.white_noise(rng)), primordial)
    noise, theta, to_host, homes = seeds.noise, draw.theta, model.device.to_host, draw(rng, seeds)
    catalogue = place_galaxies(rng, homes, selection, grid, model.cosmology)
    fields = {
        "noise": noise,
        "initial_density": model.initial_density(noise),
        **model.fields(noise),
    }
    truth = {name: to_host(field) for name, field in fields.items()}
    return Mock(
        catalogue, truth | {"theta": theta} | {k: np.array(v) for k, v in primordial.items()}
    )


def phi_star_for(
    total: float, selection: AnySelection, grid: Grid, response: sparse.csr_array
) -> float:
    """The φ* [(h/Mpc)³] at which a uniform universe gives a survey `total` galaxies."""
    require(total > 0, f"A mock's total must be positive, not {total}.")
    seen_per_unit = selection.number_densities(grid.spacing**3) @ response.sum(axis=0)
    require(seen_per_unit > 0, "The selection sees nothing in the box.")
    return float(total / seen_per_unit)


class _FromLaws:
    """Draws each sub-catalogue's galaxies on its own. A call gives the voxel of each galaxy."""

    def __init__(
        self,
        model: ForwardModel,
        selection: AnySelection,
        response: sparse.csr_array,
        galaxies: GalaxyModel,
        per_voxel: Array,
        given: Mapping[str, ArrayLike],
        p: float,
    ) -> None:
        self._model, self._response, self._galaxies = model, response, galaxies
        self.theta = _true_theta(galaxies.parameters, per_voxel, given)
        self.densities = np.exp(self.theta[0])
        where = selection, model.grid, model.cosmology, response.tocsc(), np.arange(len(per_voxel))
        self._modulation = Modulation(galaxies, voxel_templates(galaxies.foregrounds, *where), p)

    def __call__(self, rng: np.random.Generator, seeds: Seeds) -> list[Array]:
        model, galaxies, theta = self._model, self._galaxies, self.theta
        seen, to_host = model(seeds.noise), model.device.to_host
        density, histogram = to_host(seen), Histogrammer(self._response, model)(seen)
        means = self._modulation.applied(
            galaxies.expected_counts(self._response, density, histogram, theta),
            theta,
            None if seeds.potential is None else to_host(seeds.potential),
        )
        homes = []
        for c, (voxels, mean) in enumerate(means):
            require(
                mean.sum() <= 2 * MAX_GALAXIES, "The foregrounds or f_nl give too many galaxies."
            )
            log_rho, own = log_density(density.ravel()[voxels]), galaxies.split(theta[:, c])[2]
            homes.append(np.repeat(voxels, galaxies.likelihood.draw(rng, mean, log_rho, own)))
        return homes


class _FromPooled:
    """The same for `PooledModel`, whose luminosity function is then exactly the Schechter one."""

    def __init__(
        self,
        model: ForwardModel,
        selection: AnySelection,
        response: sparse.csr_array,
        pooled: PooledModel,
        per_voxel: Array,
        given: Mapping[str, ArrayLike],
    ) -> None:
        self._model, self._response = model, response
        where = require_flux_limited(selection), model.grid, model.cosmology, response
        self._sample = sample = FluxLimitedSample.of_selection(*where)
        self._intensity = Intensity(model, pooled, sample, 0 * sample.uniform)
        self.theta = _true_theta(pooled.parameters, per_voxel[:1] / sample.densities[0], given)
        self.densities = np.exp(self.theta[0]) * sample.densities

    def __call__(self, rng: np.random.Generator, seeds: Seeds) -> list[Array]:
        model = self._model
        rates = self._intensity(model.evaluate(seeds.noise, Intensity.needs(model)), self.theta)
        mean, variance = (
            np.exp(model.device.to_host(x).ravel(), dtype=float)
            for x in (rates.log_mean, rates.log_variance)
        )
        scattered = mean * rng.gamma(1 / variance, variance)
        total = (scattered * self._sample.uniform).sum()
        require(total <= 2 * MAX_GALAXIES, "The mock's parameters give too many galaxies.")
        means = shared_out(scattered, self._response, self._sample.densities)
        return [np.repeat(voxels, rng.poisson(mean)) for voxels, mean in means]


def _true_theta(
    parameters: Sequence[Parameter], per_voxel: Array, given: Mapping[str, ArrayLike]
) -> Array:
    values: dict[str, ArrayLike] = {p.name: p.centre for p in parameters}
    values["log_nbar"] = np.log(per_voxel)
    for name in given:
        require_choice("galaxy parameter", name, [*values, *PRIORS])
    rows = zip(parameters, (values | dict(given)).values(), strict=True)
    return np.array([parameter.checked(value, len(per_voxel)) for parameter, value in rows])
