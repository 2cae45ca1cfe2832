"""Adds a SWIFT simulation to a run's resimulations."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from manticore.errors import require
from manticore.interop.swift import read_snapshot, read_soap
from manticore.resimulation.box import LEAST_RESOLUTION, Box, write_box
from manticore.resimulation.suite import directory_of, writing
from manticore.runs import Run
from manticore.storage import digest


def import_swift(
    run: Run,
    catalogue: str | Path,
    snapshot: str | Path | None = None,
    *,
    control: bool = False,
    out: str | Path | None = None,
) -> Box:
    """Adds one box to a run's resimulations, from the SOAP `catalogue` of a SWIFT simulation.

    Fields, spectra, images and Lagrangian regions need its `snapshot` too.

    control: whether it has random phases.
    out: by default, the run's folder `resimulations`.

    Importing the same haloes again replaces that box.
    """
    run.require_initial_conditions("A resimulation")
    run.grid.require_centred("A resimulation")
    haloes = read_soap(catalogue)
    _require_same_box(run, catalogue, haloes.box)
    particles, resolution = None, 0
    if snapshot is not None:
        particles, lattice = read_snapshot(snapshot)
        _require_same_box(run, snapshot, lattice.box)
        resolution = lattice.n
        require(resolution >= LEAST_RESOLUTION, f"{snapshot} has too few particles.")

    role, name = "control" if control else "sample", f"swift-{digest(haloes.m200c)[:12]}"
    with writing(run, directory_of(run, out)) as suite:
        path = suite.directory / f"{name}.h5"
        if not control:
            suite.require_alike("swift", resolution, replacing=path)
        require(
            resolution or not path.exists() or not Box(path).resolution,
            f"{catalogue} has already been imported, with its snapshot.",
        )
        attributes = {"role": role, "source": "swift", "catalogue": str(catalogue)}
        write_box(path, replace(haloes, box=run.grid.box), particles, attributes)
    return Box(path)


def _require_same_box(run: Run, path: str | Path, box: float) -> None:
    require(
        abs(box / run.grid.box - 1) < 1e-3,
        f"{path} has a box of {box:.5g} Mpc/h, but the run's is {run.grid.box:.5g} Mpc/h.",
    )
