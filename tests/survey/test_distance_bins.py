"""Surveys like Quaia: heliocentric redshifts, bins of distance, and cuts on the sky."""

import json

import healpy
import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.cosmology import FlatLambdaCDM
from astropy.table import Table
from scipy import ndimage

import manticore as mc
from manticore.config import Job, load_config
from manticore.survey.redshifts import in_cmb_frame
from manticore.survey.response import voxel_responses
from manticore.survey.sky import unit_vectors
from support import COSMOLOGY, northern_footprint, random_sky

BACKGROUND = FlatLambdaCDM(H0=100, Om0=COSMOLOGY.omega_m)
FLAT = mc.RadialProfile(np.array([0.0, 1e4]), np.ones(2))


def test_the_suns_motion_is_plancks_dipole():
    """369.82 km/s towards l = 264.021°, b = 48.253°. Ahead of the Sun, redshifts seem too low."""
    apex = SkyCoord(264.021, 48.253, unit="deg", frame="galactic")
    ra, dec = random_sky(np.random.default_rng(0), 100)
    towards = 369.82 / 299_792.458 * np.cos(apex.separation(SkyCoord(ra, dec, unit="deg")).rad)
    found = in_cmb_frame(ra, dec, 2.5 * (1 - towards) - 1)
    np.testing.assert_allclose(1 + found, 2.5, rtol=3 / 299_792)


def test_a_table_of_the_comoving_volume_is_a_flat_profile(tmp_path):
    z = np.linspace(0.05, 4, 400)
    rows = np.transpose([z, BACKGROUND.differential_comoving_volume(z).value])
    np.savetxt(tmp_path / "nz.csv", rows[::-1], delimiter=",", header="z,dN/dz", comments="")
    profile = mc.RadialProfile.read(tmp_path / "nz.csv", COSMOLOGY)
    density = profile(np.array([100, 500, 2000, 4400, 6000]))
    np.testing.assert_allclose(density / density[2], [0, 1, 1, 1, 0], atol=2e-3)


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n",
        "1 2\n2 -1\n",
        "1 2\n1 3\n",
        "1 0\n2 0\n",
        "1 1\n5 2\n2 3\n",
        "1 nan\n2 1\n3 1\n",
        "3000 1\n6000 2\n",
    ],
)
def test_bad_tables(text, tmp_path):
    (tmp_path / "nz.txt").write_text(text)
    with pytest.raises(mc.InputError, match=r"nz\.txt"):
        mc.RadialProfile.read(tmp_path / "nz.txt", COSMOLOGY)


def test_the_profile_of_the_data_is_their_number_density():
    distances = np.random.default_rng(0).gamma(3, 1000, 2_000_000)  # r² exp(−r/1000)
    nodes = np.array([400, 1000, 2000, 3000, 4400])
    ratios = mc.RadialProfile.of(distances, [400, 4400], 50)(nodes) / np.exp(-nodes / 1000)
    np.testing.assert_allclose(ratios[1:-1] / ratios[2], 1, atol=0.015)
    np.testing.assert_allclose(ratios / ratios[2], 1, atol=0.06)


@pytest.mark.parametrize("frame", ["icrs", "galactic"])
def test_cuts_on_the_sky_leave_out_pixels_and_their_galaxies(frame):
    whole = mc.Footprint(northern_footprint(16).completeness, frame)
    cut = whole.without(0.6).without(discs=[(200, 30, 20)])
    ra, dec = random_sky(np.random.default_rng(0), 20_000)
    directions = unit_vectors(ra, dec)
    apart = SkyCoord(ra, dec, unit="deg").separation(SkyCoord(200, 30, unit="deg")).deg
    clear, expected = abs(apart - 20) > 1, (whole(directions) == 1) & (apart > 20)
    np.testing.assert_array_equal(cut(directions)[clear], expected[clear])

    seen = whole(directions) > 0
    catalogue = mc.Catalogue(ra[seen], dec[seen], np.full(seen.sum(), 0.3), np.nan * ra[seen])
    selection = mc.DistanceSelection(distance_edges=[0, 500, 1000], profile=FLAT, footprint=cut)
    survey = mc.Survey(catalogue, selection, mc.Grid(8, 2500.0), COSMOLOGY)
    assert survey.dropped["in excluded sky"] == (cut(directions[seen]) == 0).sum() > 1000
    assert survey.totals.tolist() == [0, len(survey.positions)]


@pytest.mark.slow
def test_voxels_at_the_edge_can_be_left_out():
    grid = mc.Grid(16, 2000.0)
    north = mc.Footprint(healpy.pix2vec(32, np.arange(12 * 32**2))[2] > 0.3)
    selection = mc.DistanceSelection(distance_edges=[0, 5000], profile=FLAT, footprint=north)
    whole, covered, trimmed = (
        voxel_responses(selection, grid, COSMOLOGY, *edges).toarray().reshape(grid.shape)
        for edges in ((0, 0), (0.5, 0), (0, 2))
    )
    assert ((whole > 0) & (whole < 0.5)).any()
    np.testing.assert_array_equal(covered, whole * (whole > 0.5))
    depth = ndimage.distance_transform_cdt(np.pad(whole > 0, 1), "taxicab")[1:-1, 1:-1, 1:-1]
    np.testing.assert_array_equal(trimmed, whole * (depth > 2))
    assert trimmed.any()


@pytest.mark.slow
def test_a_mock_in_quaias_layout_runs_as_the_preset(data_folder, manticore, tmp_path):
    z = np.linspace(0, 4.5, 50)
    np.savetxt(tmp_path / "nz.txt", np.transpose([z, z**2 * np.exp(-z / 0.55)]))
    small = ["grid.n=16", "cosmology.spectrum=eisenstein-hu", "cosmology.sigma8=0.81"]
    small += ["sampler.warmup=10", "sampler.samples=2", "sampler.thin=1", "sampler.max_steps=4"]
    of_mock = [f"survey.distance_bins.radial={tmp_path / 'nz.txt'}", "mock.total=50000"]
    options = [text for change in small + of_mock for text in ("--set", change)]
    manticore("mock", "quaia-deep-cut", *options, "--out", tmp_path / "mock")
    ours = json.loads(manticore("check", tmp_path / "mock" / "config.toml", "--json"))
    assert ours["galaxies_read"] == pytest.approx(50_000, abs=1000)

    mock = Table.read(tmp_path / "mock" / "catalogue.csv")
    towards = unit_vectors(mock["ra"], mock["dec"]) @ [-360.5226, 76.3969, -45.3542] / 299_792.458
    columns = {
        "source_id": np.arange(len(mock)),
        "redshift_quaia": (1 + mock["z"]) * (1 - towards) - 1,
        "ra": mock["ra"] * units.deg,
        "dec": mock["dec"] * units.deg,
    }
    Table(columns).write(tmp_path / "quaia.fits")
    job = Job(
        load_config("quaia-deep-cut", [*small, f"survey.catalogue={tmp_path / 'quaia.fits'}"])
    )
    assert job.survey.totals.tolist() == [entry["count"] for entry in ours["subcatalogues"]]
    assert len(job.survey.totals) == 8
    theta = job.posterior.initial_theta()
    np.testing.assert_allclose(theta[0, 1:], theta[0, 4], atol=0.15)
    assert (theta[1] == 2).all()
    assert "Cosmography" in mc.write_report(job.run(tmp_path / "run", progress=False)).read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("survey.max_distance=100 Mpc", "does not go with distance_bins"),
        ("survey.distance_bins=none", "schechter is missing"),
        ("galaxies.priors.beta.width=1", "parameter"),
        ("galaxies.priors.alpha.high=1", "centre between its bounds"),
        ("gravity.kind=cola", "light cone needs"),
    ],
)
def test_bad_configs(change, message):
    with pytest.raises(mc.InputError, match=message):
        Job(
            load_config(
                "quaia-clean",
                ["grid.n=8", "cosmology.spectrum=eisenstein-hu", "cosmology.sigma8=0.8", change],
            )
        )
