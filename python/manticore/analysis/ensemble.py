"""Statistics of a run's samples: the local volume, and how like ΛCDM the whole box is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from manticore.analysis import radial
from manticore.analysis.statistics import spectra
from manticore.analysis.statistics.gaussianity import Gaussianity, gaussianity
from manticore.analysis.statistics.spectra import ANGLES, triangle_sides
from manticore.analysis.statistics.unresolved import OuterFlow, linear_bulk_flow
from manticore.arrays import Array
from manticore.forward import LPT, ForwardModel
from manticore.grid import Grid
from manticore.randomness import stream
from manticore.runs import Run

_FIELDS = ("initial_density", "density", "velocity")


@dataclass(frozen=True)
class LocalVolume:
    """Averages around the observer. Lengths are in Mpc/h, and velocities in km/s along ICRS axes.

    shell_density, sphere_density: 1 + δ between `edges`, and within each outer one: (samples,
        shells).
    bulk_flow: the mean velocity within each outer edge, by volume: (samples, 3, shells).
    random_bulk_flow: the deviation of one component in random spheres, in linear theory.
    outer_flow: that of the flow from modes larger than the box, if the samples lack it, and else 0.
    """

    edges: Array
    shell_density: Array
    sphere_density: Array
    bulk_flow: Array
    random_bulk_flow: Array
    outer_flow: float
    signal_to_noise: Array
    constrained_radius: float


@dataclass(frozen=True)
class Clustering:
    """The spectra of several fields, with a row for each field.

    k, power: each shell's mean wavenumber [h/Mpc], and P(k) [(Mpc/h)³].
    sides, bispectrum: two wavenumbers [h/Mpc], and B [(Mpc/h)⁶] at each of `ANGLES` between them.
    """

    k: Array
    power: Array
    sides: tuple[float, float]
    bispectrum: Array


def local_volume(run: Run, samples: int | None = None) -> LocalVolume:
    """The density and the bulk flow around the observer, in shells one voxel thick.

    It uses all of the run's saved samples, or at most `samples` of them.
    """
    shells, which = radial.RadialShells(run.grid), run.saved(samples)
    ratio = radial.signal_to_noise(run.mean("density"), run.std("density"), shells)
    densities = np.array(
        [(shells.in_shells(x), shells.in_spheres(x)) for x in run.samples("density", which)]
    )
    return LocalVolume(
        edges=shells.edges,
        shell_density=1 + densities[:, 0],
        sphere_density=1 + densities[:, 1],
        bulk_flow=np.array([shells.in_spheres(v) for v in run.samples("velocity", which)]),
        random_bulk_flow=linear_bulk_flow(run.cosmology, shells.edges[1:]),
        outer_flow=OuterFlow(run.cosmology, run.grid.box).deviation if run.is_periodic else 0.0,
        signal_to_noise=ratio,
        constrained_radius=radial.constrained_radius(run),
    )


def noise_statistics(run: Run, samples: int | None = None) -> list[Gaussianity]:
    """The PDF, moments and quantiles of each sample's white noise, for at most `samples`
    samples."""
    return [gaussianity(noise) for noise in run.samples("noise", run.saved(samples))]


def clustering(fields: Iterable[Array], grid: Grid, deconvolve: str = "none") -> Clustering:
    """The power spectrum up to the Nyquist frequency, and the bispectrum, of each of `fields`.

    deconvolve: the mass assignment whose window to divide out, as in `power_spectrum`.
    """
    sides, power, bispectra = triangle_sides(grid), [], []
    for field in fields:
        spectrum = spectra.power_spectrum(field, grid, deconvolve=deconvolve)
        power.append(spectrum.power[: grid.n // 2 - 1])
        bispectra.append(
            spectra.bispectrum(field, grid, *sides, ANGLES, deconvolve=deconvolve).bispectrum
        )
    return Clustering(spectrum.k[: grid.n // 2 - 1], np.array(power), sides, np.array(bispectra))


def random_noise(model: ForwardModel, count: int, seed: int = 0, first: int = 0) -> Iterator[Array]:
    """Yields the white noise of the random boxes that are numbered from `first` to `count` − 1.

    A box's noise depends only on `seed` and its number.
    """
    for index in range(first, count):
        yield model.white_noise(stream(seed, "random box", index))


def random_boxes(model: ForwardModel, count: int, seed: int = 0, first: int = 0) -> Iterator[Array]:
    """Yields real-space density contrasts that `model` evolves from random phases.

    They are the boxes numbered from `first` to `count` − 1, each with shape (n, n, n).
    """
    model = model.replace(rsd=False, redshift_error=0, memory=0)
    for noise in random_noise(model, count, seed, first):
        yield model.device.to_host(model(noise))


def redshift_space_means(run: Run, samples: int | None = None) -> tuple[Array, Array]:
    """The mean density contrast in real space, and that of the same samples in redshift space."""
    which, model = run.saved(samples), run.model(rsd=True, redshift_error=0, memory=0)
    real = sum(run.samples("density", which), np.zeros(run.grid.shape))
    shifted = sum(map(model, run.samples("noise", which)), np.zeros(run.grid.shape))
    return real / len(which), shifted / len(which)


def formation_history(
    model: ForwardModel, noise: Array, redshifts: Iterable[float]
) -> Iterator[Array]:
    """Yields the real-space density contrast that `noise` evolves into by each of `redshifts`.

    Each is from a simulation that ends there. Before the model's first step, it is 2LPT's.
    """
    for redshift in redshifts:
        a = 1 / (1 + redshift)
        gravity = model.gravity if a > getattr(model.gravity, "a_start", 0) else LPT(2)
        gravity = LPT(gravity.order) if isinstance(gravity, LPT) else gravity  # not a light cone
        then = model.replace(scale_factor=a, gravity=gravity, rsd=False, redshift_error=0, memory=0)
        yield then.device.to_host(then(noise))


def sampled_fields(run: Run, most: int) -> Iterator[dict[str, Array]]:
    """Yields the `initial_density`, `density` and `velocity` of up to `most` samples, by name."""
    for fields in zip(*(run.samples(name, run.saved(most)) for name in _FIELDS), strict=True):
        yield dict(zip(_FIELDS, fields, strict=True))


def random_fields(model: ForwardModel, count: int) -> Iterator[dict[str, Array]]:
    """Yields the same fields as `sampled_fields`, for `count` simulations with random phases."""
    for noise in random_noise(model, count):
        yield {"initial_density": model.initial_density(noise), **model.fields(noise)}
