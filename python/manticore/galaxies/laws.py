"""Any bias law's or likelihood's value together with its slopes, as one sequence.

A compiled law makes them all at once. Its subclasses may have other methods, so those are called
like a user's own. Without `slopes`, only the first item need be there.
"""

from collections.abc import Sequence

import numpy as np

from manticore.arrays import Array
from manticore.galaxies.bias import (
    BiasLaw,
    BrokenPowerLaw,
    LinearBias,
    PowerLaw,
    SigmoidDoublePowerLaw,
)
from manticore.galaxies.scatter import Gaussian, GeneralisedPoisson, Likelihood, Poisson

Terms = Sequence[Array] | Array


def suits_any_device(law: object) -> bool:
    """Whether a law keeps to the array API standard. Any other gets NumPy's arrays."""
    return type(law) in (PowerLaw, LinearBias, BrokenPowerLaw, Poisson, Gaussian)


def bias_terms(law: BiasLaw, log_rho: Array, theta: Array, slopes: bool = True) -> Terms:
    """ln B, and then its derivatives by ln ρ and by each parameter."""
    if type(law) is SigmoidDoublePowerLaw:
        return law.terms(log_rho, theta)
    return [law.log_bias(log_rho, theta), *(law.slopes(log_rho, theta) if slopes else ())]


def empty_terms(law: Likelihood, log_rho: Array, theta: Array, slopes: bool = True) -> Terms:
    """−ln p(0) / λ, and then its derivatives by ln ρ and by each parameter."""
    if type(law) is GeneralisedPoisson:
        return law.empty_terms(log_rho, theta)
    more = law.empty_rate_slopes(log_rho, theta) if slopes else ()
    return [law.empty_rate(log_rho, theta), *more]


def occupied_terms(law: Likelihood, *arguments: Array, slopes: bool = True) -> Terms:
    """ln [N! p(N) / p(0)], and then its derivatives by ln λ, by ln ρ and by each parameter. The
    `arguments` are those of `Likelihood.occupied`."""
    if type(law) is GeneralisedPoisson:
        return law.occupied_terms(*arguments)
    return [law.occupied(*arguments), *(law.occupied_slopes(*arguments) if slopes else ())]


def stacked(terms: Terms, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """As one array, in which each term has `shape`."""
    if isinstance(terms, np.ndarray):
        return terms
    stack = np.empty((len(terms), *shape), dtype)
    for index, term in enumerate(terms):
        stack[index] = term
    return stack
