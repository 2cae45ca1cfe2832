import healpy
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from scipy.integrate import quad

import manticore as mc
from manticore.survey.response import voxel_responses
from support import COSMOLOGY, SCHECHTER, northern_footprint, relative_error, small_selection

GRID = mc.Grid(16, 140.0)


def schechter_integral(bright, faint):
    luminosities = 10 ** (0.4 * (SCHECHTER.m_star - np.array([faint, bright])))
    return max(quad(lambda x: x**SCHECHTER.alpha * np.exp(-x), *luminosities)[0], 0)


def response_of(footprint):
    selection = small_selection(flux_bins=[mc.FluxBin(8, 12.5, footprint)])
    return voxel_responses(selection, GRID, COSMOLOGY).toarray()


@pytest.mark.parametrize("distance", [5.0, 15.0, 40.0, 90.0, 140.0, 200.0])
def test_radial_selection_is_the_part_of_the_bin_between_both_limits(distance):
    selection = small_selection(max_distance=None)
    modulus = 5 * np.log10((1 + COSMOLOGY.redshift(distance)) * distance) + 25
    for s in selection.subcatalogues:
        visible = (
            max(s.absolute[0], s.flux.bright - modulus),
            min(s.absolute[1], s.flux.faint - modulus),
        )
        expected = schechter_integral(*visible) / schechter_integral(*s.absolute)
        assert selection.radial(s, np.array(distance), COSMOLOGY) == pytest.approx(
            expected, abs=1e-6
        )


def test_a_complete_sample_fills_the_volume_of_its_sphere():
    selection = small_selection(
        flux_bins=[mc.FluxBin(-99, 99)], absolute_magnitude_edges=[-25, -21]
    )
    response = voxel_responses(selection, GRID, COSMOLOGY).toarray().reshape(GRID.shape)
    assert response.sum() * GRID.spacing**3 == pytest.approx(4 / 3 * np.pi * 60**3, rel=2e-3)
    np.testing.assert_allclose(response[GRID.radii() < 50], 1, rtol=1e-6)
    assert not response[GRID.radii() > 68].any()


@pytest.mark.slow
def test_responses_match_a_monte_carlo_average():
    selection, rng = small_selection(redshift_edges=[0, 0.012, 0.1]), np.random.default_rng(0)
    response = voxel_responses(selection, GRID, COSMOLOGY).toarray()
    voxels = np.append(
        rng.choice(np.flatnonzero(response.any(axis=1)), 40), GRID.voxels(np.zeros(3))
    )
    points = GRID.positions(voxels)[:, None] + GRID.spacing * rng.uniform(-0.5, 0.5, (20_000, 3))
    for column, s in enumerate(selection.subcatalogues):
        radial = selection.radial(s, np.linalg.norm(points, axis=-1), COSMOLOGY)
        expected = (radial * s.flux.footprint(points)).mean(axis=1)
        np.testing.assert_allclose(response[voxels, column], expected, atol=0.025)


@pytest.mark.slow
def test_every_form_of_a_map_gives_the_clean_response(tmp_path):
    clean = (northern_footprint().completeness > 0).astype(np.float32)
    forms = {
        "nested": (healpy.reorder(clean, r2n=True), {"nest": True}),
        "unseen": (np.where(clean, 1, healpy.UNSEEN), {}),
        "nan": (np.where(clean, 1, np.nan), {}),
        "bytes": (clean.astype(np.uint8), {}),
        "partial": (np.where(clean, 1, healpy.UNSEEN), {"partial": True}),
    }
    expected = response_of(mc.Footprint(clean))
    for name, (values, options) in forms.items():
        healpy.write_map(tmp_path / f"{name}.fits", values, dtype=values.dtype, **options)
        np.testing.assert_array_equal(
            response_of(mc.Footprint.read(tmp_path / f"{name}.fits")), expected
        )
    np.testing.assert_array_equal(response_of(mc.Footprint(clean > 0)), expected)


def test_a_galactic_map_gives_the_response_of_its_equatorial_twin(tmp_path):
    lon, lat = healpy.pix2ang(64, np.arange(12 * 64**2), lonlat=True)
    galactic = SkyCoord(lon, lat, unit="deg", frame="icrs").galactic

    def pattern(longitude, latitude):
        return 1 + np.cos(np.radians(latitude)) * np.sin(np.radians(longitude) + 1)

    healpy.write_map(tmp_path / "map.fits", pattern(lon, lat), coord="G", dtype=float)
    expected = response_of(mc.Footprint(pattern(galactic.l.deg, galactic.b.deg)))
    assert relative_error(response_of(mc.Footprint.read(tmp_path / "map.fits")), expected) < 1e-3


def test_bad_maps_are_refused(tmp_path):
    (tmp_path / "text.fits").write_text("not a map")
    for make, message in [
        (lambda: mc.Footprint.read(tmp_path / "text.fits"), "cannot be read as a HEALPix map"),
        (lambda: mc.Footprint(np.ones(13)), "not a HEALPix map"),
        (lambda: mc.Footprint(np.zeros(12)), "zero everywhere"),
        (lambda: mc.Footprint(-np.ones(12)), "negative"),
    ]:
        with pytest.raises(mc.InputError, match=message):
            make()
