"""The formats of `export`: the options of each, its size on disk, and its writers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from manticore.arrays import Array
from manticore.errors import require, require_choice, require_count
from manticore.forward.resolution import at_resolution
from manticore.grid import Grid
from manticore.interop import borg_chains, cubes, initial_conditions
from manticore.interop.initial_conditions import SimulationStart, starting_model
from manticore.machine import require_memory
from manticore.randomness import stream, white_noise
from manticore.runs import Run, files
from manticore.runs.run import SampleIndex
from manticore.survey.sky_map import COORDSYS, require_nside

_MOST_SHELLS = 999
Writers = dict[str, Callable[[Path], None]]
"""Each fills a folder of that name."""


def sample_name(index: SampleIndex) -> str:
    """The name of a sample's folder or file, such as "chain-0-sample-000012"."""
    return f"chain-{index[0]}-sample-{index[1]:06d}"


class Exporter(Protocol):
    """One format of `export`. It is a dataclass of the format's name, `code`, and its options."""

    def bytes(self, run: Run) -> float:
        """The bytes that one sample takes on disk. It refuses a job that cannot be done."""

    def folders(self, run: Run, which: Sequence[SampleIndex]) -> Writers:
        """The function that fills each folder, by name: for the samples `which`, and for any
        summaries such as their mean."""


def _one_each(write: Callable[..., None], run: Run, which: Sequence[SampleIndex]) -> Writers:
    return {sample_name(index): partial(write, run=run, index=index) for index in which}


@dataclass(frozen=True)
class InitialConditions:
    """Initial conditions for monofonIC, MUSIC, SWIFT or Gadget-4, as `code` says.

    resolution: particles along each side; by default, the run's voxels.
    redshift, order: the starting redshift, and the order of the LPT that leads to it.
    seed: for the added small-scale modes, which also differ from sample to sample.
    invert: whether to negate the whole field, for a phase-inverted pair.
    """

    code: str
    resolution: int | None = None
    redshift: float = 69.0
    order: int = 2
    seed: int = 0
    invert: bool = False

    def start(self, run: Run, index: SampleIndex) -> SimulationStart:
        """The start of a simulation from one sample. Modes finer than the run's grid are random."""
        return self._completed(run, next(run.samples("noise", [index])), "small scales", *index)

    def truth(self, run: Run) -> SimulationStart:
        """The start of a simulation from a mock's true white noise."""
        return self._completed(run, run.read("truth/noise"), "true small scales")

    def control(self, run: Run, number: int) -> SimulationStart:
        """The start of the control box of that `number`, which has random phases on every scale."""
        noise = white_noise(stream(self.seed, "control", number), self._grid(run).shape)
        return self._completed(run, noise, "control's small scales", number)

    def bytes(self, run: Run) -> float:
        """The bytes of one sample on disk. It refuses what the code or the memory cannot take."""
        grid = self._grid(run)
        require(
            self.code != "music" or grid.n.bit_count() == 1,
            f"MUSIC needs a resolution that is a power of 2, not {grid.n}.",
        )
        require(
            self.code != "gadget4" or run.cosmology.w0 == -1,
            f"Gadget-4 has only a cosmological constant, but the run has w0 = {run.cosmology.w0}. "
            "Export for swift.",
        )
        advice = "Use a lower resolution, or export for monofonic."
        self.require_fits(run, f"Exporting {grid.n}³ particles", advice)
        return 48 * grid.size if self._has_particles else 4 * grid.size + 1e6

    def require_fits(self, run: Run, job: str, advice: str) -> None:
        """Refuses impossible options, and a start too large for the memory. The message for too
        many particles names `job` and gives `advice`."""
        grid = self._grid(run)
        require_count("seed", self.seed, minimum=0)
        require(0 <= self.redshift < 9999, f"redshift must be from 0 to 9999, not {self.redshift}.")
        require_memory(
            20 * grid.size, f"White noise of {grid.n}³", advice="Use a lower resolution."
        )
        model = starting_model(grid, run.cosmology, self.redshift, self.order)
        if self._has_particles:
            require_memory(model.bytes + 32 * grid.size, job, advice=advice)

    def write_sample(self, folder: Path, run: Run, index: SampleIndex) -> None:
        """Writes one sample's noise or particles into `folder`, with the code's own settings."""
        _START_WRITERS[self.code](folder, self.start(run, index))

    def folders(self, run: Run, which: Sequence[SampleIndex]) -> Writers:
        """A writer for the folder of each sample in `which`."""
        return _one_each(self.write_sample, run, which)

    @property
    def _has_particles(self) -> bool:
        return self.code not in ("monofonic", "music")

    def _completed(self, run: Run, noise: Array, purpose: str, *key: int) -> SimulationStart:
        rng, grid = stream(self.seed, purpose, *key), self._grid(run)
        noise = at_resolution(noise.astype(np.float32, copy=False), grid.n, rng)
        noise = -noise if self.invert else noise
        return SimulationStart(
            noise, grid, run.cosmology, self.redshift, self.order, int(rng.integers(1, 2**30))
        )

    def _grid(self, run: Run) -> Grid:
        return run.grid if self.resolution is None else replace(run.grid, n=self.resolution)


@dataclass(frozen=True)
class Cubes:
    """The run's gridded fields, in a file of the `code` "hdf5" or "fits"."""

    code: str

    def bytes(self, run: Run) -> float:
        """The bytes of one sample on disk: three scalar fields and the velocity, in float32."""
        return 24 * run.grid.size

    def write_sample(self, folder: Path, run: Run, index: SampleIndex) -> None:
        """Writes all the fields of one sample to a single file in `folder`."""
        self._write(run, lambda name: next(run.samples(name, [index])), folder)

    def folders(self, run: Run, which: Sequence[SampleIndex]) -> Writers:
        """A writer for the folder of each sample in `which`, and for the folders "mean"
        and "std"."""
        return _one_each(self.write_sample, run, which) | {
            "mean": partial(self._write, run, run.mean),
            "std": partial(self._write, run, run.std),
        }

    def _write(self, run: Run, field: Callable[[str], Array], folder: Path) -> None:
        write, file = _CUBE_WRITERS[self.code]
        write(
            folder / file, {name: field(name) for name in files.FIELDS}, run.grid, run.cosmology.h
        )


@dataclass(frozen=True)
class HealpixShells:
    """HEALPix maps of the density and the radial velocity, in shells around the observer.

    shell_width: in Mpc/h; by default two voxels. The shells reach the farthest face of the box.
    frame: that of the maps, "icrs" or "galactic".
    """

    code: str
    nside: int = 32
    shell_width: float | None = None
    frame: str = "icrs"

    def bytes(self, run: Run) -> float:
        """The bytes of one sample's maps. It refuses impossible options, and maps too large to
        hold."""
        require_choice("frame", self.frame, COORDSYS)
        require_nside(self.nside)
        size = 8 * 12 * self.nside**2 * (len(self._edges(run.grid)) - 1)
        require_memory(3 * size, "These maps", advice="Use a lower nside, or wider shells.")
        return size

    def write_sample(self, folder: Path, run: Run, index: SampleIndex) -> None:
        """Writes one sample's density.fits and radial_velocity.fits into `folder`."""
        self._write(run, lambda name: next(run.samples(name, [index])), folder)

    def folders(self, run: Run, which: Sequence[SampleIndex]) -> Writers:
        """A writer for the folder of each sample in `which`, and for the folder "mean"."""
        return _one_each(self.write_sample, run, which) | {
            "mean": partial(self._write, run, run.mean)
        }

    def _write(self, run: Run, field: Callable[[str], Array], folder: Path) -> None:
        values = {name: field(name) for name in ("density", "velocity")}
        cubes.write_shells(folder, values, run.grid, self._edges(run.grid), self.nside, self.frame)

    def _edges(self, grid: Grid) -> Array:
        width = 2 * grid.spacing if self.shell_width is None else self.shell_width
        reach = grid.reach
        require(
            reach / _MOST_SHELLS <= width <= reach,
            f"The shells must be from {reach / _MOST_SHELLS:.3g} to {reach:.4g} Mpc/h wide.",
        )
        return width * np.arange(int(reach / width + 1e-9) + 1)


@dataclass(frozen=True)
class BorgChains:
    """The run's samples as BORG's `mcmc_N.h5` files, for tools that read those."""

    code: str

    def bytes(self, run: Run) -> float:
        """The bytes of one sample on disk. It refuses a run that has no initial conditions."""
        run.require_initial_conditions("BORG's layout")
        return 25 * run.grid.size

    def folders(self, run: Run, which: Sequence[SampleIndex]) -> Writers:
        """A writer for one folder for each chain, which holds that chain's samples in `which`."""
        return {
            f"chain-{chain}": partial(borg_chains.write_chain, run=run, which=list(own))
            for chain, own in groupby(sorted(which), key=lambda index: index[0])
        }


_START_WRITERS = {
    "monofonic": initial_conditions.write_monofonic,
    "music": initial_conditions.write_music,
    "swift": initial_conditions.write_swift,
    "gadget4": initial_conditions.write_gadget,
}
_CUBE_WRITERS = {"hdf5": (cubes.write_hdf5, "fields.h5"), "fits": (cubes.write_fits, "fields.fits")}
FORMATS: dict[str, Any] = {
    **dict.fromkeys(_START_WRITERS, InitialConditions),
    **dict.fromkeys(_CUBE_WRITERS, Cubes),
    "healpix": HealpixShells,
    "borg": BorgChains,
}
