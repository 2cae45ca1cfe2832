"""The probability that a place lies in a void, or in each of the tidal classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from manticore import defaults
from manticore.analysis.web.tidal import CLASSES, tidal_classes
from manticore.analysis.web.voids import VoidFinder
from manticore.arrays import Array
from manticore.cache import cached_array
from manticore.machine import require_memory
from manticore.parallel import ALONE, Ranks
from manticore.runs import Run, files
from manticore.runs.run import SampleIndex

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

    smoothing: float = defaults.WEB_SMOOTHING
    void_threshold: float = defaults.VOID_THRESHOLD
    tidal_threshold: float = defaults.TIDAL_THRESHOLD
    void_rule: str = defaults.VOID_RULE

    def maps(self, run: Run, samples: int | None = defaults.QUERY_SAMPLES) -> dict[str, Array]:
        """The share of samples in which each voxel is in a void, and in each tidal class.

        The keys are `VOID` and those in `TIDAL`, and each map has shape (n, n, n). It uses at most
        `samples` samples.
        """
        return _shares(run, self._classified(run, run.saved(samples)))

    def at(
        self, run: Run, which: Sequence[SampleIndex], positions: Iterable[Array]
    ) -> dict[str, Array]:
        """The same probabilities as `maps`, for objects, each with shape (objects,).

        An object's place may differ between samples. So `positions` [Mpc/h] has an array of shape
        (objects, 3) for each sample in `which`. The box is periodic.
        """
        grid = run.grid

        def found(codes: Array, places: Array) -> Array:
            nodes = np.floor(grid.in_cells(places) + 0.5).astype(np.intp)
            return np.asarray(
                codes.ravel()[np.ravel_multi_index(tuple(nodes.T), grid.shape, "wrap")]
            )

        return _shares(run, map(found, self._classified(run, which), positions))

    def prepare(
        self, run: Run, samples: int | None = defaults.QUERY_SAMPLES, ranks: Ranks = ALONE
    ) -> None:
        """Classifies the samples ahead of `maps` or `at`, which then find them in the cache. The
        `ranks` share the work."""
        for _ in self._classified(run, ranks.share(ranks.on_root(lambda: run.saved(samples)))):
            pass
        ranks.wait()

    def _classified(self, run: Run, which: Sequence[SampleIndex]) -> Iterator[Array]:
        """Each sample's tidal classes, plus `_IN_VOID` in its voids."""
        finder = cache(
            lambda: VoidFinder(run.grid, run.cosmology, self.smoothing, self.void_threshold)
        )

        def classify(index: SampleIndex) -> Array:
            require_memory(
                _BYTES_PER_VOXEL * run.grid.size, "Classifying the cosmic web", advice=""
            )
            density = next(run.samples("density", [index]))
            codes = tidal_classes(density, run.grid, self.smoothing, self.tidal_threshold)
            if run.has_initial_conditions:
                noise = next(run.samples("noise", [index]))
                codes += np.uint8(_IN_VOID) * finder().today(noise, self.void_rule)
            return codes

        for index in which:
            source = files.sample_path(run.directory, *index).resolve()
            key = [self, str(source), source.stat().st_mtime_ns]
            yield cached_array("web", key, partial(classify, index))


def _shares(run: Run, samples: Iterable[Array]) -> dict[str, Array]:
    names, count = [*TIDAL, VOID] if run.has_initial_conditions else [*TIDAL], 0
    totals: list[Array] = []
    for codes in samples:
        totals = totals or [np.zeros(codes.shape, np.float32) for _ in names]
        tidal = codes & (_IN_VOID - 1)
        for index, total in enumerate(totals):
            total += codes >= _IN_VOID if index == len(TIDAL) else tidal == index
        count += 1
    run.require_samples(count)
    return {name: total / count for name, total in zip(names, totals, strict=True)}
