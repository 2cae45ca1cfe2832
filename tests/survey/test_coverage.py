"""Catalogues that do not match their selection or their box."""

from dataclasses import replace

import healpy
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table, vstack

import manticore as mc
from manticore.config import Job, load_config, resuming
from manticore.survey.coverage import require_filled
from manticore.survey.cuts import Cuts
from manticore.survey.sky import unit_vectors
from manticore.survey.survey import galaxy_positions
from support import COSMOLOGY, SMALL_CONFIG, random_sky, small_selection

GRID = mc.Grid(4, 400.0)
SELECTION = small_selection(flux_bins=[mc.FluxBin(8, 12.5)], max_distance=140.0)


def rows(catalogue, which):
    return mc.Catalogue(*(values[which] for values in catalogue.columns.values()))


@pytest.fixture(scope="module")
def catalogue():
    model = mc.ForwardModel(mc.Grid(12, 300.0), COSMOLOGY, mc.LPT(1))
    laws = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()}
    return mc.make_mock(model, SELECTION, seed=0, total=10_000, **laws).catalogue


def in_some_tiles(c):
    return healpy.ang2pix(4, c.ra, c.dec, lonlat=True) % 7 > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cut", "cause"),
    [
        (lambda c: c.dec > 0, r"(49|50|51)% should be at declinations from -8\d.\d° to -[01].\d°"),
        (lambda c: c.z < 0.02, r"redshifts from 0\.02\d* to 0\.047"),
        (lambda c: c.z > 0.02, r"redshifts from 0\.00\d* to 0\.0(2|19)"),
        (lambda c: c.magnitude < 11.5, r"at magnitudes from 11\.5\d to 12\.50"),
        (lambda c: c.magnitude - COSMOLOGY.distance_modulus(c.z) < -22, "absolute magnitudes"),
        (lambda c: abs(SkyCoord(c.ra, c.dec, unit="deg").galactic.b.deg) > 5, "Galactic latitudes"),
        (lambda c: c.ra > 40, "right ascensions"),
        (lambda c: unit_vectors(c.ra, c.dec) @ [0.6, 0.6, 0.53] < 0.7, "sky .* RA"),
        (in_some_tiles, "patches of sky"),
    ],
)
def test_an_empty_part_stops_the_survey(catalogue, cut, cause):
    with pytest.raises(mc.InputError, match=cause):
        mc.Survey(rows(catalogue, cut(catalogue)), SELECTION, GRID, COSMOLOGY).require_sound()


@pytest.mark.slow
def test_honest_catalogues_pass(catalogue):
    north = mc.Footprint.full_sky().without(bands=[("icrs", -90, 0)])
    for found, changes in [
        (replace(catalogue, magnitude=catalogue.magnitude.round(1)), {}),
        (rows(catalogue, slice(None, None, 100)), {}),
        (rows(catalogue, catalogue.dec > 0), {"flux_bins": [mc.FluxBin(8, 12.5, north)]}),
        (rows(catalogue, catalogue.z < 0.02), {"redshift_edges": [0, 0.02, 0.1]}),
    ]:
        survey = mc.Survey(found, replace(SELECTION, **changes), GRID, COSMOLOGY)
        survey.require_sound()
        assert len(survey.positions) > 0.8 * len(found)


def test_a_large_survey_and_a_distant_box_are_judged_rightly():
    rng, profile = np.random.default_rng(0), mc.RadialProfile.uniform(4000)
    selection = mc.DistanceSelection(distance_edges=[0, 4000], profile=profile)

    def judge(positions, grid):
        column = np.zeros(len(positions), int)
        require_filled(selection, grid, COSMOLOGY, positions, np.nan * column, column, 0.02)

    count = 1_000_000
    judge(
        unit_vectors(*random_sky(rng, count)) * 4000 * rng.random((count, 1)) ** (1 / 3),
        mc.Grid(4, 12000),
    )
    grid = mc.Grid(64, 400, (3000, 0, 500))
    positions = grid.centre + rng.uniform(-200, 200, (5000, 3))
    judge(positions, grid)
    with pytest.raises(mc.InputError, match="declinations"):
        judge(positions[positions[:, 2] > 500], grid)


def test_a_small_box_and_doubled_rows_stop_the_survey(catalogue):
    def survey_of(catalogue, grid):
        mc.Survey(catalogue, SELECTION, grid, COSMOLOGY).require_sound()

    with pytest.raises(mc.InputError, match="outside the box"):
        survey_of(catalogue, grid=mc.Grid(4, 50))
    doubled = rows(catalogue, np.tile(np.arange(len(catalogue)), 2))
    with pytest.raises(mc.InputError, match=f"{len(catalogue):,} of the .* repeat"):
        survey_of(doubled, grid=GRID)
    doubled.ra[len(catalogue) :] = catalogue.ra.round(4)
    doubled.z[len(catalogue) :] = catalogue.z.round(4)
    with pytest.raises(mc.InputError, match="repeat"):
        survey_of(doubled, grid=GRID)


@pytest.mark.slow
def test_a_run_says_what_it_dropped_and_is_not_judged_again(manticore, catalogue, tmp_path):
    table = Table(catalogue.columns)[catalogue.z < 0.02]
    vstack([table, table]).write(tmp_path / "galaxies.csv")
    (config := tmp_path / "config.toml").write_text(SMALL_CONFIG.partition("[priors]")[0])
    keys = "grid.n=4", "sampler={warmup=1, samples=1, chains=1, max_steps=1, kind='hmc'}"
    command = "run", config, "--out", tmp_path / "run", *(f"--set={key}" for key in keys)
    assert "repeat another's position" in manticore(*command, fails=True)
    assert not (tmp_path / "run").exists()
    first = manticore(*command, "--set=survey.max_repeated_fraction=1")
    beyond = 2 * (COSMOLOGY.comoving_distance(table["z"]) >= 50).sum()
    for printed in (first, manticore(*command, "--set=sampler.samples=2")):
        assert f"{beyond:,} left out: beyond max_distance" in printed
    assert mc.open_run(tmp_path / "run").progress()[0].samples == 2


DEEP = """
grid = { n = 4, box = "4 Gpc/h" }
gravity.steps = 2
galaxies = { bias = "power-law", likelihood = "poisson" }
mock.total = 500
sampler = { warmup = 1, samples = 1, chains = 1, max_steps = 1, kind = "hmc" }
[survey]
catalogue = "galaxies.csv"
distance_bins = { edges = ["1200 Mpc/h", "1430 Mpc/h"], radial = "uniform" }
"""


@pytest.mark.slow
def test_a_survey_has_its_own_epoch_and_a_run_keeps_its_own(manticore, tmp_path):
    (template := tmp_path / "deep.toml").write_text(DEEP)
    assert Job(load_config(template)).model.scale_factor == 1 / 1.5
    cone = load_config(template, ["gravity={kind='lpt', light_cone=true}"])
    assert Job(cone).model.scale_factor == 1
    for preset in ("2mpp-quick", "manticore-local", "borg-2mpp-2016"):
        assert Job(load_config(preset, ["grid.n=8", "sampler.stages=[]"])).model.scale_factor == 1

    manticore("mock", template, "--out", tmp_path / "mock")
    assert load_config(tmp_path / "mock" / "config.toml").forward.scale_factor == 1 / 1.5
    (tmp_path / "mock" / "catalogue.csv").rename(tmp_path / "galaxies.csv")
    Job(load_config(template, ["forward.scale_factor=1"])).run(tmp_path / "today", progress=False)
    run = Job(load_config(template, ["sampler.samples=2"])).run(tmp_path / "today", progress=False)
    assert (run.model().scale_factor, len(run.saved())) == (1, 2)
    assert "those at redshift 0.5." in manticore("run", template, "--out", tmp_path / "then")

    # A run of format 1 counted its randoms on coarse pixels, without their weights.
    randoms = "survey.distance_bins.randoms={catalogue='r.csv', columns.weight='w'}"
    run.config = "[survey.distance_bins.randoms]\ncatalogue = 'r.csv'"
    kept = resuming.as_stored(load_config(template, [randoms]), run).survey.distance_bins.randoms
    assert (kept.trace_edges, kept.columns.weight) == (False, None)


@pytest.mark.slow
def test_2mpp_passes_until_it_is_cut_and_so_do_haloes(data_folder):
    selection = Job(load_config("2mpp-quick", ["grid.n=4", "sampler.stages=[]"])).selection

    def judge(found, reach):
        cuts, limited = Cuts(len(found)), replace(selection, max_distance=reach)
        positions, distance = galaxy_positions(found, COSMOLOGY, cuts)
        column = limited.assign(found, distance, COSMOLOGY, cuts)
        galaxies = (x[cuts.kept] for x in (positions, found.magnitude, column))
        require_filled(limited, GRID, COSMOLOGY, *galaxies, 0.02)

    real = mc.Catalogue.read("2mpp:2MPP.txt", mc.Columns(2, 3, 4, 5), angle_unit="rad")
    judge(real, 136)
    with pytest.raises(mc.InputError, match="declinations"):
        judge(rows(real, real.dec > 0), 136)
    mock = np.load(data_folder / "halo-mocks" / "small-0.npz")
    judge(mc.Catalogue(*(mock[key] for key in ("ra", "dec", "z", "magnitude"))), 0.4 * mock["box"])
