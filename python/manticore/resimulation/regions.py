"""Writes where each cluster's matter began, for zoom simulations."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from manticore.analysis.clusters.counterparts import Counterparts
from manticore.errors import require
from manticore.outputs import command_named, require_writable
from manticore.resimulation.suite import Resimulations
from manticore.storage import atomically


def write_regions(
    suite: Resimulations,
    found: Counterparts,
    folder: Path,
    radii: float = 3.0,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Writes where the matter within so many `radii` (R200c) of each detected cluster began.

    Each detection gets a file BOX/CLUSTER.txt in `folder`, for MUSIC's `region_point_file`: one
    point in each row, in units of the box and from its corner. It returns the files' paths.
    """
    stems = [re.sub(r"[^\w+-]+", "_", name).strip("_")[:100] for name in found.clusters.names]
    if len({stem.casefold() for stem in stems} - {""}) < len(stems):
        stems = [f"{number}_{stem}" for number, stem in enumerate(stems, start=1)]
    require(not folder.is_file(), f"{folder} is a file, not a directory.")
    detections = {
        folder / suite.posterior[sample].name / f"{stems[cluster]}.txt": (sample, cluster)
        for sample, cluster in np.argwhere(found.detected)
    }
    with command_named("clusters"):
        for path in detections:
            require_writable(path, inputs=[suite.run], overwrite=overwrite)
        for path, (sample, cluster) in detections.items():
            box = suite.posterior[sample]
            points = box.lagrangian_region(int(found.halo[sample, cluster]), radii)
            with atomically(path) as partial:
                np.savetxt(partial, (points / box.box + 0.5) % 1, "%.7f")
    return list(detections)
