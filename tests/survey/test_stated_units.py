"""What a file or an array says about its units, frames and blanks is used."""

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.cosmology.units import littleh
from astropy.table import MaskedColumn, Table
from astropy.utils.masked import Masked

import manticore as mc
from manticore.interop.object_tables import ObjectTable
from manticore.tables.quantities import as_numbers, conversion
from support import COSMOLOGY

C = 299_792.458


@pytest.fixture
def read(tmp_path):
    def values(text, depth="z", angle_unit=None, columns=None, **options):
        (tmp_path / "t.dat").write_text(text.replace(" / ", "\n") + "\n")
        names = ["ra", "dec", *depth.split()]
        found = ObjectTable.read(tmp_path / "t.dat", names, columns or {}, angle_unit, **options)
        return np.array(list(found.values.values())).T

    return values


@pytest.mark.parametrize(
    ("stated", "unit", "factor"),
    [
        ("h", "deg", 15),
        ("[Degrees]", "deg", 1),
        ("arcmin", "deg", 1 / 60),
        ("km.s-1", "km/s", 1),
        ("m/s", "km/s", 1e-3),
        ("kpc", "Mpc/h", 7e-4),
        ("h^-1 Mpc", "Mpc/h", 1),
        ("10+14solMass", "Msun/h", 7e13),
        ("mmag", "mag", 1e-3),
        ("---", "deg", 1),
    ],
)
def test_units_as_tables_spell_them(stated, unit, factor):
    assert conversion(stated, unit, "x", h=0.7) == pytest.approx(factor, rel=1e-12)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([40, 10] * u.Mpc, [28, 7]),
        ([40, 10] * u.Mpc / littleh, [40, 10]),
        ([40 * u.Mpc, 1e4 * u.kpc], [28, 7]),
        (MaskedColumn([40, 10], mask=[False, True], unit="Mpc"), [28, np.nan]),
        (Masked([40, 10] * u.Mpc, mask=[False, True]), [28, np.nan]),
        (np.ma.array([40, 10], mask=[False, True]), [40, np.nan]),
        ([40, None], [40, np.nan]),
    ],
)
def test_quantities_and_masks_become_numbers(values, expected):
    np.testing.assert_allclose(as_numbers(values, "Mpc/h", "distance", h=0.7), expected)


def test_a_catalogue_from_quantities_masks_and_placeholders():
    z = MaskedColumn([0.01, 0.02, 0.03], mask=[False, True, False])
    found = mc.Catalogue([13, 1, 2] * u.hourangle, [28, 5, -99], z, [11, 99.99, 12] * u.mag)
    expected = [[195, 15, 30], [28, 5, np.nan], [0.01, np.nan, 0.03], [11, np.nan, 12]]
    np.testing.assert_allclose(list(found.columns.values()), expected)
    with pytest.raises(mc.InputError, match="ra is in Mpc, which cannot be converted"):
        mc.Catalogue([13] * u.Mpc, [28], [0.01], [11])


@pytest.mark.parametrize(
    "text",
    [
        "name,ra,dec,z / ,h,deg, / Coma,13,28,0.024",
        "name,ra,dec,z / ,[hours] / Coma,13,28,0.024",
        "#name,ra,dec,z / #-,h,deg,- / Coma,13,28,0.024",
        "name;ra;dec;z / ;arcmin;arcsec;1 / ---;---;---;--- / Coma;11700;100800;0,024",
        "name,RA (h),Dec [deg],z (CMB) / Coma,13,28,0.024",
        "# name ra [h] dec [deg] z / Coma 13 28 0.024",
        "name  ra  dec  z /       h   deg / Coma  13  28   0.024",
        "name,ra,dec,z / ,d:m:s,d:m:s, / Coma,195:00:00,28:00:00,0.024",
        "name,ra,dec,z / ,J2000,deg, / Coma,195,28,0.024",
        "\\fixlen = T / |  ra|   dec|     z| / |real|double|double| / |   h|   deg|      |"
        " /    13     28  0.024",
        "|  ra|   dec|     z| /   195     28  0.024",
    ],
)
def test_a_stated_unit_is_used(read, text):
    np.testing.assert_allclose(read(text), [[195, 28, 0.024]])


def test_every_quantity_is_converted(read, tmp_path):
    text = "ra,dec,v,distance,mu,e_mu / deg,deg,m/s,kpc,mag,mmag / 195,28,7e6,1e5,35,200"
    found = read(text, "z distance mu e_mu", columns={"cz": "v"}, h=0.7, distance_unit=0.7)
    np.testing.assert_allclose(found, [[195, 28, 7000 / C, 70, 35, 0.2]])
    (tmp_path / "m.csv").write_text("name,m200c,error\n,1e14 Msun/h,\nComa,8,1\n")
    (coma,), _ = mc.read_masses(tmp_path / "m.csv", mc.nearby_clusters(), COSMOLOGY)
    np.testing.assert_allclose(coma.bounds, [7e14, 8e14, 9e14])
    (tmp_path / "c.csv").write_text("ra,dec,z,magnitude\ndeg,deg,,Jy\n195,28,0.02,3\n")
    with pytest.raises(mc.InputError, match="is in Jy, which cannot be converted to mag"):
        mc.Catalogue.read(tmp_path / "c.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ra,dec,z / 12.9967,27.98,0.024", "look like hours"),
        ("ra,dec,z / 12.99,27.98,0.024 / 12.51,12.39,0.004", "look like hours"),
        ("ra,dec,z / 12.9,28,0.02 / 3.3,41.5,0.02 / 10.6,-27,0.01 / -99,-99,-99", "like hours"),
        ("ra,dec,z / 12.9,28,0.02 / 3.3,41.5,0.02 / -99,5,0.01 / 999,5,0.01", "like hours"),
        ("ra,dec,z / 3.40,0.488,0.024", "look like radians"),
        ("ra,dec,z / 3.40,0.488,0.024 / -99,-99,-99", "look like radians"),
        ("ra,dec,z / 195,28,7000 / 50,41,-99 / 158,-27,", "not cz"),
        ("ra,dec,z / 195,28,0.02 / 41,150,0.02", "first on line 3"),
        ("ra,dec,z / furlong,deg, / 195,28,0.02", "cannot be converted to deg|not a known unit"),
        ("ra,dec,r,z,specz,z_err / 195,28,15.6,15.1,0.02,1e-4", r"may be redshifts: specz\."),
        ("ra,dec,g,r,i,z / 195,28,7.5,7,6.8,6.5", "holds magnitudes"),
    ],
)
def test_the_guards_work_on_short_tables_with_placeholders(read, text, message):
    with pytest.raises(mc.InputError, match=message):
        read(text)


def test_cz_that_looks_like_z_is_caught_beside_a_placeholder(read):
    with pytest.raises(mc.InputError, match="looks like z"):
        read("ra,dec,v / 195,28,0.024 / 50,41,-99", columns={"cz": "v"})


def test_placeholders_are_missing_only_where_they_cannot_be_meant(read, tmp_path):
    found = read("ra,dec,z / 99,28,0.02 / -99,-99,-99 / 50,99.99,-9999")
    np.testing.assert_array_equal(found, [[99, 28, 0.02], [np.nan] * 3, [50, np.nan, np.nan]])
    assert read("ra,dec,z / -99,28,0.02 / -50,41,0.02")[0, 0] == -99
    assert np.isnan(read("ra,dec,z / 13:00:00,28:00:00,0.02 / -99,-99,-99")[1]).all()
    (tmp_path / "c.csv").write_text("name,ra,dec,z\nA,195,28,0.02\nB,50,41,-1\nC,-99,-99,-99\n")
    assert mc.read_clusters(tmp_path / "c.csv", COSMOLOGY).unplaced == ("B", "C")


def test_redshifts_are_listed_with_their_frames(read):
    text = "RA DEC zHD zHDERR zCMB zHEL VPEC / 168 -7 0.025 1e-3 0.024 0.023 0"
    listed = r"zHD \(corrected for .* already\), zCMB \(in the CMB frame\), zHEL \(heliocentric\)\."
    with pytest.raises(mc.InputError, match=listed + ".*--redshift-frame"):
        read(text)
    for column, message in (("zHEL", "looks heliocentric"), ("zHD", "looks corrected")):
        with pytest.raises(mc.InputError, match=message):
            read(text, columns={"z": column})
    # This is the direction in which the Sun moves, at 371 km/s.
    found = read(text, columns={"z": "zHEL"}, redshift_frame="heliocentric")
    assert (found[0, 2] - 0.023) * C == pytest.approx(371.3 * 1.023, abs=1)
    assert read(text, columns={"z": "zHEL"}, redshift_frame="cmb")[0, 2] == 0.023


README = """Byte-by-byte Description of file: t*.dat
--------------------------------------------------------------------------------
   Bytes Format Units   Label     Explanations
--------------------------------------------------------------------------------
   1-  2  I2    h       RAh       Right ascension {0}
   4-  7  F4.1  min     RAm       Right ascension {0}
       9  A1    ---     DE-       Declination sign {0}
  10- 11  I2    deg     DEd       Declination {0}
  13- 14  I2    arcmin  DEm       Declination {0}
  16- 20  F5.3  ---     z         {1} Redshift
--------------------------------------------------------------------------------
"""


@pytest.mark.parametrize(
    ("equinox", "expected"),
    [("(B1950)", [45.81, 40.20]), ("1950", [45.81, 40.20]), ("(J2000) at epoch 1950", [45, 40])],
)
@pytest.mark.parametrize("null", ["?=0", "[0/1]?=0.", "*?=0"])
def test_cds_equinoxes_and_nulls(read, tmp_path, equinox, expected, null):
    (tmp_path / "ReadMe").write_text(README.format(equinox, null))
    found = read("03 00.0 +40 00 0.020 / 03 00.0 +40 00 0.000")
    np.testing.assert_allclose(found[:, :2], [expected] * 2, atol=0.005)
    np.testing.assert_array_equal(found[:, 2], [0.02, np.nan])


def test_an_equinox_in_a_name_or_a_votable(read):
    expected = SkyCoord(45, 40, unit="deg", frame="fk4").icrs
    votable = """<VOTABLE version="1.3"><RESOURCE><COOSYS ID="old" system="eq_FK4"/><TABLE>
        <FIELD name="ra" datatype="double" ref="old"/><FIELD name="dec" datatype="double"/>
        <FIELD name="z" datatype="double"/><DATA><TABLEDATA>
        <TR><TD>45</TD><TD>40</TD><TD>0.02</TD></TR></TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"""
    for found in (
        read("RA1950,DE1950,z / 45,40,0.02 / ,,0.01", columns={"ra": 1, "dec": 2}),
        read("ra,dec,z / B1950,B1950, / 45,40,0.02"),
        read(votable),
    ):
        np.testing.assert_allclose(found[0, :2], [expected.ra.deg, expected.dec.deg])


def test_ipac_nulls_are_missing(tmp_path):
    z = MaskedColumn([0.02, 0], mask=[False, True])
    table = Table({"name": ["NGC 1", "b"], "ra": [195.0, 50], "dec": [28.0, 41], "z": z})
    table.write(tmp_path / "t.tbl", format="ascii.ipac")
    found = mc.Catalogue.read(tmp_path / "t.tbl", mc.Columns(magnitude=None))
    np.testing.assert_array_equal([found.ra, found.z], [[195, 50], [0.02, np.nan]])
