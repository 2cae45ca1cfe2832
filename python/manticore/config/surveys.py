"""The catalogue, selection and gridded survey that a config's `survey` describes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from manticore.config.quantities import length
from manticore.config.schema import UNIFORM, DistanceBinsSection, SkySection, SurveySection
from manticore.cosmology import Cosmology
from manticore.grid import Grid
from manticore.parallel import Ranks
from manticore.survey import (
    Catalogue,
    Columns,
    DistanceSelection,
    FluxBin,
    Footprint,
    KCorrection,
    RadialProfile,
    Schechter,
    Selection,
    Survey,
    fit_schechter,
)
from manticore.survey.cuts import Cuts
from manticore.survey.datasets import locate
from manticore.survey.groups import collapse_groups
from manticore.survey.selection_function import LOCAL_REDSHIFT, AnySelection, require_edges
from manticore.survey.sky_columns import read_quantities
from manticore.survey.survey import galaxy_positions
from manticore.tables import read_table


class Surveys:
    """Each file is read when it is first needed."""

    def __init__(self, section: SurveySection, cosmology: Cosmology, slabs: Ranks) -> None:
        self._section, self._cosmology, self._slabs = section, cosmology, slabs
        self._gridded: dict[Grid, Survey] = {}

    @property
    def locations(self) -> list[str]:
        """Of every file that it reads."""
        section, bins = self._section, self._section.distance_bins
        skies: list[SkySection] = [bins] if bins else [*(section.flux_bins or ())]
        others = [sky.randoms.catalogue if sky.randoms else sky.completeness for sky in skies]
        others += [bins.radial] if bins and bins.radial != UNIFORM else []
        return [x for x in (section.catalogue, *others, section.k_correction) if isinstance(x, str)]

    @cached_property
    def selection(self) -> AnySelection:
        """Which galaxies the survey can see, with its footprints read and any fit made."""
        section = self._section
        if section.distance_bins:
            return self._by_distance(section.distance_bins)
        fluxes = [FluxBin(f.bright, f.faint, self._footprint(f)) for f in section.flux_bins or ()]
        return replace(self._whole_sky, flux_bins=fluxes)

    def scale_factor(self, grid: Grid) -> float:
        """The survey's epoch. No file is read for a survey that is plainly local."""
        section, cosmology = self._section, self._cosmology
        bins, local = section.distance_bins, cosmology.comoving_distance(LOCAL_REDSHIFT)
        ends = bins.edges[-1:] if bins else [section.max_distance] if section.max_distance else []
        if min([grid.farthest, *(length(end, cosmology.h) for end in ends)]) <= local:
            return 1.0
        return (self.selection if bins else self._whole_sky).scale_factor(grid, cosmology)

    @cached_property
    def _whole_sky(self) -> Selection:
        """The flux-limited selection, before its maps are read."""
        section, h = self._section, self._cosmology.h
        assert section.schechter
        edges, k = section.absolute_magnitude_edges or [], section.k_correction
        require_edges("absolute_magnitude_edges", edges)
        given = section.schechter.model_dump(exclude_none=True)
        guess = {"m_star": edges[0] + min((edges[-1] - edges[0]) / 2, 2), "alpha": -1.0}
        selection = Selection(
            luminosity_function=Schechter(**guess | given),
            absolute_magnitude_edges=edges,
            k_correction=KCorrection.read(k) if isinstance(k, str) else KCorrection(k or [0.0]),
            flux_bins=[FluxBin(f.bright, f.faint) for f in section.flux_bins or ()],
            max_distance=length(section.max_distance, h) if section.max_distance else None,
            **section.model_dump(include={"redshift_edges"}, exclude_none=True),
        )
        if free := [name for name in guess if name not in given]:
            fitted = fit_schechter(self._catalogue, selection, self._cosmology, free)
            return replace(selection, luminosity_function=fitted)
        return selection

    def on(self, grid: Grid) -> Survey:
        """The survey on one grid, which is made once and then kept."""
        if grid not in self._gridded:
            keys = {f"max_{x}_fraction" for x in ("masked", "outside", "repeated", "empty")}
            options = self._section.model_dump(include={*keys, "min_voxel_completeness", "trim"})
            survey = Survey(
                self._collapsed, self.selection, grid, self._cosmology, slabs=self._slabs, **options
            )
            if not self._gridded:  # the others differ only in their voxels
                survey.require_sound()
            self._gridded[grid] = survey
        return self._gridded[grid]

    @cached_property
    def _collapsed(self) -> Catalogue:
        if not self._section.collapse_groups:
            return self._catalogue
        assert isinstance(self.selection, Selection)
        return collapse_groups(self._catalogue, self.selection, self._cosmology)

    @cached_property
    def _catalogue(self) -> Catalogue:
        section = self._section
        columns = Columns(**section.columns.model_dump())
        columns = replace(columns, magnitude=None) if section.distance_bins else columns
        keys = {"angle_unit", "redshift_frame", "filters"}
        options = section.model_dump(include=keys, exclude_unset=True)
        return Catalogue.read(section.catalogue, columns, **options)

    def _footprint(self, sky: SkySection) -> Footprint:
        section, whole = self._section, Footprint.full_sky()
        if sky.completeness:
            whole = Footprint.read(sky.completeness, **sky.how_to_read)
        if randoms := sky.randoms:
            wanted = Columns(**randoms.columns.model_dump()).wanted(only_positions=True)
            wanted |= {} if randoms.columns.weight is None else {"weight": randoms.columns.weight}
            table = read_table(locate(randoms.catalogue), list(wanted.values()))
            points = read_quantities(table, wanted, randoms.angle_unit)
            whole = Footprint.of_randoms(**points, trace_edges=randoms.trace_edges)
        discs = [(disc.ra, disc.dec, disc.radius) for disc in section.exclude]
        bands = [
            ("galactic", -section.min_galactic_latitude, section.min_galactic_latitude),
            ("icrs", -90.0, section.min_declination),
            ("icrs", section.max_declination, 90.0),
        ]
        return whole.without(section.min_completeness, discs, [b for b in bands if b[1] < b[2]])

    def _by_distance(self, bins: DistanceBinsSection) -> DistanceSelection:
        cosmology, footprint = self._cosmology, self._footprint(bins)
        edges = [length(edge, cosmology.h) for edge in bins.edges]
        require_edges("distance_bins.edges", edges)
        if bins.radial == UNIFORM:
            profile = RadialProfile.uniform(edges[-1])
        elif bins.radial:
            profile = RadialProfile.read(bins.radial, cosmology)
        else:
            cuts = Cuts(len(self._catalogue))
            positions, distance = galaxy_positions(self._catalogue, cosmology, cuts)
            seen = distance[cuts.kept & (footprint(positions) > 0)]
            profile = RadialProfile.of(seen, edges, length(bins.radial_smoothing, cosmology.h))
        return DistanceSelection(distance_edges=edges, profile=profile, footprint=footprint)
