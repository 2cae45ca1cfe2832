"""The luminosity function from a catalogue itself (Sandage, Tammann & Yahil 1979)."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.errors import require
from manticore.survey.catalogue import Catalogue
from manticore.survey.cuts import Cuts
from manticore.survey.selection import Schechter, Selection
from manticore.survey.survey import galaxy_positions

_FEWEST, _MOST = 200, 200_000
_SLOPES = (-2.5, 1.5)


def fit_schechter(
    catalogue: Catalogue,
    selection: Selection,
    cosmology: Cosmology,
    free: Collection[str] = ("m_star", "alpha"),
) -> Schechter:
    """The Schechter function that makes the galaxies' magnitudes most likely.

    The likelihood is conditional on each galaxy's distance and flux bin, so it does not depend on
    the density. The fit starts from the selection's own function, and changes only the parameters
    named in `free`. It rounds them to three decimals.
    """
    from scipy.optimize import minimize

    cuts = Cuts(len(catalogue))
    column = selection.assign(
        catalogue, galaxy_positions(catalogue, cosmology, cuts)[1], cosmology, cuts
    )
    rows = np.flatnonzero(cuts.kept)
    require(
        len(rows) >= _FEWEST,
        f"Only {len(rows)} galaxies pass the cuts, and a Schechter fit needs {_FEWEST}.",
    )
    rows = rows[:: -(-len(rows) // _MOST)]
    modulus, edges = (
        selection.modulus(catalogue.z[rows], cosmology),
        selection.absolute_magnitude_edges,
    )
    limits = np.array([(s.flux.bright, s.flux.faint) for s in selection.subcatalogues])[
        column[rows]
    ]
    visible = np.clip(limits.T - modulus, edges[0], edges[-1])
    absolute, start = catalogue.magnitude[rows] - modulus, selection.luminosity_function
    weights = None if catalogue.weight is None else catalogue.weight[rows]

    def with_values(values: Array) -> Schechter:
        return replace(start, **dict(zip(free, values.tolist(), strict=True)))

    def cost(values: Array) -> float:
        trial = with_values(values)
        seen = np.maximum(trial.integral(*visible), 1e-300)
        return float(np.average(np.log(seen) - trial.log_density(absolute), weights=weights))

    ranges = {"m_star": (edges[0] - 3, edges[0] + 5.9), "alpha": _SLOPES}
    bounds = np.array([ranges[name] for name in free])
    first, options = [getattr(start, name) for name in free], {"xatol": 1e-5, "fatol": 1e-11}
    best = minimize(cost, first, method="Nelder-Mead", bounds=bounds, options=options).x
    require(
        (abs(best[:, None] - bounds) > 0.01).all(),
        "The magnitudes do not settle a Schechter function. Give its m_star or alpha.",
    )
    return with_values(best.round(3))  # so that another machine's rounding seldom changes it
