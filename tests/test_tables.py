import gzip

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

from manticore import InputError
from manticore.tables import read_columns, read_table
from manticore.tables.values import sexagesimal

CLEAN = "name,ra,dec,z\nA,10.5,-3.25,0.01\nB,200,45,0.025\nC,359.5,0.5,0.03\n"
EXPECTED = [[10.5, 200, 359.5], [-3.25, 45, 0.5], [0.01, 0.025, 0.03]]
HEADER, BODY = CLEAN.split("\n", 1)

VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and tabs": CLEAN.replace(",", " \t "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "upper case": CLEAN.upper(),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Survey of 2024, release 3\n\n" + CLEAN,
    "title with numbers": "Table 2 of 3\n" + CLEAN.replace(",", " "),
    "padded title": "My galaxies,,,\n" + CLEAN,
    "units row": f"{HEADER}\n,deg,deg,\n{BODY}",
    "dashes for units": f"{HEADER}\n-,-,-,-\n{BODY}",
    "spreadsheet error": CLEAN.replace("A,", "#DIV/0!,"),
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "commented header": f"# made today\n# {HEADER}\n{BODY}# the end\n",
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "comma in a name": CLEAN.replace("B,", '"B, north",'),
    "line break in a name": CLEAN.replace("A,", '"A\nnorth",'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "typeset minus": CLEAN.replace("-", "−"),
}


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_text_as_people_save_it(tmp_path, variant):
    path = tmp_path / "galaxies.csv"
    path.write_bytes(VARIANTS[variant].encode())
    np.testing.assert_array_equal(read_columns(path, ["ra", "dec", "z"]), EXPECTED)
    np.testing.assert_array_equal(read_columns(path, [2, 3, 4]), EXPECTED)


def test_gzipped_text_without_a_header(tmp_path):
    path = tmp_path / "galaxies.txt.gz"
    path.write_bytes(gzip.compress(BODY.replace(",", " ").encode()))
    np.testing.assert_array_equal(read_columns(path, [2, 3, 4]), EXPECTED)


@pytest.mark.parametrize("suffix", ["fits", "ecsv", "csv"])
def test_missing_values_become_nan(tmp_path, suffix):
    path = tmp_path / f"galaxies.{suffix}"
    Table({"RA": EXPECTED[0], "Z": MaskedColumn(EXPECTED[2], mask=[True, False, False])}).write(
        path
    )
    np.testing.assert_array_equal(
        read_columns(path, ["ra", "z"]), [EXPECTED[0], [np.nan, 0.025, 0.03]]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (HEADER.encode(), "no rows of numbers"),
        (BODY.encode(), "no line above the data names"),
        (CLEAN.replace("dec", "decl").encode(), "Did you mean 'decl'"),
        (CLEAN.replace("name", "z").encode(), "more than one column"),
        (CLEAN.replace("45", "north").encode(), "line 3 has 'north'"),
        (CLEAN.replace("45,", "").encode(), "line 3 has 3 values"),
        (CLEAN.replace("10.5,", "").encode(), "line 2 has 3 values"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, content, message):
    (tmp_path / "galaxies.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_columns(tmp_path / "galaxies.csv", ["ra", "dec", "z"])


@pytest.mark.parametrize("columns", [["ra", "dec"], [2, 3]])
def test_an_early_row_with_only_a_name_loses_no_row_above_it(columns, tmp_path):
    (tmp_path / "t.csv").write_text("name,ra,dec\nA,1,2\nB,,\nC,3,4\nD,5,6\nE,7,8\n")
    np.testing.assert_array_equal(
        read_columns(tmp_path / "t.csv", columns)[0], [1, np.nan, 3, 5, 7]
    )


def test_a_first_row_with_only_a_name_is_a_row(tmp_path):
    (tmp_path / "t.csv").write_text("name,ra,dec\nA,,\nB,1,2\nC,3,4\nD,5,6\n")
    np.testing.assert_array_equal(
        read_columns(tmp_path / "t.csv", ["ra", "dec"])[0], [np.nan, 1, 3, 5]
    )


@pytest.mark.parametrize(
    ("text", "in_hours", "degrees"),
    [
        ("12:30:36.0", True, 187.65),
        ("12 30 36", True, 187.65),
        ("12h30m36s", False, 187.65),
        ("12 30.6", True, 187.65),
        ("187d39m00s", True, 187.65),
        ("-00:30:36", False, -0.51),
        ("−05° 30′ 36″", False, -5.51),
        ("+45:00", False, 45),
    ],
)
def test_sexagesimal_angles(text, in_hours, degrees):
    assert sexagesimal(text, in_hours) == pytest.approx(degrees, abs=1e-12)


@pytest.mark.parametrize("text", ["187:39:00", "12:61:00", "12:30:xx", "12.5"])
def test_impossible_hours_are_refused(text):
    with pytest.raises(ValueError, match=text):
        sexagesimal(text, in_hours=True)


def test_text_too_large_for_the_memory_is_refused_unread(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text(CLEAN)
    monkeypatch.setattr("manticore.machine.total_memory", lambda: len(CLEAN))
    with pytest.raises(InputError, match="Save it as FITS"):
        read_columns(tmp_path / "t.csv", ["ra"])


ROWS = ["A,195,28,0.024", "B,50,41,0.017", "C,158,-27,0.013", "D,192,-41,0.011", "E,243,-61,0.016"]


def with_line(tmp_path, line, position, separator=","):
    rows = [HEADER, *ROWS[:position], line, *ROWS[position:]]
    (tmp_path / "t.csv").write_text("\n".join(rows).replace(",", separator))
    return tmp_path / "t.csv"


@pytest.mark.slow
@pytest.mark.parametrize("position", range(6))
@pytest.mark.parametrize("separator", [",", " "])
def test_each_line_below_the_header_is_kept_counted_or_named(tmp_path, position, separator):
    for line, rows, comments in (
        ("#1,10,20,0.01", 6, 0),
        ("#2,nan,nan,nan", 6, 0),
        ('"#x",10,20,0.01', 6, 0),
        ("# F,10,20,0.01", 5, 1),
        ("#South", 5, 1),
        (HEADER, 5, 1),
    ):
        table = read_table(with_line(tmp_path, line, position, separator), ["ra", "dec", "z"])
        assert set("ABCDE") <= set(table.texts("name"))
        assert len(table.numbers("ra")) == rows
        assert table.comments == comments or (line[0], position) in (("#", 0), ("n", 0))
    for line in (
        "South",
        "Virgo,north,187,12,0.004",
        "F,unknown,unknown,unknown",
        "#F,10,20,0.01",
        '"F,10,20,0.01',
    ):
        with pytest.raises(InputError, match=f"line {position + 2} "):
            read_columns(with_line(tmp_path, line, position, separator), ["ra", "dec", "z"])


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("A,1,2\nB,3,4\nSouth\nC,5,6\nD,7,8\nE,9,1\n", [2, 3], "line 3 has 1 values"),
        ("name,ra,dec\nA,north,1,2\nB,3,4\n", ["ra", "dec"], "line 2 has 4 values"),
        ("A,north,1,2\nB,3,4\nC,5,6\nD,7,8\n", [2, 3], "line 1 has 4 values"),
        ("name,ra,dec\nA,1,2\nname,dec,ra\nB,3,4\n", ["ra", "dec"], "line 3 has 'dec'"),
        ("# name ra dec\nA 1 2\n# name dec ra\nB 3 4\n", ["ra", "dec"], "line 3 .* another order"),
        ('ra,dec,note\n1,2,"\n3,4,"\n5,6,x\n', ["ra", "dec"], "quote on line 2 joins"),
        ("A,1,2\nname,ra,dec\nB,3,4\nC,5,6\nD,7,8\n", ["ra", "dec"], "no line above"),
    ],
)
def test_no_row_is_lost_above_a_bad_line(tmp_path, text, columns, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_columns(tmp_path / "t.csv", columns)


def test_names_that_all_start_with_a_hash_and_a_row_that_is_commented_out(tmp_path):
    (tmp_path / "t.csv").write_text("name,ra,dec\n#1,1,2\n#2,3,4\n")
    assert read_table(tmp_path / "t.csv", ["ra", "dec"]).texts("name") == ["#1", "#2"]
    (tmp_path / "t.csv").write_text("id,ra,dec\n1,1,2\n#2,3,4\n3,5,6\n4,7,8\n")
    with pytest.raises(InputError, match="line 3 could be a comment"):
        read_table(tmp_path / "t.csv", ["ra", "dec"])
    (tmp_path / "t.csv").write_text("ra,dec,z\n1,2,3\n#4,5,6\n7,8,9\n")
    table = read_table(tmp_path / "t.csv", ["ra", "dec"])
    assert (table.texts("ra"), table.comments) == (["1", "7"], 1)
