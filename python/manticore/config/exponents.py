"""The power law's exponents, from a list or from an ARES run."""

from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import require
from manticore.runs import Run
from manticore.survey.selection_function import AnySelection


def read_exponents(source: list[float] | str, selection: AnySelection, needed: Array) -> Array:
    """For the `needed` indices among the selection's sub-catalogues.

    A list has one for each of the selection's. A run gives its median biases, for the same bins.
    """
    names = [subcatalogue.name for subcatalogue in selection.subcatalogues]
    if not isinstance(source, str):
        require(
            len(source) == len(names),
            f"galaxies.exponents has {len(source)} values, for {len(names)} sub-catalogues.",
        )
        return np.asarray(np.array(source)[needed])

    run = Run(Path(source))
    require(run.is_ares, f"galaxies.exponents: {source} is not an ARES run.")
    finished = all(chain.iteration >= run.plan.iterations for chain in run.progress())
    require(finished, f"galaxies.exponents: the ARES run in {source} has not finished.")
    medians = np.median(run.draws("bias"), axis=(0, 1))
    biases = {entry["name"]: b for entry, b in zip(run.subcatalogues, medians, strict=True)}
    for index in needed:
        require(
            names[index] in biases,
            f"galaxies.exponents: {source} has no bias for {names[index]}. Use the same bins.",
        )
    return np.array([biases[names[index]] for index in needed])
