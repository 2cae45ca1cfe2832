"""BORG's chains as a run, which every analysis can then use."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from manticore.analysis.agreement import correlation
from manticore.arrays import Array
from manticore.errors import require, require_count
from manticore.interop.borg_chains import BorgSample, require_same_box, sample_files
from manticore.posterior import Target
from manticore.runs import Plan, Run, sample
from manticore.sampling.schemes import Replay
from manticore.storage import digest

_SETTLING = 30  # iterations on the first field, in which the galaxy parameters find their place
_LEAST_CORRELATION, _LEAST_SIGNAL = 0.8, 3


def import_borg(
    posterior: Target,
    chains: Sequence[str | Path],
    directory: str | Path,
    *,
    first: int = 0,
    every: int = 1,
    **options: Any,
) -> Run:
    """Each of `chains` is a folder of mcmc_N.h5, and all are cut to the shortest.

    Only the white noise is BORG's. The fields come from the posterior's model, and the galaxy
    parameters are drawn anew. `options` go to `sample`.
    """
    require_count("every", every)
    require(chains, "Name at least one of BORG's directories.")
    require(posterior.has_initial_conditions, "BORG's chains need a model of gravity, not ARES.")
    model = posterior.model
    paths = [sample_files(Path(chain), first, every) for chain in chains]
    for folder in chains:
        require_same_box(Path(folder), model.grid)

    @lru_cache(len(paths))
    def checked(path: Path) -> Array:
        found = BorgSample.read(path)
        require(
            found.noise.shape == model.grid.shape,
            f"{path} has a grid of {len(found.noise)}³, but the config has {model.grid.n}³.",
        )
        ours = model.device.to_host(model(found.noise))
        require(
            (r := correlation(ours, found.density)) > _LEAST_CORRELATION,
            f"The density in {path} correlates with this model's at only {r:.2f}. Check the box, "
            "the gravity and redshift space.",
        )
        _require_same_sky(posterior, ours, path)
        return found.noise.astype(model.dtype)

    for chain in paths:
        checked(chain[0])
    replay = Replay(
        lambda chain, iteration: checked(paths[chain][max(iteration - _SETTLING, 0)]),
        digest([first, every, [checked(chain[0]) for chain in paths]]),
    )
    plan = Plan(chains=len(paths), warmup=_SETTLING, samples=min(map(len, paths)))
    return sample(posterior, directory, plan, sampler=replay, stages=[], **options)


def _require_same_sky(posterior: Target, density: Array, path: Path) -> None:
    """Its samples do not say where the observer is, or which way the axes point."""
    survey = posterior.survey
    assert posterior.counts
    uniform = survey.active_response @ posterior.counts.uniform_densities()
    excess, pattern = survey.counts.sum(axis=1) - uniform, np.tanh(density.ravel())
    seen = uniform > 0
    signal = correlation(excess[seen] / np.sqrt(uniform[seen]), pattern[seen]) * seen.sum() ** 0.5
    require(
        signal > _LEAST_SIGNAL,
        f"The density in {path} does not follow the galaxies. Check grid.centre, and that "
        "BORG's axes were those of ICRS.",
    )
