"""One catalogue in every form gives one set of counts, or a message."""

import gzip

import h5py
import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table

import manticore as mc
from manticore.config import Job, load_config
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from support import COSMOLOGY


@pytest.fixture
def table(mock_survey):
    return Table({name: x[::5] for name, x in mock_survey[1].catalogue.columns.items()})


@pytest.fixture
def survey_of(mock_survey):
    clean = mock_survey[2]
    return lambda catalogue: mc.Survey(catalogue, clean.selection, clean.grid, COSMOLOGY)


@pytest.fixture
def assert_same_counts(table, survey_of):
    expected = survey_of(mc.Catalogue(*table.columns.values())).counts

    def check(path, columns=None, **options):
        found = survey_of(mc.Catalogue.read(path, mc.Columns(**columns or {}), **options))
        assert (found.counts != expected).nnz == 0
        return found

    return check


FORMATS = {
    "fits": "fits",
    "csv": "ascii.csv",
    "tsv": "ascii.tab",
    "ecsv": "ascii.ecsv",
    "vot": "votable",
    "h5": "hdf5",
    "parquet": "parquet",
    "mrt": "ascii.mrt",
}


@pytest.mark.slow
@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format(table, assert_same_counts, tmp_path, suffix, gzipped):
    path = tmp_path / f"galaxies.{suffix}"
    table.rename_columns(["ra", "z"], ["RA", "Z"])
    table.write(path, format=FORMATS[suffix], **{"path": "galaxies"} if suffix == "h5" else {})
    if gzipped:
        path, plain = path.with_name(f"{path.name}.GZ"), path
        path.write_bytes(gzip.compress(plain.read_bytes()))
    assert_same_counts(path)


def test_hdf5_with_a_dataset_for_each_column(table, assert_same_counts, tmp_path):
    with h5py.File(tmp_path / "galaxies.hdf5", "w") as file:
        file.update({name: column.data for name, column in table.columns.items()})
    assert_same_counts(tmp_path / "galaxies.hdf5")


CDS_README = """Byte-by-byte Description of file: other.dat
--------------------------------------------------------------------------------
   Bytes Format Units   Label     Explanations
--------------------------------------------------------------------------------
   1-  2  I2    ---     N         Number
--------------------------------------------------------------------------------

Byte-by-byte Description of file: table1.dat
--------------------------------------------------------------------------------
   Bytes Format Units   Label     Explanations
--------------------------------------------------------------------------------
   1-  2  I2    h       RAh       Right ascension
   3-  4  I2    min     RAm       Right ascension
   5-  8  F4.1  s       RAs       Right ascension
       9  A1    ---     DE-       Sign
  10- 11  I2    deg     DEd       Declination
  12- 13  I2    arcmin  DEm       Declination
  15- 19  I5    km/s    V         ? Velocity
--------------------------------------------------------------------------------
"""


def test_a_cds_table_beside_its_readme(tmp_path):
    (tmp_path / "ReadMe").write_text(CDS_README)
    (tmp_path / "table1.dat").write_text("123036.0-0030  3000\n010000.0+4515\n")
    found = mc.Catalogue.read(tmp_path / "table1.dat", mc.Columns(cz="V", magnitude=None))
    expected = [[187.65, 15], [-0.5, 45.25], [3000 / SPEED_OF_LIGHT, np.nan]]
    np.testing.assert_allclose([found.ra, found.dec, found.z], expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("frame", "names"), [("galactic", ("l", "b")), ("supergalactic", ("sgl", "sgb"))]
)
def test_other_frames_and_velocities(table, assert_same_counts, tmp_path, frame, names):
    sky = SkyCoord(table["ra"], table["dec"], unit="deg").transform_to(frame).spherical
    values = sky.lon.deg, sky.lat.deg, table["z"] * SPEED_OF_LIGHT, table["magnitude"]
    Table(values, names=[*names, "v", "magnitude"]).write(path := tmp_path / "galaxies.csv")
    assert_same_counts(path, {name: name for name in names} | {"cz": "v"})
    with pytest.raises(mc.InputError, match=f"as {' and '.join(names)}"):
        mc.Catalogue.read(path, mc.Columns(*names, cz="v"))
    with pytest.raises(mc.InputError, match="in one frame"):
        mc.Catalogue.read(path, mc.Columns(**{names[0]: names[0]}))


@pytest.mark.slow
@pytest.mark.parametrize("separator", [":", " ", "hms"])
def test_sexagesimal_positions(table, assert_same_counts, tmp_path, separator):
    sky = SkyCoord(table["ra"], table["dec"], unit="deg")
    table["ra"] = sky.ra.to_string("hourangle", sep=separator, precision=7)
    table["dec"] = sky.dec.to_string(sep=separator.replace("h", "d"), precision=7)
    table.write(tmp_path / "galaxies.csv")
    assert_same_counts(tmp_path / "galaxies.csv")


@pytest.mark.slow
def test_units_are_stated_given_or_caught(table, assert_same_counts, tmp_path):
    hours, radians = table.copy(), table.copy()
    hours["ra"] /= 15
    hours.write(tmp_path / "hours.csv")
    assert_same_counts(tmp_path / "hours.csv", angle_unit="hour")
    for name in ("ra", "dec"):
        radians[name] = np.radians(table[name]) * units.rad
    radians["v"] = np.full(len(table), 10.0) * units.km / units.s
    radians.write(tmp_path / "radians.fits")
    assert_same_counts(tmp_path / "radians.fits")
    for file, columns, unit, message in (
        ("hours.csv", {}, None, "look like hours"),
        ("radians.fits", {}, "deg", "is in rad, but"),
        ("radians.fits", {"z": "v"}, None, "is in km/s"),
        ("radians.fits", {"cz": "z"}, None, "looks like z"),
    ):
        with pytest.raises(mc.InputError, match=message):
            mc.Catalogue.read(tmp_path / file, mc.Columns(**columns), angle_unit=unit)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "fits"])
def test_filters_count_what_they_drop(table, assert_same_counts, tmp_path, suffix):
    table["Type"], table["p"] = "galaxy", np.float32(0.1) if suffix == "fits" else 0.1
    for kind, chance in (("Star", 0.0), ("star", 0.9), ("galaxy", 0.2), ("galaxy", np.nan)):
        table.add_row([10, 300, 0.01, 10, kind, chance])
    table.write(path := tmp_path / f"galaxies.{suffix}")
    survey = assert_same_counts(path, filters=["type != 'star'", "p<=0.1"])
    assert survey.galaxies_read == len(table)
    assert (
        survey.dropped["by the filter type != 'star'"]
        == survey.dropped["by the filter p<=0.1"]
        == 2
    )
    for text, message in {"p": "A filter is", "p < small": "needs a number"}.items():
        with pytest.raises(mc.InputError, match=message):
            mc.Catalogue.read(path, filters=[text])


def test_weighted_counts_keep_a_poisson_variance(table, survey_of, assert_same_counts, tmp_path):
    table["w"] = 0.25
    table.write(tmp_path / "galaxies.csv")
    assert_same_counts(tmp_path / "galaxies.csv", {"weight": "w"})

    one = [np.repeat(x, 3) for x in ([120.0], [30.0], [0.018], [11.7])]
    survey = survey_of(mc.Catalogue(*one, weight=[1, 3, 0]))
    assert survey.counts.sum() == pytest.approx((1 + 3) ** 2 / (1 + 9))
    assert survey.dropped == {"with a weight of zero": 1}
    assert survey.summary()["subcatalogues"][3]["count"] == 2


def test_a_comma_that_may_mark_thousands_is_refused(tmp_path):
    path, columns = tmp_path / "galaxies.csv", mc.Columns(cz="cz", magnitude=None)
    path.write_text("ra;dec;cz\n10,5;20;7176,5\n11;21;950\n")
    np.testing.assert_allclose(mc.Catalogue.read(path, columns).z * SPEED_OF_LIGHT, [7176.5, 950])
    path.write_text("ra;dec;cz\n10;20;7,176\n11;21;950\n")
    with pytest.raises(mc.InputError, match="could mark thousands"):
        mc.Catalogue.read(path, columns)


VIZIER = """<?xml version="1.0"?>
<VOTABLE><RESOURCE><TABLE>
<DATA><CSV headlines="3" colsep=";"><![CDATA[
ra;dec;z
deg;deg;
---;---;---
010.5;+03.0;0.01
]]></CSV></DATA></TABLE>
{}</RESOURCE></VOTABLE>
"""


def test_an_export_that_was_cut_off_is_refused(tmp_path):
    (path := tmp_path / "vizier.tsv").write_text(VIZIER.format(""))
    assert mc.Catalogue.read(path, mc.Columns(magnitude=None)).ra == [10.5]
    path.write_text(VIZIER.format('<INFO name="QUERY_STATUS" value="OVERFLOW"/>'))
    with pytest.raises(mc.InputError, match="not the whole table"):
        mc.Catalogue.read(path, mc.Columns(magnitude=None))


@pytest.mark.slow
def test_the_published_2mpp_table(data_folder):
    changes = [
        "grid.n=16",
        "survey.catalogue=2mpp:2m++.txt.gz",
        "survey.columns={cz='Vcmb', magnitude='K2M++'}",
        "survey.angle_unit=deg",
        "survey.filters=['ZoA == 0', 'Cln. == 0']",
    ]
    survey = Job(load_config("2mpp-quick", changes)).survey
    fake, cloned = (survey.dropped[f"by the filter {name} == 0"] for name in ("ZoA", "Cln."))
    assert (fake, survey.galaxies_read - fake - cloned) == (3813, 67_320)


@pytest.mark.slow
def test_published_tables_as_objects(manticore, known_run, data_folder, tmp_path):
    def query(file, *columns, fails=False):
        options = [f"--column={column}" for column in columns] + ["--no-web"]
        arguments = known_run.directory, data_folder / file, "--out", tmp_path / "out.csv"
        return manticore("query", *arguments, *options, fails=fails)

    assert "1,701 objects" in query("pantheonplus/Pantheon+SH0ES.dat", "z=zCMB")
    velocities = []
    for position in (("ra=_RAJ2000", "dec=_DEJ2000"), ("ra=RAJ2000", "dec=DEJ2000")):
        assert "4,315 objects" in query("hipass/HIPASS_catalog.fit", *position, "cz=RVCMB")
        velocities.append(Table.read(tmp_path / "out.csv")["velocity_km_s"])
    assert np.nanmedian(abs(velocities[0] - velocities[1])) < 0.01
    columns = "ra=RAJ2000", "dec=DEJ2000", "cz=Vcmb"
    assert "cut this export off" in query(
        "cosmicflows4/vizier_votable.tsv.gz", *columns, fails=True
    )
