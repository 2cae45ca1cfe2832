from collections.abc import Sequence

from manticore.arrays import Array

FLOAT_LANES: int
HISTOGRAM_MARGIN: int
MAX_RADIAL_NODES: int

def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def sample_sightlines(
    field: Array, observer: float, directions: Array, distances: Array, /
) -> tuple[Array, Array]: ...
def weigh_trials(
    fields: Array,
    samples: int,
    directions: Array,
    coefficients: Array,
    velocities: Array,
    widths: Array,
    pooled: Array,
) -> Array: ...
def redshift_log_likelihoods(
    nodes: Array,
    tracers: Array,
    velocity: Array,
    log_density: Array,
    *,
    alpha: float,
    beta: float,
    sigma: float,
    limit: float,
    fastest: float,
    given_redshift: bool,
) -> Array: ...
def find_haloes(
    positions: Array,
    velocities: Array,
    *,
    box: float,
    link: float,
    fewest: int,
    densities: Sequence[float],
) -> tuple[Array, Array]: ...

class ModelSettings:
    def __init__(
        self,
        *,
        n: int,
        particle_factor: int,
        force_factor: int,
        centred_lattice: bool,
        tsc: bool,
        redshift_space: bool,
        taped_steps: int,
        amplitude: Array,
        position: Sequence[float],
        move: Sequence[float],
        steps: Sequence[Sequence[float]],
        velocity_per_move: float,
        velocity: Sequence[float],
    ) -> None: ...

# An `object` below is a contiguous array on the build's device. Results go into the last ones.
class _ParticleModel:
    def __init__(self, settings: ModelSettings, /) -> None: ...
    @property
    def bytes(self) -> int: ...
    @property
    def can_pull_back(self) -> bool: ...
    def density(self, noise: object, contrast: object, record: bool, /) -> None: ...
    def pullback(self, cotangent: object, gradient: object, /) -> None: ...
    def real_space_fields(self, noise: object, contrast: object, momentum: object, /) -> None: ...
    def particles(self, noise: object, displacement: object, velocity: object, /) -> None: ...

class ParticleModel32(_ParticleModel): ...
class ParticleModel64(_ParticleModel): ...

class _NBody:
    def __init__(self, n: int, softening: float, /) -> None: ...
    @property
    def bytes(self) -> int: ...
    def load(self, displacement: object, move: object, /) -> None: ...
    def store(self, displacement: object, move: object, /) -> None: ...
    def step(self, keep: float, kick: float, /) -> None: ...
    def paint(self, n: int, contrast: object, momentum: object | None, /) -> None: ...

class NBody32(_NBody): ...
class NBody64(_NBody): ...

class _Isotropic:
    def __init__(self, n: int, /) -> None: ...
    def filter(self, field: object, table: object, result: object, /) -> None: ...
    def split(
        self, field: object, gain: object, bands: Sequence[tuple[int, object, object]], /
    ) -> None: ...
    def merge(self, bands: Sequence[tuple[int, object, object]], result: object, /) -> None: ...
    def power(self, first: object, second: object, gain: object, /) -> Array: ...

class Isotropic32(_Isotropic): ...
class Isotropic64(_Isotropic): ...

class _Histogram:
    def __init__(
        self,
        *,
        row_start: object,
        window: object,
        response: object,
        voxels: int,
        entries: int,
        count: int,
        floor: float,
        spacing: float,
        nodes: int,
    ) -> None: ...
    def forward(self, contrast: object, /) -> Array: ...
    def adjoint(self, contrast: object, cotangent: object, gradient: object, /) -> None: ...

class Histogram32(_Histogram): ...
class Histogram64(_Histogram): ...
