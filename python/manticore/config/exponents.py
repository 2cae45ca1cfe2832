"""The power law's exponents, from a list or from an ARES run."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from manticore.ares.power_law_bias import ares_exponents, median_biases
from manticore.ares.spectrum import is_ares
from manticore.arrays import Array
from manticore.errors import require
from manticore.runs import Run
from manticore.survey.selection_function import AnySelection


def read_exponents(
    source: list[float] | str, selection: AnySelection, needed: Array, convert: bool = True
) -> Array:
    """For the `needed` indices among the selection's sub-catalogues.

    A list has one for each of the selection's. A run with the same bins gives the exponents that
    match its median biases, or without `convert` those biases themselves.
    """
    names = [subcatalogue.name for subcatalogue in selection.subcatalogues]
    if not isinstance(source, str):
        require(
            len(source) == len(names),
            f"galaxies.exponents has {len(source)} values, for {len(names)} sub-catalogues.",
        )
        return np.asarray(np.array(source)[needed])

    run = _finished_ares_run(source)
    medians = median_biases(run)
    values = _converted(source, tuple(medians)) if convert else medians
    biases = {entry["name"]: b for entry, b in zip(run.subcatalogues, values, strict=True)}
    for index in needed:
        require(
            names[index] in biases,
            f"galaxies.exponents: {source} has no bias for {names[index]}. Use the same bins.",
        )
    return np.array([biases[names[index]] for index in needed])


def holds_linear_biases(run: Run, source: list[float] | str | None) -> bool:
    """Whether `run` began with the biases of `source` as its exponents, and so must keep them."""
    held = run.settings.get("held", {}).get("alpha")
    if not (held and isinstance(source, str)):
        return False
    return bool(np.isin(held, median_biases(_finished_ares_run(source))).all())


@lru_cache(maxsize=1)
def _converted(source: str, biases: tuple[float, ...]) -> Array:
    """Each stage of a warm-up asks. The `biases` tell if the run has changed."""
    return ares_exponents(Run(Path(source)))


def _finished_ares_run(source: str) -> Run:
    run = Run(Path(source))
    require(is_ares(run), f"galaxies.exponents: {source} is not an ARES run.")
    finished = all(chain.iteration >= run.plan.iterations for chain in run.progress())
    require(finished, f"galaxies.exponents: the ARES run in {source} has not finished.")
    return run
