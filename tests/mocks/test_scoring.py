"""Scores of runs whose samples are planted, so that the right answers are known."""

import h5py
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

import manticore as mc
from manticore.runs import files
from manticore.survey.sky import unit_vectors
from support import COSMOLOGY, noise, planted_run, random_sky

pytestmark = pytest.mark.slow
GRID, SHARED = mc.Grid(32, 400.0), 0.8
"""Each field shares that much of its amplitude with the others."""


def scores_of(directory, amplitude, spread, bulk=0.0):
    """With linear gravity, the truth and 20 samples are draws of one Gaussian; but the samples'
    mean is scaled by `amplitude`, and their scatter by `spread`."""
    common, own = SHARED * noise(32), np.sqrt(1 - SHARED**2)
    noises = [amplitude * common + spread * own * noise(32, seed) for seed in range(2, 22)]
    run = planted_run(directory, GRID, noises, mc.Linear(), rsd=False)
    model, true = run.model(), (common + own * noise(32, 1)).astype(np.float32)
    truth = {"noise": true, "parent_noise": true, "initial_density": model.initial_density(true)}
    truth |= model.fields(true)

    rng = np.random.default_rng(0)
    (ra, dec), distance = random_sky(rng, 1500), 125 * np.cbrt(rng.random(1500))
    outward = unit_vectors(ra, dec).T
    cells = outward * distance / GRID.spacing + GRID.n / 2
    flow = sum(
        map_coordinates(v, cells, mode="grid-wrap") * e
        for v, e in zip(truth["velocity"], outward, strict=True)
    )
    flow += bulk * (outward[0] + distance / 100)
    galaxies = {"ra": ra, "dec": dec, "z": COSMOLOGY.redshift(distance), "distance": distance}
    galaxies |= {"radial_flow": flow, "radial_velocity": flow}
    with h5py.File(files.header_path(directory), "r+") as file:
        file.update({f"truth/{name}": values for name, values in truth.items()})
        file.update({f"truth/galaxies/{name}": values for name, values in galaxies.items()})
    return mc.score(mc.open_run(directory))


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    return scores_of(tmp_path_factory.mktemp("right"), 1, 1)


def test_a_right_posterior_scores_one(right):
    for name in ("density", "initial_density", "flow"):
        assert right[f"{name}_slope"] == pytest.approx(1, abs=0.1)
        assert right[f"{name}_z"] == pytest.approx(1.05, abs=0.12)  # 20 samples add a little
    assert right["density_r"] == pytest.approx(SHARED, abs=0.04)
    assert abs(right["peak_mass_dex"]) < 0.03
    assert right["true_phases_rms"] < 0.01 < right["flow_rms"] < right["linear_theory_rms"]


def test_a_weak_field_shows_in_the_slopes_and_the_peaks(right, tmp_path):
    weak = scores_of(tmp_path, 0.5, 0.5)
    for name in ("density", "initial_density", "flow"):
        assert weak[f"{name}_slope"] == pytest.approx(2 * right[f"{name}_slope"], rel=1e-4)
        assert weak[f"{name}_z"] > 2 * right[f"{name}_z"]
    assert weak["peak_mass_dex"] > right["peak_mass_dex"] + 0.1
    assert weak["bias"] == pytest.approx(2 * right["bias"], rel=0.1)
    assert weak["true_bias"] == right["true_bias"]


def test_a_flow_from_beyond_the_box_costs_coverage_alone(right, tmp_path):
    moving = scores_of(tmp_path, 1, 1, bulk=600.0)
    for name in ("flow_slope", "flow_z", "flow_rms"):
        assert moving[name] == pytest.approx(right[name], rel=1e-4)
    assert moving["coverage_68"] < 0.4 < 0.68 < right["coverage_68"] < right["coverage_95"]


def test_a_run_with_no_truth_is_refused(known_run):
    with pytest.raises(mc.InputError, match="has no truth"):
        mc.score(known_run)
