"""The probability that a place lies in a void, or in each of the tidal classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from manticore.analysis.tidal import CLASSES, tidal_classes
from manticore.analysis.voids import RULES, SMOOTHING, VoidFinder
from manticore.arrays import Array
from manticore.machine import cache_directory, require_memory
from manticore.parallel import ALONE, Ranks
from manticore.runs import Run, files
from manticore.runs.run import SampleIndex
from manticore.storage import atomically, digest

DEFAULT_SAMPLES = 64
VOID = "void_probability"
TIDAL = tuple(f"tidal_{name}_probability" for name in CLASSES)
_IN_VOID = 4  # a bit above those of the tidal class
_BYTES_PER_VOXEL = 160


@dataclass(frozen=True)
class Web:
    """How to classify a run's samples. An ARES run has only the tidal classes.

    smoothing: a Gaussian's deviation [Mpc/h], for both.
    void_threshold, void_rule: see `VoidFinder`. tidal_threshold: see `tidal_classes`.
    """

    smoothing: float = SMOOTHING
    void_threshold: float = 0.0
    tidal_threshold: float = 0.0
    void_rule: str = RULES[0]

    def maps(self, run: Run, samples: int | None = DEFAULT_SAMPLES) -> dict[str, Array]:
        """Each probability on the grid, from at most so many samples."""
        return _shares(run, self._classified(run, run.saved(samples)))

    def at(
        self, run: Run, which: Sequence[SampleIndex], positions: Iterable[Array]
    ) -> dict[str, Array]:
        """`positions` [Mpc/h] has an array of shape (objects, 3) for each sample. The box is
        periodic."""
        grid = run.grid

        def found(codes: Array, places: Array) -> Array:
            nodes = np.floor(grid.in_cells(places) + 0.5).astype(np.intp)
            return np.asarray(
                codes.ravel()[np.ravel_multi_index(tuple(nodes.T), grid.shape, "wrap")]
            )

        return _shares(run, map(found, self._classified(run, which), positions))

    def prepare(
        self, run: Run, samples: int | None = DEFAULT_SAMPLES, ranks: Ranks = ALONE
    ) -> None:
        """The ranks share the work that `maps` or `at` would do, and leave it in the cache."""
        list(self._cached(run, ranks.share(ranks.on_root(lambda: run.saved(samples)))))
        ranks.wait()

    def _classified(self, run: Run, which: Sequence[SampleIndex]) -> Iterator[Array]:
        run.require_samples(which)
        for path in self._cached(run, which):
            with np.load(path) as stored:
                yield stored["codes"]

    def _cached(self, run: Run, which: Sequence[SampleIndex]) -> Iterator[Path]:
        finder = cache(
            lambda: VoidFinder(run.grid, run.cosmology, self.smoothing, self.void_threshold)
        )
        release = version("manticore-cosmo")
        for index in which:
            source = files.sample_path(run.directory, *index).resolve()
            key = [self, str(source), source.stat().st_mtime_ns, release]
            path = cache_directory() / "web" / f"{digest(key)}.npz"
            if not path.exists():
                require_memory(
                    _BYTES_PER_VOXEL * run.grid.size, "Classifying the cosmic web", advice=""
                )
                density = next(run.samples("density", [index]))
                codes = tidal_classes(density, run.grid, self.smoothing, self.tidal_threshold)
                if not run.is_ares:
                    noise = next(run.samples("noise", [index]))
                    codes[finder().today(noise, self.void_rule)] += _IN_VOID
                with atomically(path) as partial, partial.open("wb") as file:
                    np.savez_compressed(file, codes=codes)
            yield path


def _shares(run: Run, samples: Iterable[Array]) -> dict[str, Array]:
    names, count = [*TIDAL] if run.is_ares else [*TIDAL, VOID], 0
    totals: list[Array] = []
    for codes in samples:
        totals = totals or [np.zeros(codes.shape, np.float32) for _ in names]
        for index, total in enumerate(totals):
            total += codes >= _IN_VOID if index == len(TIDAL) else codes % _IN_VOID == index
        count += 1
    return {name: total / count for name, total in zip(names, totals, strict=True)}
