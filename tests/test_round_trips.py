"""Whatever is written reads back unchanged, in every format."""

import csv

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from astropy.time import Time

from manticore import InputError
from manticore.interop.object_tables import ObjectTable
from manticore.tables import read_table, writing
from manticore.tables.writing import write_table

ENDINGS = ["csv", "tsv", "txt", "ecsv", "fits", "h5", "vot"]
NAMES = ["#1", "# 2", "=1+1", "'=1+1", "-05d30m00s", "+a", "@x", "Boötes", "NGC  1", 'a "b", c']
NAMES += ["", "1;2;3;4", "a\tb", "'tis", "nan"]


def passed_through(source, ending, columns=None):
    """The objects of a file, and those of its copy."""
    path, names = source.with_name(f"copy.{ending}"), ["ra", "dec", "z"]
    before = ObjectTable.read(source, names, columns or {}, None)
    write_table(path, before.as_written(path))
    after = ObjectTable.read(path, names, columns or {}, None)
    for name in names:
        np.testing.assert_allclose(after.values[name], before.values[name], rtol=1e-14)
    return after


@pytest.mark.slow
@pytest.mark.parametrize("ending", ENDINGS)
def test_text_and_identifiers_stay_as_they_were(tmp_path, ending, monkeypatch):
    monkeypatch.setattr(writing, "_CELLS", 50)
    many = len(NAMES)
    columns = {
        "name": NAMES,
        "ra": ["12h59m48.7s"] * many,
        "dec": ["-05d30m00s"] * many,
        "z": ["0.024"] * many,
        "part": ["1.10", "1.1"] + ["2.5"] * (many - 2),
        "objid": ["1237648720693755918", ""] + ["7"] * (many - 2),
        "padded": ["007"] * many,
        "=sum": ["2005E3"] * many,
    }
    with (source := tmp_path / "in.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [["'" + x if x == "'=1+1" else x for x in cells] for cells in columns.values()]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([columns, *zip(*rows, strict=True)])
    after = passed_through(source, ending)
    assert {name: after.loaded.texts(name) for name in after.loaded.names} == columns
    assert after.values["dec"][0] == -5.5


@pytest.mark.slow
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("kind", ["votable", "fits"])
def test_typed_columns_keep_their_values_and_blanks(tmp_path, kind, ending):
    table = Table({"ra": [195.0, 50.0], "dec": [28.0, 41.0], "z": [0.024, 1 / 3]})
    table["name"] = np.array(["=1+1", "Perseus"], object if kind == "votable" else str)
    table["count"] = MaskedColumn([999_999, 3], mask=[False, True], fill_value=-1)
    table["single"] = np.float32([0.1, 12.3])
    table.write(source := tmp_path / f"in.{kind}", format=kind)
    assert kind == "fits" or 'arraysize="*"' in source.read_text()
    found = passed_through(source, ending).loaded
    assert found.texts("name") == ["=1+1", "Perseus"]
    assert (found.texts("count"), found.texts("single")) == (["999999", ""], ["0.1", "12.3"])
    assert ending != "csv" or ",'=1+1," in found.path.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ENDINGS)
def test_units_and_equinoxes_survive(tmp_path, ending):
    (source := tmp_path / "in.csv").write_text("name,ra,dec,v\n,h,rad,m/s\nComa,13,0.5,7e6\n")
    found = passed_through(source, ending, {"cz": "v"}).values
    assert [*found.values()] == pytest.approx([195, np.degrees(0.5), 7000 / 299_792.458])

    table = Table({"ra": [13.0], "dec": [28.0], "z": [0.02], "r": [1.0]})
    table["ra"].unit, table["r"].unit = "hourangle", "3.6 km"
    table.write(source := tmp_path / "in.ecsv")
    assert passed_through(source, ending).values["ra"] == [195]

    table = Table({"ra": [45.0], "dec": [40.0], "z": [0.02]}, meta={"EQUINOX": 1950.0})
    table.write(source := tmp_path / "in.fits")
    assert passed_through(source, ending).values["ra"] == pytest.approx(45.81, abs=0.005)


def test_measures_become_numbers_and_a_line_break_stays(tmp_path):
    text = 'name,ra,dec,z,mag,e,n\n"A\nB",010.50,"3,5",0.010,11.50,2e-05,1\nC,200,4,,9.31,0.1,\n'
    (source := tmp_path / "in.csv").write_text(text)
    table = passed_through(source, "ecsv").loaded.table
    assert "".join(column.dtype.kind for column in table.itercols()) == "Ufffffi"
    assert table["name"][0] == "A\nB"
    assert passed_through(source, "csv").loaded.path.read_text() == text
    assert passed_through(source, "txt").loaded.table.columns[0][0] == "A\nB"


def test_a_column_of_lists_becomes_several_in_plain_text(tmp_path):
    write_table(tmp_path / "t.csv", Table({"ra": [1.0], "flux": [[2.0, 3.0]]}))
    assert read_table(tmp_path / "t.csv", ["ra"]).names == ["ra", "flux_0", "flux_1"]
    with pytest.raises(InputError, match="FITS cannot name a column 'μ'"):
        write_table(tmp_path / "t.fits", Table({"μ": [1.0]}))


def test_times_and_every_digit_pass_through(tmp_path):
    table = Table({"ra": [195.123456], "dec": [28.0], "z": [0.02], "t": Time([6e4], format="mjd")})
    table["ra"].format, table["ra"].meta = ".2f", {"precision": "2", "width": 6}
    table.write(tmp_path / "in.ecsv")
    assert passed_through(tmp_path / "in.ecsv", "vot").loaded.numbers("t") == [6e4]
