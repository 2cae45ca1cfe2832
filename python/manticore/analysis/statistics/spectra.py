"""The power spectrum and the bispectrum of a field on a periodic grid."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import next_fast_len

from manticore.arrays import Array
from manticore.devices import get_device
from manticore.errors import require, require_choice
from manticore.fourier import Band, Isotropic, wavenumbers
from manticore.grid import Grid
from manticore.shells import ShellBins

WINDOW_ORDERS = {"none": 0, "ngp": 1, "cic": 2, "tsc": 3}
ANGLES = np.linspace(10, 170, 9)
"""The angles [degrees] between two wavevectors at which the report compares bispectra."""


@dataclass(frozen=True)
class PowerSpectrum:
    """For each shell: the mean `k` [h/Mpc], the `power` [(Mpc/h)³], and the number of `modes`, in
    which k and −k both count."""

    k: Array
    power: Array
    modes: Array


@dataclass(frozen=True)
class Bispectrum:
    """For each angle: the third side `k3` [h/Mpc], B [(Mpc/h)⁶], and B / (P₁P₂ + P₁P₃ + P₂P₃)."""

    k3: Array
    bispectrum: Array
    reduced: Array


def power_spectrum(field: ArrayLike, grid: Grid, *, deconvolve: str = "none") -> PowerSpectrum:
    """P(k) = ⟨|δ(k)|²⟩/V of a periodic field, shape (n, n, n), where δ(k) = ∫ δ exp(−ik·x) d³x.

    The shells run from 1 to 2 fundamentals, from 2 to 3, and so on to the corner of the grid. No
    shot noise is taken off.

    deconvolve: the mass assignment whose window to divide out: "ngp", "cic", "tsc" or "none".
    """
    values, isotropic = _prepared(field, grid, deconvolve)
    k = wavenumbers(grid.n)
    shells = ShellBins(grid.n, np.arange(1, int(k[-1]) + 2))
    power = shells.sum(isotropic.power(values)) / shells.modes * grid.spacing**3
    return PowerSpectrum(shells.mean(k) * grid.fundamental, power, shells.modes.astype(np.int64))


def bispectrum(
    field: ArrayLike,
    grid: Grid,
    k1: float,
    k2: float,
    angles: ArrayLike,
    *,
    deconvolve: str = "none",
) -> Bispectrum:
    """B = ⟨δ(k₁) δ(k₂) δ(k₃)⟩/V of a periodic field, averaged over closed triangles.

    Two sides are `k1` and `k2` [h/Mpc], with each of `angles` [degrees] between their wavevectors.
    `deconvolve` is as in `power_spectrum`.

    Each side is a shell that reaches one fundamental either way. The shells are multiplied on the
    coarsest grid that has no aliased triangles.
    """
    k3 = np.sqrt(np.abs(k1**2 + k2**2 + 2 * k1 * k2 * np.cos(np.radians(np.ravel(angles)))))
    require(k3.size and np.isfinite(k3).all(), "The angles must be finite numbers.")
    require(min(k1, k2) >= grid.fundamental, f"k1 and k2 must be at least {grid.fundamental:.3g}.")
    sides = np.array([k1, k2, *k3]) / grid.fundamental
    perimeter = sides[0] + sides[1] + sides[2:].max() + 3
    require(
        perimeter <= grid.n,
        f"On this grid, k1 + k2 + k3 can be at most {(grid.n - 3) * grid.fundamental:.3g} h/Mpc.",
    )
    values, isotropic = _prepared(field, grid, deconvolve)
    n = min(next_fast_len(int(np.ceil(perimeter)), real=True), grid.n)
    coarse = isotropic.split(values, [Band.whole(n)])[0]

    volume, (pairs, triples) = grid.box**3 / n**3, _shell_products(coarse, sides)
    pair_counts, triple_counts = _unit_products(n, tuple(sides))
    scale = (n / grid.n) ** 1.5  # `split` keeps each mode's power, rather than the field's values
    with np.errstate(invalid="ignore", divide="ignore"):
        p1, p2, *p3 = pairs / pair_counts * scale**2 * volume / n**3
        result = triples / triple_counts * scale**3 * volume**2 / n**3
        return Bispectrum(k3, result, result / (p1 * p2 + (p1 + p2) * np.array(p3)))


def triangle_sides(grid: Grid) -> tuple[float, float]:
    """The two sides [h/Mpc] of the triangles at which the report compares bispectra.

    They are an eighth and a quarter of the Nyquist frequency, or 0.1 and 0.2 h/Mpc if those are
    lower. The first is at least the fundamental.
    """
    k1 = max(min(grid.n / 16 * grid.fundamental, 0.1), grid.fundamental)
    return k1, 2 * k1


def deconvolved(field: ArrayLike, grid: Grid, assignment: str) -> Array:
    """`field` with the window of its mass `assignment` divided out: "ngp", "cic", "tsc"
    or "none"."""
    values, isotropic = _prepared(field, grid, assignment)
    return np.asarray(isotropic.split(values, [Band.whole(grid.n)])[0])


def _prepared(field: ArrayLike, grid: Grid, deconvolve: str) -> tuple[Array, Isotropic]:
    require_choice("mass assignment", deconvolve, WINDOW_ORDERS)
    cpu, dtype = get_device("cpu"), np.result_type(np.asarray(field), np.float32)
    dtype = np.dtype(np.float32 if dtype.itemsize == 4 else np.float64)
    values = cpu.as_field("The field", field, grid.shape, dtype)
    return values, Isotropic(grid.n, dtype, cpu, WINDOW_ORDERS[deconvolve])


def _shell_products(field: Array, sides: Array) -> tuple[Array, Array]:
    """With f_i one shell of the field: Σ f_i² for each side, and Σ f₁f₂f_i for each third side."""
    n = len(field)
    isotropic = Isotropic(n, field.dtype, get_device("cpu"))
    # The shells overlap, so each has bins of its own. An inner edge of 1 leaves out only k = 0.
    shells = [ShellBins(n, [max(side - 1, 1), side + 1]) for side in sides]
    first, second = (isotropic.filter(field, 1.0 * (x.of_entry == 0)) for x in shells[:2])
    power, cross = isotropic.power(field), isotropic.power(field, first * second)
    return np.ravel([x.sum(power) for x in shells]), np.ravel([x.sum(cross) for x in shells[2:]])


@lru_cache
def _unit_products(n: int, sides: tuple[float, ...]) -> tuple[Array, Array]:
    """`_shell_products` of a field whose modes are all 1, which count the pairs and triangles."""
    impulse = np.zeros((n, n, n))
    impulse[0, 0, 0] = 1
    return _shell_products(impulse, np.array(sides))
