"""An observer away from the box's centre."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

import manticore as mc
from manticore.survey.sky import angles
from support import COSMOLOGY, SMALL_CONFIG, noise, paint, planted_run, slope_along, small_selection

SHIFT = np.array([4, -2, 3])


def moved(grid):
    return replace(grid, centre=SHIFT * grid.spacing)


def rolled(field):
    """The same periodic field, as the moved box holds it."""
    return np.roll(field, -SHIFT, (-3, -2, -1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"gravity": mc.BullFrog(2), "particle_factor": 2},
        {"gravity": mc.LPT(2, light_cone=True)},
        {"gravity": mc.LPT(1), "redshift_error": 0.005},
    ],
    ids=["pm", "light-cone", "blur"],
)
def test_where_two_boxes_overlap_they_see_the_same(options):
    grid, w = mc.Grid(32, 800.0), noise(32)
    centred = mc.ForwardModel(grid, COSMOLOGY, rsd=True, dtype="float64", **options)
    model, near = centred.replace(grid=moved(grid)), moved(grid).radii() < 150
    np.testing.assert_allclose(model(rolled(w))[near], rolled(centred(w))[near], atol=2e-4)
    velocities = model.fields(rolled(w))["velocity"], rolled(centred.fields(w)["velocity"])
    np.testing.assert_allclose(*(v[:, near] for v in velocities), atol=1e-6)
    slope = slope_along(lambda x: (model(x) * w).sum(), w, noise(32, 1), 1e-8)
    assert (model.vjp(w)[1](w) * noise(32, 1)).sum() == pytest.approx(slope, rel=1e-5)


def test_redshift_space_from_outside_the_box():
    grid = mc.Grid(8, 100.0, (130.0, -20.0, 7.0))
    model = mc.ForwardModel(grid, COSMOLOGY, mc.LPT(1), rsd=True, dtype="float64")
    particles = model.particles(noise(8))
    r = np.meshgrid(*grid.axes + grid.spacing / 2, indexing="ij") + particles["displacement"]
    seen = r * (1 + (r * particles["velocity"] / 100).sum(axis=0) / (r * r).sum(axis=0))
    cells = (seen - grid.axes[:, :1, None, None]) / grid.spacing
    np.testing.assert_allclose(1 + model(noise(8)), paint(cells, 8), atol=1e-10)


@pytest.mark.slow
def test_a_run_answers_alike_in_either_box(tmp_path):
    grid, noises = mc.Grid(20, 200.0), [noise(20, seed) for seed in range(3)]
    selection = small_selection(max_distance=45.0, flux_bins=[mc.FluxBin(5, 11.5)])
    centred = planted_run(tmp_path / "centred", grid, noises, selection=selection)
    run = planted_run(
        tmp_path / "moved", moved(grid), list(map(rolled, noises)), selection=selection
    )
    np.testing.assert_allclose(
        run.read("survey/uniform_counts") > 0, rolled(centred.read("survey/uniform_counts")) > 0
    )
    objects = [10, 100, 250], [-40, 5, 70], [0.004, 0.007, 0.01]
    found, expected = (mc.query(each, *objects) for each in (run, centred))
    for name in ("density", "velocity", "velocity_error", "void_probability"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-5)
    flows = [mc.local_volume(each).bulk_flow[..., :4] for each in (run, centred)]
    np.testing.assert_allclose(*flows, atol=1e-3)

    far = mc.query(run, *angles(np.array([[1, 0, 0], [-1, 0, 0]])), distance=[130, 80], web=None)
    assert far.in_box.tolist() == [True, False]
    assert far["density"][0] == pytest.approx(run.mean("density")[19, 12, 7], abs=1e-4)
    with fits.open(mc.export(run, "fits")[0] / "fields.fits") as file:
        np.testing.assert_allclose(WCS(file[1].header).all_pix2world([[6, 12, 7]], 0), 0, atol=1e-9)
    with pytest.raises(mc.InputError, match="centred on the observer"):
        mc.resimulate(run)


@pytest.mark.slow
def test_check_suggests_a_box_in_which_a_cone_runs(manticore, tmp_path):
    (tmp_path / "template.toml").write_text(SMALL_CONFIG)
    cone = "--set=survey.min_declination=50"
    manticore("mock", tmp_path / "template.toml", cone, "--out", tmp_path / "mock")
    config = tmp_path / "mock" / "config.toml"
    check = json.loads(manticore("check", config, "--json"))
    box, centre = check["suggested_grid"].values()
    assert float(box.split()[0]) < 85
    assert float(centre[2].split()[0]) == pytest.approx(27, abs=5)

    changes = f"--set=grid.box={box}", f"--set=grid.centre={centre}"
    fitted = json.loads(manticore("check", config, "--json", *changes))
    assert "outside the box" not in fitted["galaxies_dropped"]
    manticore("run", config, *changes, "--out", tmp_path / "run")
    assert "Wrote" in manticore("report", tmp_path / "run")
