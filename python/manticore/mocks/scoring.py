"""How right a run is on a mock: whether its mean is unbiased, and its errors honest."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy.ndimage import map_coordinates, maximum_filter

from manticore.analysis.agreement import correlation
from manticore.analysis.smoothing import smoothed
from manticore.arrays import Array
from manticore.devices import get_device
from manticore.errors import require
from manticore.fourier import Isotropic, sphere_window, wavenumbers
from manticore.grid import Grid
from manticore.runs import Run
from manticore.runs.run import SampleIndex
from manticore.survey.sky import unit_vectors
from manticore.velocities.linear_flow import LinearFlow
from manticore.velocities.querying import query

REACH = 0.32
"""The radius of the scored sphere about the box's centre, over the box's side."""
SMOOTHING = 8.0
"""In Mpc/h: the deviation of the Gaussian on the fields, and the radius around peaks."""

_NEAREST = 10.0  # Mpc/h: nearer galaxies are left out
_PEAKS, _MOST_SAMPLES, _MOST_QUERIED, _FEWEST_GALAXIES = 100, 128, 10_000, 100
_LINEAR_SMOOTHINGS = (2.0, 3.0, 4.0, 5.0, 6.0, 8.0)  # Mpc/h


def score(run: Run) -> dict[str, float]:
    """The scores of a mock's run, in a sphere whose radius is 0.32 of the box's side.

    A slope is that of the truth against the posterior mean, and a z is the rms error in posterior
    standard deviations. Both are 1 for a right posterior. The scores of the flow and of `query`
    need a halo mock. docs/mocks.md defines each score.
    """
    require(
        run.has_truth,
        f"The run in {run.directory} has no truth. Run the config.toml that `manticore mock` "
        "wrote, with its own catalogue and grid.",
    )
    grid, which = run.grid, run.saved(_MOST_SAMPLES)
    require(len(which) >= 2, f"Scores need at least 2 samples, but there are {len(which)}.")
    inside = Grid(grid.n, grid.box).radii() < REACH * grid.box
    initial, density = (run.read(f"truth/{name}") for name in ("initial_density", "density"))
    if run.is_periodic:  # it has no mean density of its own, so that of a wider mock is taken out
        initial, density = initial - initial.mean(), (1 + density) / (1 + density.mean()) - 1
    truths = {"density": density}
    truths |= {"initial_density": initial} if run.has_initial_conditions else {}

    found: dict[str, float] = {}
    for name, truth in truths.items():
        true = smoothed(truth, grid, SMOOTHING)[inside]
        draws = np.array([smoothed(x, grid, SMOOTHING)[inside] for x in run.samples(name, which)])
        mean = draws.mean(axis=0)
        found[f"{name}_slope"] = np.polyfit(mean, true, 1)[0]
        found[f"{name}_z"] = np.sqrt(np.mean((true - mean) ** 2 / draws.var(axis=0, ddof=1)))
        found[f"{name}_r"] = correlation(mean, true)
        if name == "density":
            bias = _bias_against(run, inside)
            found |= {"bias": float(np.mean([bias(x) for x in draws])), "true_bias": bias(true)}
    found |= _peak_mass(run.mean("density"), truths["density"], grid, inside)
    if run.has("truth/galaxies"):
        found |= _velocity_scores(run, which)
    return {name: float(value) for name, value in found.items()}


def _bias_against(run: Run, inside: Array) -> Callable[[Array], float]:
    """The slope of the smoothed galaxy contrast against a smoothed density, given in the voxels
    that are `inside`. Each voxel is weighted by its expected count."""
    counts, expected = (
        smoothed(run.read(f"survey/{name}"), run.grid, SMOOTHING)[inside].astype(float)
        for name in ("counts", "uniform_counts")
    )
    seen = expected > 1e-3 * expected.max()
    contrast, weights = counts[seen] / expected[seen], np.sqrt(expected[seen])

    def bias(density: Array) -> float:
        slope, at_mean_density = np.polyfit(density[seen], contrast, 1, w=weights)
        return float(slope / at_mean_density)

    return bias


def _peak_mass(mean: Array, truth: Array, grid: Grid, inside: Array) -> dict[str, float]:
    """log₁₀ of the true mass over the posterior's, in spheres on the mean's highest peaks. A small
    box may have no peak, and then has no such score."""
    x = np.maximum(wavenumbers(grid.n) * grid.fundamental * SMOOTHING, 1e-6)
    spheres = Isotropic(grid.n, np.float64, get_device("cpu"))
    ours, true = (
        1 + spheres.filter(field.astype(float), sphere_window(x)) for field in (mean, truth)
    )
    peaks = np.flatnonzero(inside & (ours == maximum_filter(ours, 3, mode="wrap")))
    peaks = peaks[np.argsort(-ours.flat[peaks])[:_PEAKS]]
    if not len(peaks):
        return {}
    return {"peak_mass_dex": np.log10(true.flat[peaks].sum() / ours.flat[peaks].sum())}


def _velocity_scores(run: Run, which: list[SampleIndex]) -> dict[str, float]:
    grid, names = run.grid, ("ra", "dec", "z", "distance", "radial_flow", "radial_velocity")
    ra, dec, z, distance, flow, velocity = (run.read(f"truth/galaxies/{name}") for name in names)
    outward = unit_vectors(ra, dec)
    offsets = outward * distance[:, None] - grid.centre
    near = (distance > _NEAREST) & (np.linalg.norm(offsets, axis=1) < REACH * grid.box)
    require(
        near.sum() >= _FEWEST_GALAXIES,
        f"Scores need {_FEWEST_GALAXIES} galaxies in the scored sphere, which has {near.sum()}.",
    )
    ra, dec, z, distance, flow, velocity, outward = (
        x[near] for x in (ra, dec, z, distance, flow, velocity, outward)
    )

    def radial(field: Array, on: Grid) -> Array:
        cells = on.in_cells(outward * distance[:, None]).T
        values = [map_coordinates(component, cells, mode="grid-wrap") for component in field]
        return np.asarray(np.vecdot(np.transpose(values), outward))

    # Uniform and linear flows may come from beyond the box, so they are fitted away.
    pairs = combinations_with_replacement(outward.T, 2)
    outer = np.linalg.qr(np.transpose([*outward.T, *(distance * a * b for a, b in pairs)]))[0]

    def inner(flows: Array) -> Array:
        return np.asarray(flows - flows @ outer @ outer.T)

    def slope_and_rest(flows: Array) -> tuple[float, float]:
        slope = float(inner(flows) @ true / np.square(inner(flows)).sum())
        return slope, float(np.std(true - slope * inner(flows)))

    true, draws = inner(flow), np.array([radial(x, grid) for x in run.samples("velocity", which)])
    mean, noise = draws.mean(axis=0), run.read("truth/parent_noise")
    parent = Grid(len(noise), len(noise) * grid.spacing, grid.centre)
    floor = np.std(true - inner(radial(run.model(grid=parent).fields(noise)["velocity"], parent)))
    error, scatter = np.std(true - inner(mean)), np.sqrt(inner(draws).var(axis=0, ddof=1).mean())
    linear = LinearFlow(run.read("survey/positions"), run.read("survey/uniform_counts"), grid)
    fields = map(linear.field, _LINEAR_SMOOTHINGS)
    found = {
        "flow_slope": slope_and_rest(mean)[0],
        "flow_z": max(error**2 - floor**2, 0) ** 0.5 / scatter,
        "flow_rms": error,
        "true_phases_rms": floor,
        "linear_theory_rms": min(slope_and_rest(radial(x.velocity, x.grid))[1] for x in fields),
    }
    some = slice(_MOST_QUERIED)  # the catalogue is in random order
    answer = query(run, ra[some], dec[some], z[some], web=None, outer_flow=parent.n > grid.n)
    velocity = velocity[some]
    for level in (68, 95):
        low, high = (answer[f"velocity_{end}{level}"] for end in ("low", "high"))
        found[f"coverage_{level}"] = np.mean((low < velocity) & (velocity < high))
    return found
