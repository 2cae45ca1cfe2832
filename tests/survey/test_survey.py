import numpy as np
import pytest
from astropy.coordinates import SkyCoord

import manticore as mc
from support import COSMOLOGY, SCHECHTER, northern_footprint, small_selection

GRID = mc.Grid(16, 140.0)


def test_a_galaxy_lands_in_its_voxel_and_subcatalogue():
    catalogue = mc.Catalogue(ra=[120.0], dec=[30.0], z=[0.018], magnitude=[11.7])
    survey = mc.Survey(catalogue, small_selection(), GRID, COSMOLOGY)
    position = SkyCoord(120, 30, unit="deg").cartesian.xyz.value * COSMOLOGY.comoving_distance(
        0.018
    )
    voxel = np.ravel_multi_index(np.rint(position / 8.75 + 8).astype(int), GRID.shape)
    assert survey.counts[voxel, 3] == survey.counts.sum() == 1
    statuses = [entry["status"] for entry in survey.summary()["subcatalogues"]]
    assert statuses == ["empty", "empty", "no volume", "used"]


def test_dropped_galaxies_are_counted_by_reason():
    rows = {
        "kept": (10, 10, 0.01, 10),
        "with a missing value": (10, np.nan, 0.01, 10),
        "outside the redshift range": (10, 10, -0.001, 10),
        "beyond max_distance": (10, 10, 0.09, 12),
        "outside the apparent-magnitude range": (10, 10, 0.01, 12.5),
        "outside the absolute-magnitude range": (10, 10, 0.002, 11),
        "outside the box": (0, 0, 0.03, 12),
        "where the completeness is zero": (10, -80, 0.018, 12),
    }
    catalogue = mc.Catalogue(*np.transpose(list(rows.values())))
    survey = mc.Survey(catalogue, small_selection(max_distance=200.0), GRID, COSMOLOGY)
    assert survey.dropped == dict.fromkeys(list(rows)[1:], 1)
    assert len(survey.positions) == 1


def test_a_map_in_the_wrong_frame_is_caught(mock_survey):
    wrong = mc.Footprint(northern_footprint().completeness, frame="galactic")
    selection = small_selection(flux_bins=[mc.FluxBin(11.5, 12.5, wrong)])
    with pytest.raises(mc.InputError, match="read in the 'galactic' frame"):
        mc.Survey(mock_survey[1].catalogue, selection, GRID, COSMOLOGY)


def test_wrong_units_are_caught(mock_survey, tmp_path):
    ra, dec, z, magnitude = mock_survey[1].catalogue.columns.values()
    path = tmp_path / "galaxies.csv"
    mc.Catalogue(np.radians(ra), np.radians(dec), z, magnitude).write(path)
    np.testing.assert_allclose(mc.Catalogue.read(path, angle_unit="rad").ra, ra)
    with pytest.raises(mc.InputError, match="look like radians"):
        mc.Catalogue.read(path)
    with pytest.raises(mc.InputError, match="as cz"):
        mc.Catalogue(ra, dec, 3e5 * z, magnitude)
    with pytest.raises(mc.InputError, match="declinations pass 90"):
        mc.Catalogue(dec, ra, z, magnitude)


def test_2mpp_has_the_count_that_borgs_cuts_give(data_folder):
    catalogue = mc.Catalogue.read("2mpp:2MPP.txt", mc.Columns(2, 3, 4, 5), angle_unit="rad")
    selection = mc.Selection(
        luminosity_function=SCHECHTER,
        absolute_magnitude_edges=[-25, -21],
        flux_bins=[mc.FluxBin(9.00001, 12.50001)],
    )
    survey = mc.Survey(catalogue, selection, mc.Grid(8, 1000.0), mc.Cosmology.named("planck-2013"))
    assert survey.galaxies_read == 67_224
    assert len(survey.positions) + survey.dropped.get("in a voxel with no response", 0) == 62_488
