"""Footprints from maps as public files hold them, and from randoms."""

import healpy
import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table

import manticore as mc
from manticore.config import Job, load_config
from manticore.survey.sky import unit_vectors
from support import SMALL_CONFIG, random_sky

NSIDE = 16
PIXELS = np.arange(12 * NSIDE**2)
X, _, Z = healpy.pix2vec(NSIDE, PIXELS)
RING = ((Z > 0.2) * (1 + X) / 2).astype(np.float32)
NESTED = healpy.reorder(RING, r2n=True)
SEEN = np.flatnonzero(NESTED)
DESI = {"HPXNSIDE": NSIDE, "HPXNEST": True}


def saved(tmp_path, columns, header, primary=()):
    table = fits.table_to_hdu(Table(columns))
    table.header.update(header)
    first = fits.PrimaryHDU(header=fits.Header(dict(primary)))
    fits.HDUList([first, table]).writeto(tmp_path / "map.fits", overwrite=True)
    return tmp_path / "map.fits"


@pytest.mark.parametrize(
    ("columns", "header", "options"),
    [
        ({"HPXPIXEL": PIXELS, "FRACAREA": NESTED}, DESI, {}),
        ({"HPXPIXEL": PIXELS, "FRACAREA": RING}, {}, {}),
        ({"HPXPIXEL": PIXELS, "EBV": X, "FRACAREA": RING}, DESI | {"HPXNEST": "False"}, {}),
        ({"FRACAREA": NESTED[SEEN], "HPXPIXEL": SEEN}, DESI, {}),
        ({"HPXPIXEL": PIXELS, "FRACAREA": X, "MINE": NESTED}, DESI, {"column": "Mine"}),
        ({"PIXEL": SEEN, "SIGNAL": NESTED[SEEN]}, {"NSIDE": NSIDE, "ORDERING": "NEST"}, {}),
        ({"PIXEL": SEEN, "SIGNAL": NESTED[SEEN]}, {}, {"nside": NSIDE, "ordering": "nested"}),
        ({"row": PIXELS, "value": NESTED}, {"ORDERING": "nested"}, {}),
        ({"T": NESTED}, {"NEST": True}, {}),
        ({"T": np.where(RING, RING, -999)}, {"BAD_DATA": -999}, {}),
        ({"UNIQ": 4 * NSIDE**2 + SEEN, "VALUE": NESTED[SEEN]}, {"ORDERING": "NUNIQ"}, {}),
    ],
)
def test_a_table_gives_the_clean_map(tmp_path, columns, header, options):
    found = mc.Footprint.read(saved(tmp_path, columns, header), **options)
    np.testing.assert_allclose(found.completeness, RING, rtol=1e-6)


@pytest.mark.parametrize(
    ("columns", "header", "cause"),
    [
        ({"HPXPIXEL": PIXELS, "EBV": X, "STARDENS": Z}, DESI, "any of ebv, stardens"),
        ({"HPXPIXEL": PIXELS, "FRACAREA": NESTED}, {}, "looks NESTED"),
        ({"T": NESTED}, {}, "looks NESTED"),
        ({"T": RING}, {"ORDERING": "RING", "HPXNEST": True}, "both RING and NESTED"),
        ({"T": RING}, {"NSIDE": 2 * NSIDE}, "not a whole map"),
        ({"PIXEL": SEEN, "T": NESTED[SEEN]}, {}, "does not state its nside"),
        ({"PIXEL": PIXELS // 2, "T": RING}, DESI, "more than once"),
        ({"T": RING}, {"COORDSYS": "B1950"}, "COORDSYS"),
    ],
)
def test_an_ambiguous_map_is_refused(tmp_path, columns, header, cause):
    with pytest.raises(mc.InputError, match=cause):
        mc.Footprint.read(saved(tmp_path, columns, header))


@pytest.mark.parametrize(
    ("header", "frame"),
    [
        ({"COORDSYS": "GAL"}, "galactic"),
        ({"SKYCOORD": "Galactic"}, "galactic"),
        ({"COORDSYS": "E"}, "barycentricmeanecliptic"),
        ({"RADESYS": "FK5"}, "icrs"),
    ],
)
def test_the_frame_may_be_in_the_primary_header(tmp_path, header, frame):
    found = mc.SkyMap.read(saved(tmp_path, {"T": Z}, {"ORDERING": "RING"}, header), unstated=None)
    ra, dec = random_sky(np.random.default_rng(0), 1000)
    latitude = SkyCoord(ra, dec, unit="deg").transform_to(frame).spherical.lat.rad
    np.testing.assert_allclose(found(unit_vectors(ra, dec)), np.sin(latitude), atol=0.07)


@pytest.mark.parametrize("form", ["NUNIQ", "RANGE", "short RANGE", "json", "ascii"])
def test_a_moc_is_the_share_of_each_pixel_that_it_covers(tmp_path, form):
    """It has pixel 5 of order 1, and pixels 100 and 101 of order 3."""
    ranges = np.array([80, 96, 100, 102]) * 4**26
    column = {"NUNIQ": [21, 356, 357], "RANGE": ranges, "short RANGE": (ranges >> 32).astype("i4")}
    if form in column:
        path = saved(tmp_path, {"NPIX": column[form]}, {"ORDERING": form.split()[-1]})
    else:
        text = '{"1": [5], "3": [100, 101], "4": []}' if form == "json" else "1/5\n3/100-101 4/"
        (path := tmp_path / "moc.txt").write_text(text)
    expected = np.isin(np.arange(768), [*range(80, 96), 100, 101])
    found = healpy.reorder(mc.Footprint.read(path).completeness, r2n=True)
    np.testing.assert_array_equal(found, expected)


def test_a_config_chooses_the_column(tmp_path):
    path = saved(tmp_path, {"HPXPIXEL": PIXELS, "A": X, "B": NESTED}, DESI)
    (tmp_path / "config.toml").write_text(SMALL_CONFIG)
    changes = [f"survey.flux_bins.0.{key}" for key in (f"completeness={path}", "column=B")]
    job = Job(load_config(tmp_path / "config.toml", changes))
    np.testing.assert_array_equal(job.selection.flux_bins[0].footprint.completeness, RING)


def stripe(seed, count, south, north):
    rng, heights = np.random.default_rng(seed), np.sin(np.radians([south, north]))
    return rng.uniform(130, 230, count), np.degrees(np.arcsin(rng.uniform(*heights, count)))


@pytest.mark.slow
@pytest.mark.parametrize("south", [-1.25, 37.0])
def test_randoms_in_a_stripe_stay_in_it(south):
    footprint = mc.Footprint.of_randoms(*stripe(0, 10_000, south, south + 2.5))
    directions = unit_vectors(*stripe(1, 200_000, south, south + 2.5))
    share_of_sky = 100 / 360 * np.diff(np.sin(np.radians([south, south + 2.5])))[0] / 2
    values = footprint(directions)
    assert values.mean() * share_of_sky / footprint.completeness.mean(dtype=float) > 0.98
    assert (values > 0).mean() > 0.96
    assert footprint.excludes(directions[values == 0]).mean() > 0.99


def test_weights_on_randoms_are_used(tmp_path):
    ra, dec = random_sky(np.random.default_rng(0), 10_000)
    weight = np.where(ra < 180, 3.0, 1.0)
    Table({"ra": ra, "dec": dec, "w": weight}).write(tmp_path / "randoms.fits")
    (tmp_path / "config.toml").write_text(SMALL_CONFIG)
    keys = f"catalogue={tmp_path / 'randoms.fits'}", "columns.weight=w"
    config = load_config(
        tmp_path / "config.toml", [f"survey.flux_bins.0.randoms.{k}" for k in keys]
    )
    footprint = Job(config).selection.flux_bins[0].footprint
    values = footprint(unit_vectors(ra, dec))
    east, west = (values[abs(ra - centre) < 60].mean() for centre in (90, 270))
    assert east / west == pytest.approx(3, rel=0.06)

    same = mc.Footprint.of_randoms(ra / 15 * units.hourangle, dec, weight)
    np.testing.assert_allclose(same.completeness, footprint.completeness)
    with pytest.raises(mc.InputError, match="negative"):
        mc.Footprint.of_randoms(ra, dec, -weight)
