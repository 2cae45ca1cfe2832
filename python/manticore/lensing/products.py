"""The files of a run's lensing folder."""

from pathlib import Path

import numpy as np

from manticore.lensing.convergence import Convergence
from manticore.lensing.correlation import CrossCorrelation
from manticore.outputs import writing
from manticore.runs import Run
from manticore.runs.running import RunningMoments
from manticore.survey.sky_map import COORDSYS

FOLDER, MAPS, SPECTRA, FIGURE = "lensing", "convergence.fits", "spectra.json", "spectra.png"


def write_maps(run: Run, path: Path, *, frame: str, samples: int, overwrite: bool = False) -> None:
    """Writes a HEALPix FITS file with the mean and deviation of κ over at most `samples` samples,
    and with the survey's footprint."""
    import healpy

    convergence, which = Convergence.of(run, frame=frame), run.saved(samples)
    run.require_samples(which)
    maps = map(RunningMoments.of, convergence.maps(run.samples("density", which)))
    moments = next(maps)
    for each in maps:
        moments.merge(each)
    footprint = convergence.footprint(run.read("survey/uniform_counts") > 0)
    cards = [("NEAR", convergence.near, "Mpc/h"), ("FAR", convergence.far, "Mpc/h")]
    with writing("lensing", path, overwrite) as partial:
        healpy.write_map(
            partial,
            [moments.mean, moments.std, footprint],
            coord=COORDSYS[frame],
            dtype=np.float32,
            column_names=["MEAN", "STD", "FOOTPRINT"],
            extra_header=[*cards, ("SAMPLES", len(which))],
        )


def own_correlation(run: Run) -> CrossCorrelation | None:
    """The result that `manticore lensing` left in the run's own folder, or None if there
    is none."""
    path = run.directory / FOLDER / SPECTRA
    return CrossCorrelation.load(path) if path.is_file() else None
