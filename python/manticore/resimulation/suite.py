"""A directory of resimulations and control boxes, which belongs to one run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require
from manticore.grid import Grid
from manticore.parallel import ALONE, Ranks
from manticore.resimulation.box import Box
from manticore.runs import Run
from manticore.runs.locking import locked
from manticore.runs.run import evenly_spread
from manticore.storage import atomically, digest

MANIFEST = "resimulations.json"


def directory_of(run: Run, directory: str | Path | None = None) -> Path:
    """The `directory` that was given, or by default the run's folder `resimulations`."""
    return Path(directory or run.directory / "resimulations")


def open_resimulations(run: Run, directory: str | Path | None = None) -> Resimulations:
    """Opens a run's resimulations in `directory`, which is by default its folder
    `resimulations`."""
    return Resimulations(run, directory_of(run, directory))


def own_resimulations(run: Run) -> Resimulations | None:
    """The resimulations in the run's own folder, or None if it has none."""
    return open_resimulations(run) if (directory_of(run) / MANIFEST).is_file() else None


class Resimulations:
    """The boxes in a directory of resimulations that were finished when it was opened.

    posterior, controls: those from the run's samples, and those with random phases.
    truth: that from a mock's true initial conditions, or None.

    `grid`, `saved`, `samples` and `mean` give the posterior's fields, as a run's do.
    """

    def __init__(self, run: Run, directory: Path) -> None:
        require(
            (directory / MANIFEST).is_file(),
            f"There are no resimulations in {directory}. Run `manticore resimulate` first.",
        )
        self.run, self.directory, self.manifest = run, directory, read_manifest(run, directory)
        boxes = [Box(path) for path in sorted(directory.glob("[!.]*.h5"))]
        self.posterior, self.controls, truths = (
            [box for box in boxes if box.role == role] for role in ("sample", "control", "truth")
        )
        self.truth = truths[0] if truths else None

    @property
    def grid(self) -> Grid:
        """The grid on which the posterior boxes' fields lie."""
        return self.saved()[0].grid

    def saved(self, most: int | None = None) -> list[Box]:
        """The posterior's boxes, or `most` of them, evenly spread. It is an error if there are
        none."""
        require(self.posterior, f"No sample has been resimulated in {self.directory} yet.")
        return evenly_spread(self.posterior, most)

    def samples(self, field: str, which: Iterable[Box] | None = None) -> Iterator[Array]:
        """Yields the "density" contrast or the "velocity" [km/s] of each posterior box, or of the
        boxes `which`."""
        return (box.field(field) for box in (self.saved() if which is None else which))

    def mean(self, field: str) -> Array:
        """The mean over the posterior's boxes of the "density" contrast or the "velocity"
        [km/s]."""
        return np.asarray(sum(self.samples(field)) / len(self.posterior))

    def require_alike(self, source: str, resolution: int, replacing: Path | None = None) -> None:
        """Refuses a new sample whose `source` or `resolution` differs from those of the others,
        since they would not be one ensemble. The box that it is `replacing` does not count."""
        kept = [box for box in self.posterior if box.path != replacing]
        require(
            all((box.source, box.resolution) == (source, resolution) for box in kept),
            f"{self.directory} holds samples from another code, or with other particles. Choose "
            "another directory.",
        )

    def record(self, **entries: Any) -> None:
        """Adds `entries` to the manifest, and writes that to the directory."""
        self.manifest |= entries
        _write_manifest(self.directory, self.manifest)


@contextmanager
def writing(run: Run, directory: Path, ranks: Ranks = ALONE) -> Iterator[Resimulations]:
    """Claims `directory` for the run, and yields its resimulations. For the length of the block it
    keeps out any writer but `ranks`."""
    manifest = ranks.on_root(lambda: read_manifest(run, directory))
    with locked(directory, [".*.partial"], ranks):
        if ranks.is_root and not (directory / MANIFEST).exists():
            _write_manifest(directory, manifest)
        ranks.wait()
        yield Resimulations(run, directory)


def read_manifest(run: Run, directory: Path) -> dict[str, Any]:
    """The manifest of `directory`, or a fresh one if that is new or empty.

    It refuses a directory that holds other files, or another run's resimulations.
    """
    if not (directory / MANIFEST).is_file():
        require(
            not directory.is_file() and not any(directory.glob("[!.]*")),
            f"{directory} already holds other files. Choose another directory.",
        )
        return {"run": digest(run.settings)}
    try:
        manifest = dict(json.loads((directory / MANIFEST).read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{directory / MANIFEST} cannot be read: {error}") from None
    require(
        manifest.get("run") == digest(run.settings),
        f"The resimulations in {directory} are of another run than {run.directory}.",
    )
    return manifest


def _write_manifest(directory: Path, manifest: dict[str, Any]) -> None:
    with atomically(directory / MANIFEST) as partial:
        partial.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
