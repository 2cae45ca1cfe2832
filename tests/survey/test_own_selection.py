"""Footprints and selections that users bring."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table

import manticore as mc
from manticore.config import Job, load_config
from manticore.survey.sky import unit_vectors
from support import COSMOLOGY, SCHECHTER, northern_footprint, random_sky, small_selection


def flux_limited(correction, count=4_000_000):
    """By rejection, from the Schechter formula and a uniform density."""
    rng = np.random.default_rng(0)
    absolute = rng.uniform(-26, -21, count)
    luminosity = 10 ** (0.4 * (SCHECHTER.m_star - absolute))
    absolute = absolute[rng.random(count) < luminosity**0.06 * np.exp(-luminosity)]
    distance = 200 * rng.random(len(absolute)) ** (1 / 3)
    z = COSMOLOGY.redshift(distance)
    magnitude = absolute + 5 * np.log10((1 + z) * distance) + 25 + correction(z)
    return mc.Catalogue(*random_sky(rng, len(z)), z, magnitude)


@pytest.mark.slow
def test_a_schechter_function_is_fitted_through_a_k_correction():
    catalogue = flux_limited(lambda z: -6 * z)
    selection = small_selection(
        luminosity_function=mc.Schechter(-22.5, -0.5),
        flux_bins=[mc.FluxBin(5, 11.5), mc.FluxBin(11.5, 12.5)],
        max_distance=200.0,
        k_correction=mc.KCorrection([0, -6]),
    )
    found = mc.fit_schechter(catalogue, selection, COSMOLOGY)
    assert found.m_star == pytest.approx(SCHECHTER.m_star, abs=0.03)
    assert found.alpha == pytest.approx(SCHECHTER.alpha, abs=0.04)

    survey = mc.Survey(
        catalogue, replace(selection, luminosity_function=SCHECHTER), mc.Grid(16, 440), COSMOLOGY
    )
    densities = survey.totals / survey.volumes / survey.selection.number_densities(1)
    np.testing.assert_allclose(densities, densities.mean(), rtol=0.06)


def test_a_k_correction_from_a_table(tmp_path):
    (tmp_path / "k.csv").write_text("z,K\n0.2,-0.4\n0,0\n")
    np.testing.assert_allclose(mc.KCorrection.read(tmp_path / "k.csv")([0.05, 1]), [-0.1, -0.4])


@pytest.mark.slow
def test_randoms_give_their_footprint():
    rng, truth = np.random.default_rng(0), northern_footprint()
    ra, dec = random_sky(rng, 300_000)
    directions = unit_vectors(ra, dec)
    kept = rng.random(len(ra)) < truth(directions)
    found, expected = mc.Footprint.of_randoms(ra[kept], dec[kept])(directions), truth(directions)
    assert not found[expected == 0].any()
    assert found[expected == 0.6].mean() / found[expected == 1].mean() == pytest.approx(0.6, 0.02)


CONFIG = """
grid = { n = 16, box = "220 Mpc/h" }
gravity.kind = "lpt"
[survey]
catalogue = "galaxies.csv"
distance_bins = { edges = ["0 Mpc", "100 Mpc/h"], radial = "Uniform" }
min_galactic_latitude = 20
min_declination = 10
"""


@pytest.mark.slow
def test_a_volume_limited_sample_with_latitude_cuts(manticore, tmp_path):
    rng = np.random.default_rng(0)
    ra, dec = random_sky(rng, 60_000)
    z = COSMOLOGY.redshift(100 * rng.random(len(ra)) ** (1 / 3))
    seen = (dec > 10) & (abs(SkyCoord(ra, dec, unit="deg").galactic.b.deg) > 20)
    Table({"ra": ra, "dec": dec, "z": z})[seen].write(tmp_path / "galaxies.csv")
    (config := tmp_path / "config.toml").write_text(CONFIG)

    survey = Job(load_config(config)).survey
    per_voxel = 60_000 * survey.grid.spacing**3 / (4 / 3 * np.pi * 100**3)
    assert survey.totals[0] / survey.volumes[0] == pytest.approx(per_voxel, rel=0.02)
    assert 0 < survey.dropped["in excluded sky"] < 0.02 * seen.sum()

    Table({"RA": ra, "DEC": dec})[seen].write(tmp_path / "randoms.fits")
    randoms = f"survey.distance_bins.randoms.catalogue={tmp_path / 'randoms.fits'}"
    check = json.loads(manticore("check", config, "--json", "--set", randoms))
    assert check["galaxies_used"] == pytest.approx(survey.totals[0], abs=20)


@pytest.mark.slow
def test_a_config_fits_what_it_leaves_out(manticore, config):
    change = "--set=survey.schechter.m_star=none"
    found = json.loads(manticore("check", config, "--json", change))["schechter"]
    assert found == {"m_star": pytest.approx(-23.28, abs=0.25), "alpha": -0.94}
