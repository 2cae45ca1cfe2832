"""The power spectrum along a run's chains, and its galaxies' bias against luminosity."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from manticore.arrays import Array
from manticore.errors import require
from manticore.runs import Run


@dataclass(frozen=True)
class SpectrumTrace:
    """In each shell: the mean wavenumber `k` [h/Mpc], and the cosmology's linear power [(Mpc/h)³].

    The run's `power` has shape (chains, iterations, shells), and includes the `warmup`.
    """

    k: Array
    cosmology: Array
    power: Array
    warmup: int

    def percentiles(self, levels: tuple[float, ...] = (2.5, 50, 97.5)) -> Array:
        """Percentiles of the power after the warm-up, with shape (levels, shells)."""
        require(self.power.shape[1] > self.warmup, "The run has not finished its warm-up.")
        return np.asarray(np.percentile(self.power[:, self.warmup :], levels, axis=(0, 1)))


@dataclass(frozen=True)
class LuminosityBias:
    """The bias of a run's sub-catalogues, against their luminosity.

    absolute, apparent: each sub-catalogue's limits in magnitude, shape (sub-catalogues, 2).
    bias: its 2.5th, 50th and 97.5th percentiles, shape (3, sub-catalogues).
    reference: the index of the one that scales `law`.
    """

    absolute: Array
    apparent: Array
    bias: Array
    reference: int
    m_star: float

    def law(self, magnitude: Array, deviations: float = 0.0) -> Array:
        """Equation 6 of Lavaux & Jasche (2016), a fit in the K band, with both coefficients moved
        by so many of their errors. Unmoved, it meets the reference at the middle of its bin."""

        def relative(magnitude: Array, moved: float) -> Array:
            luminosity = 10 ** (0.4 * (self.m_star - magnitude))
            return np.asarray(0.73 + 0.07 * moved + (0.24 + 0.04 * moved) * luminosity)

        scale = self.bias[1, self.reference] / relative(self.absolute[self.reference].mean(), 0)
        return np.asarray(scale * relative(magnitude, deviations))


def is_ares(run: Run) -> bool:
    """Whether a run sampled today's linear density and its spectrum, with no gravity."""
    return "ares" in run.settings


def spectrum_trace(run: Run) -> SpectrumTrace:
    """ARES's sampled spectrum; for another run, that of its initial density. A coarse stage of the
    warm-up has NaN."""
    trace, cosmology = run.iterations(), run.read("shells/power")
    require(trace, f"The run in {run.directory} has not begun every chain.")
    power = trace["power"] if is_ares(run) else trace["noise_power"] * cosmology
    return SpectrumTrace(run.read("shells/k"), cosmology, power, run.plan.warmup)


def has_luminosity_bias(run: Run) -> bool:
    """Whether a run has bins of magnitude, and one number for the bias of each."""
    has_one_bias = is_ares(run) or run.settings.get("bias", {}).get("kind") == "PowerLaw"
    return has_one_bias and "absolute_magnitudes" in run.subcatalogues[0]


def luminosity_bias(run: Run) -> LuminosityBias:
    """ARES's biases, or a power law's exponents. The latter's reference is the largest
    sub-catalogue."""
    require(has_luminosity_bias(run), "This needs bins of magnitude, and ARES or the power law.")
    held = run.settings.get("held", {}).get("alpha")
    draws = np.array([[held]]) if held else run.draws("bias" if is_ares(run) else "alpha")
    require(draws.size, "The run has not finished its warm-up.")
    absolute, apparent, counts = (
        np.array([entry[name] for entry in run.subcatalogues])
        for name in ("absolute_magnitudes", "apparent_magnitudes", "count")
    )
    return LuminosityBias(
        absolute,
        apparent,
        np.percentile(draws, (2.5, 50, 97.5), axis=(0, 1)),
        run.settings["ares"]["reference"] if is_ares(run) else int(counts.argmax()),
        run.settings["survey"]["selection"]["luminosity_function"]["m_star"],
    )
