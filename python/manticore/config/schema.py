"""Every key of a config, with its type and default. Values are checked where they are used."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from manticore.config.quantities import coordinate, length
from manticore.errors import require, require_choice
from manticore.runs import Plan
from manticore.survey import Columns

UNIFORM = "uniform"
"""In place of a radial table's path."""


def _with_unit(text: Any, read: Callable[[object, float], float] = length) -> Any:
    read(text, 1.0)
    return text


Length = Annotated[str, BeforeValidator(_with_unit)]
Coordinate = Annotated[str, BeforeValidator(partial(_with_unit, read=coordinate))]
Name = Annotated[str, BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)]


class Section(BaseModel):
    """One table of a config. It is strict about types, and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            require_choice("key", key, cls.model_fields)
        return values

    def given(self) -> dict[str, Any]:
        """The keys that the config sets, with their values."""
        return {key: getattr(self, key) for key in self.model_fields_set}


class CosmologySection(Section):
    """`[cosmology]`: a named cosmology, and changes to its parameters."""

    name: Name = "des-y3"
    omega_m: float | None = None
    omega_b: float | None = None
    h: float | None = None
    n_s: float | None = None
    sigma8: float | None = None
    a_s: float | None = None
    w0: float | None = None
    m_nu: float | None = None
    spectrum: str = "eisenstein-hu"


class GridSection(Section):
    """`[grid]`: the voxels along a side, the box's side, and its centre from the observer."""

    n: int
    box: Length
    centre: list[Coordinate] = ["0 Mpc"] * 3


class GravitySection(Section):
    """`[gravity]`: the kind of gravity. Each kind reads only the keys that it has."""

    kind: Name = "bullfrog"
    steps: int = 10
    force_factor: int = 2
    a_start: float = 0.05
    zoom: float = 1.0
    order: int = 2
    light_cone: bool = False


class ForwardSection(Section):
    """`[forward]`: the options of `ForwardModel`. The epoch defaults to the survey's."""

    particle_factor: int = 1
    lattice: Name = "centre"
    assignment: Name = "cic"
    map_assignment: Name | None = None
    rsd: bool = True
    redshift_error: float = 0.0
    scale_factor: float | None = None
    memory_gib: float | None = None


class ColumnsSection(Section):
    """The name or number of the table's column for each quantity, as in `Columns`."""

    ra: str | int | None = None
    dec: str | int | None = None
    l: str | int | None = None  # noqa: E741
    b: str | int | None = None
    sgl: str | int | None = None
    sgb: str | int | None = None
    z: str | int | None = None
    cz: str | int | None = None
    magnitude: str | int | None = Columns.magnitude
    weight: str | int | None = None


class SchechterSection(Section):
    """A key that is None is fitted to the catalogue."""

    m_star: float | None = None
    alpha: float | None = None


class RandomsSection(Section):
    """A catalogue of random points, from which a footprint is made."""

    catalogue: str
    columns: ColumnsSection = ColumnsSection()
    angle_unit: Name | None = None
    trace_edges: bool = True


class MapSection(Section):
    """What a map's file does not say, or says wrongly."""

    frame: Name | None = None
    column: str | None = None
    ordering: Name | None = None
    nside: int | None = None

    @property
    def how_to_read(self) -> dict[str, Any]:
        """The keyword arguments of `SkyMap.read`."""
        return self.model_dump(include=set(MapSection.model_fields))


class SkySection(MapSection):
    """A footprint: from a completeness map or from randoms, and otherwise the whole sky."""

    completeness: str | None = None
    randoms: RandomsSection | None = None

    @model_validator(mode="after")
    def _require_one_source(self) -> SkySection:
        require(not (self.completeness and self.randoms), "Give completeness or randoms, not both.")
        return self


class FluxBinSection(SkySection):
    """A range of apparent magnitude, with its own footprint."""

    bright: float
    faint: float


class DiscSection(Section):
    """A disc on the sky to leave out: its ICRS centre and its radius, in degrees."""

    ra: float
    dec: float
    radius: float


class DistanceBinsSection(SkySection):
    """Bins in comoving distance, for a survey with no luminosity function."""

    edges: list[Length]
    radial: str | None = None
    radial_smoothing: Length = "50 Mpc/h"


class SurveySection(Section):
    """It has either `distance_bins`, or the keys of a flux-limited survey."""

    catalogue: str
    columns: ColumnsSection = ColumnsSection()
    filters: list[str] = []
    angle_unit: Name | None = None
    redshift_frame: Name = "cmb"
    schechter: SchechterSection | None = None
    k_correction: list[float] | str | None = None
    absolute_magnitude_edges: list[float] | None = None
    redshift_edges: list[float] | None = None
    max_distance: Length | None = None
    flux_bins: list[FluxBinSection] | None = None
    distance_bins: DistanceBinsSection | None = None
    max_masked_fraction: float = 0.05
    max_outside_fraction: float = 0.5
    max_repeated_fraction: float = 0.02
    max_empty_fraction: float = 0.02
    min_completeness: float = 0.0
    exclude: list[DiscSection] = []
    min_galactic_latitude: float = 0.0
    min_declination: float = -90.0
    max_declination: float = 90.0
    min_voxel_completeness: float = 0.0
    trim: int = 0
    collapse_groups: bool | None = None
    truth: str | None = None

    @model_validator(mode="after")
    def _require_one_kind(self) -> SurveySection:
        needed = ["schechter", "absolute_magnitude_edges", "flux_bins"]
        for key in (
            [*needed, "redshift_edges", "max_distance", "k_correction", "collapse_groups"]
            if self.distance_bins
            else ()
        ):
            require(getattr(self, key) is None, f"{key} does not go with distance_bins.")
        for key in () if self.distance_bins else needed:
            require(getattr(self, key) is not None, f"{key} is missing.")
        require(0 <= self.min_galactic_latitude < 90, "min_galactic_latitude must be from 0 to 90.")
        require(
            -90 <= self.min_declination < self.max_declination <= 90,
            "min_declination must be below max_declination, and both within ±90.",
        )
        return self


class PriorSection(Section):
    """A key that is None stays as the bias law or likelihood has it."""

    centre: float | None = None
    width: float | None = None
    low: float | None = None
    high: float | None = None


class ForegroundSection(MapSection):
    """A sky map that scales the mean counts, and the prior of its amplitude."""

    map: str
    log: bool = False
    prior: PriorSection = PriorSection()


class PrimordialSection(Section):
    """`[primordial]`: whether to sample f_NL and σ₈, as in `Primordial`."""

    f_nl: bool = False
    sigma8: bool = False
    p: float = 1.0
    priors: dict[str, PriorSection] = {}


class GalaxiesSection(Section):
    """`[galaxies]`: the laws of the counts, any fixed exponents, foregrounds and priors.

    `config.laws.is_pooled` says what happens when neither law is named.
    """

    bias: Name | None = None
    likelihood: Name | None = None
    exponents: list[float] | str | None = None
    foregrounds: dict[str, ForegroundSection] = {}
    priors: dict[str, PriorSection] = {}


class AresSection(Section):
    """A key that is None takes the default of `Ares`."""

    reference: int | None = None
    reference_bias: float | None = None
    min_response: float | None = None
    shell_width: float | None = None
    prior_modes: float | None = None
    growth: bool | None = None
    free_noise: bool | None = None


class PriorsSection(Section):
    """`[priors]`: whether to use `PowerPrior` and `MomentPrior`, and their settings."""

    power: bool = False
    power_strength: float = 100.0
    moments: bool = False
    moment_gamma: float = 0.5
    moment_simulations: int = 1000


class SurroundingsSection(Section):
    """`[surroundings]`: whether to use `Surroundings`, which the pooled model does by default."""

    enabled: bool | None = None
    beyond_box: bool = True


class StageSection(Section):
    """`gravity` and `priors` change only the keys that they set."""

    fraction: float
    sample_parameters: bool = True
    coarsening: int = 1
    gravity: GravitySection = GravitySection()
    priors: PriorsSection = PriorsSection()


class SamplerSection(Section):
    """A key that is None takes the default of the sampler's kind."""

    kind: Name = "mclmc"
    chains: int = Plan.chains
    warmup: int = Plan.warmup
    samples: int = Plan.samples
    thin: int = Plan.thin
    target_ess: float | None = Plan.target_ess
    start: list[str] = []
    start_amplitude: float = Plan.start_amplitude
    parameter_trajectories: int = Plan.parameter_trajectories
    ridges: list[str] = []
    max_steps: int | None = None
    target_acceptance: float | None = None
    initial_step_size: float | None = None
    preconditioned: bool | None = None
    accelerated: bool | None = None
    stages: list[StageSection] = [StageSection(fraction=0.2, sample_parameters=False)]


class ParallelSection(Section):
    """`[parallel]`: how many processes share the chains, or how many MPI ranks each chain's box."""

    processes: int | None = None
    ranks_per_chain: int | None = None


class MockSection(Section):
    """`[mock]`: the arguments of `make_mock`, or of `make_halo_mock` if `galaxies` is "haloes"."""

    phi_star: float = 0.011
    total: float | None = None
    parameters: dict[str, float | list[float]] = {}
    galaxies: Name | None = None
    recipe: Name | None = None
    parent_factor: float | None = None
    particle_factor: int | None = None


class Config(Section):
    """A whole config. docs/configuration.md explains every key."""

    seed: int = 0
    device: Name = "cpu"
    dtype: Name = "float32"
    cosmology: CosmologySection = CosmologySection()
    grid: GridSection
    gravity: GravitySection = GravitySection()
    forward: ForwardSection = ForwardSection()
    survey: SurveySection
    galaxies: GalaxiesSection = GalaxiesSection()
    primordial: PrimordialSection = PrimordialSection()
    priors: PriorsSection = PriorsSection()
    surroundings: SurroundingsSection = SurroundingsSection()
    ares: AresSection = AresSection()
    sampler: SamplerSection = SamplerSection()
    parallel: ParallelSection = ParallelSection()
    mock: MockSection = MockSection()
