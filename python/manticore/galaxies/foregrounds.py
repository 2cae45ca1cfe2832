"""Foregrounds: maps that scale a sub-catalogue's mean counts by exp(amplitude · template)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.errors import require
from manticore.grid import Grid
from manticore.parallel import ALONE, Ranks
from manticore.survey.response import voxel_responses
from manticore.survey.selection_function import AnySelection
from manticore.survey.sky_map import SkyMap, pixel_directions
from manticore.terms.parameter import Parameter

MAX_FOREGROUNDS = 32
AMPLITUDE = Parameter("foreground", centre=0.0, width=0.1, low=-1.0, high=1.0)
_NSIDES = (64, 512)  # the least and the most at which a template's moments are taken


@dataclass(frozen=True)
class Foreground:
    """A map of the `sky` that scales each sub-catalogue's mean counts by exp(amplitude · template).

    Its amplitude is the parameter `foreground_<name>`, which has the `prior`.

    log: whether the template comes from the logarithm of `sky`.
    """

    name: str
    sky: SkyMap
    log: bool = False
    prior: Parameter = AMPLITUDE

    def __post_init__(self) -> None:
        require(
            self.name.isidentifier(),
            f"A foreground's name takes letters, digits and _ alone, unlike {self.name!r}.",
        )

    @property
    def parameter(self) -> Parameter:
        """The amplitude's prior, under this foreground's name."""
        return replace(self.prior, name=f"foreground_{self.name}")

    def template(self, selection: AnySelection) -> SkyMap:
        """The map, scaled to a mean of 0 and a deviation of 1 over the sky. Both are weighted by
        the sum of the footprints."""
        nside, frame = self.sky.pixelisation
        with np.errstate(all="ignore"):
            sky = SkyMap(np.log(self.sky.values), frame) if self.log else self.sky
        directions = pixel_directions(int(np.clip(nside, *_NSIDES)), frame)
        weights = np.sum([own(directions) for own, _ in selection.by_footprint()], axis=0)
        seen, weights = sky(directions[weights > 0]).astype(float), weights[weights > 0]
        require(
            np.isfinite(seen).all(),
            f"The foreground {self.name} must be {'positive' if self.log else 'finite'} "
            "throughout the footprint. Check its frame.",
        )
        require(np.ptp(seen), f"The foreground {self.name} is the same throughout the footprint.")
        mean = np.average(seen, weights=weights)
        values = (sky.values - mean) / np.average((seen - mean) ** 2, weights=weights) ** 0.5
        return SkyMap(np.where(np.isfinite(values), values, 0), frame)


def voxel_templates(
    foregrounds: Sequence[Foreground],
    selection: AnySelection,
    grid: Grid,
    cosmology: Cosmology,
    response: sparse.csc_array,
    subcatalogues: Array,
    slabs: Ranks = ALONE,
) -> list[Array]:
    """For each column of `response`, which is one of `subcatalogues`: the templates' means over
    what it sees of each of its voxels, shape (foregrounds, voxels)."""
    spans = [slice(*ends) for ends in pairwise(response.indptr)]
    if not foregrounds:
        return [np.zeros((0, span.stop - span.start), np.float32) for span in spans]
    templates = [foreground.template(selection) for foreground in foregrounds]
    weighted = voxel_responses(selection, grid, cosmology, weights=templates, slabs=slabs).tocsc()
    firsts = len(selection.subcatalogues) * np.arange(len(templates))
    return [
        np.ascontiguousarray(
            weighted[:, firsts + column].tocsr()[response.indices[span]].toarray().T
            / response.data[span]
        )
        for column, span in zip(subcatalogues, spans, strict=True)
    ]
