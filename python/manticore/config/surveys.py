"""The catalogue, selection and gridded survey that a config's `survey` describes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from manticore.config.quantities import length
from manticore.config.schema import DistanceBinsSection, FluxBinSection, SurveySection
from manticore.cosmology import Cosmology
from manticore.grid import Grid
from manticore.parallel import Ranks
from manticore.survey import (
    Catalogue,
    Columns,
    DistanceSelection,
    FluxBin,
    Footprint,
    RadialProfile,
    Schechter,
    Selection,
    Survey,
)
from manticore.survey.cuts import Cuts
from manticore.survey.selection_function import AnySelection, require_edges
from manticore.survey.survey import place


class Surveys:
    """Each file is read when it is first needed."""

    def __init__(self, section: SurveySection, cosmology: Cosmology, slabs: Ranks) -> None:
        self._section, self._cosmology, self._slabs = section, cosmology, slabs
        self._gridded: dict[Grid, Survey] = {}

    @property
    def locations(self) -> list[str]:
        """Of every file that it reads."""
        section, bins = self._section, self._section.distance_bins
        others = [bins.completeness, bins.radial] if bins else []
        others += [flux.completeness for flux in section.flux_bins or ()]
        return [location for location in (section.catalogue, *others) if location]

    @cached_property
    def selection(self) -> AnySelection:
        section, h = self._section, self._cosmology.h
        if section.distance_bins:
            return self._by_distance(section.distance_bins)
        assert section.schechter
        return Selection(
            luminosity_function=Schechter(**section.schechter.model_dump()),
            absolute_magnitude_edges=section.absolute_magnitude_edges or [],
            flux_bins=[
                FluxBin(f.bright, f.faint, self._footprint(f)) for f in section.flux_bins or ()
            ],
            max_distance=length(section.max_distance, h) if section.max_distance else None,
            **section.model_dump(include={"redshift_edges"}, exclude_none=True),
        )

    def on(self, grid: Grid) -> Survey:
        if grid not in self._gridded:
            keys = {"max_masked_fraction", "min_voxel_completeness", "trim"}
            options = self._section.model_dump(include=keys)
            self._gridded[grid] = Survey(
                self._catalogue, self.selection, grid, self._cosmology, slabs=self._slabs, **options
            )
        return self._gridded[grid]

    @cached_property
    def _catalogue(self) -> Catalogue:
        section = self._section
        columns = Columns(**section.columns.model_dump())
        columns = replace(columns, magnitude=None) if section.distance_bins else columns
        options = section.model_dump(include={"angle_unit", "redshift_frame"})
        return Catalogue.read(section.catalogue, columns, **options)

    def _footprint(self, owner: FluxBinSection | DistanceBinsSection) -> Footprint:
        whole = Footprint.full_sky()
        if owner.completeness:
            whole = Footprint.read(owner.completeness, frame=owner.frame)
        discs = [(disc.ra, disc.dec, disc.radius) for disc in self._section.exclude]
        return whole.without(self._section.min_completeness, discs)

    def _by_distance(self, bins: DistanceBinsSection) -> DistanceSelection:
        cosmology, footprint = self._cosmology, self._footprint(bins)
        edges = [length(edge, cosmology.h) for edge in bins.edges]
        require_edges("distance_bins.edges", edges)
        if bins.radial:
            profile = RadialProfile.read(bins.radial, cosmology)
        else:
            cuts = Cuts(len(self._catalogue))
            positions, distance = place(self._catalogue, cosmology, cuts)
            seen = distance[cuts.kept & (footprint(positions) > 0)]
            profile = RadialProfile.of(seen, edges, length(bins.radial_smoothing, cosmology.h))
        return DistanceSelection(distance_edges=edges, profile=profile, footprint=footprint)
