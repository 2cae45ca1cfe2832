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
from manticore.galaxies.scatter import Likelihood, VoxelLikelihood
from manticore.grid import Grid
from manticore.randomness import stream
from manticore.survey import Catalogue
from manticore.survey.placement import place_galaxies
from manticore.survey.response import voxel_responses
from manticore.survey.selection_function import AnySelection
from manticore.terms.histogram import Histogrammer, log_density
from manticore.terms.primordial import PRIORS, Primordial, PrimordialField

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
    bias: BiasLaw,
    likelihood: Likelihood | VoxelLikelihood,
    seed: int,
    phi_star: float = 0.011,
    total: float | None = None,
    parameters: Mapping[str, ArrayLike] | None = None,
    foregrounds: Sequence[Foreground] = (),
    p: float = Primordial.p,
) -> Mock:
    """Draws white noise, simulates it, and draws galaxies from the given laws and `selection`.

    N̄ follows from the luminosity function, whose normalisation is `phi_star` [(h/Mpc)³].
    With a `total`, that is scaled until a uniform universe gives so many galaxies.

    The other parameters take their priors' centres, unless `parameters` has them by name. It may
    also have `f_nl`, which goes with `p`, and `sigma8`.
    """
    grid, galaxies = model.grid, GalaxyModel(bias, likelihood, tuple(foregrounds))
    require(model.slabs.size == 1, "A mock needs a model that is not divided into slabs.")
    given = dict(parameters or {})
    primordial = {
        name: float(prior.checked(given.pop(name), 1)[0])
        for name, prior in PRIORS.items()
        if name in given
    }
    response = voxel_responses(selection, grid, model.cosmology)
    phi_star = phi_star if total is None else phi_star_for(total, selection, grid, response)
    theta = _true_theta(galaxies, selection.number_densities(phi_star) * grid.spacing**3, given)
    expected = (np.exp(theta[0]) * response.sum(axis=0)).sum()
    require(
        expected <= MAX_GALAXIES,
        f"The mock would hold about {expected:,.0f} galaxies; the limit is {MAX_GALAXIES:,}.",
    )

    rng = stream(seed, "mock")
    seeds = PrimordialField(model)(model.device.upload(model.white_noise(rng)), primordial)
    noise, seen, to_host = seeds.noise, model(seeds.noise), model.device.to_host
    density, histogram = to_host(seen), Histogrammer(response, model)(seen)
    every = np.arange(response.shape[1])
    templates = voxel_templates(
        foregrounds, selection, grid, model.cosmology, response.tocsc(), every
    )
    means = Modulation(galaxies, templates, p).applied(
        galaxies.expected_counts(response, density, histogram, theta),
        theta,
        None if seeds.potential is None else to_host(seeds.potential),
    )
    homes = []
    for c, (voxels, mean) in enumerate(means):
        require(mean.sum() <= 2 * MAX_GALAXIES, "The foregrounds or f_nl give too many galaxies.")
        log_rho = log_density(density.ravel()[voxels])
        homes.append(
            np.repeat(voxels, likelihood.draw(rng, mean, log_rho, galaxies.split(theta[:, c])[2]))
        )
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


def _true_theta(galaxies: GalaxyModel, per_voxel: Array, given: Mapping[str, ArrayLike]) -> Array:
    values: dict[str, ArrayLike] = {p.name: p.centre for p in galaxies.parameters}
    values["log_nbar"] = np.log(per_voxel)
    for name in given:
        require_choice("galaxy parameter", name, [*values, *PRIORS])
    rows = zip(galaxies.parameters, (values | dict(given)).values(), strict=True)
    return np.array([parameter.checked(value, len(per_voxel)) for parameter, value in rows])
