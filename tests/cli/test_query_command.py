"""The `query` command."""

import csv

import numpy as np
import pytest
from astropy.table import Table

import manticore as mc
from support import COSMOLOGY

OBJECTS = """name,RA,Dec,z,density
Coma,194.95,27.98,0.0141,high
007,49.95,41.5,0.0074,low
=1+1,187.7,-12.39,0.0047,
Lost,10,,0.01,low
"""


@pytest.fixture
def query(manticore, known_run, tmp_path):
    def run(text, *options, out="out.csv", fails=False):
        (tmp_path / "in.csv").write_text(text)
        arguments = known_run.directory, tmp_path / "in.csv", "--out", tmp_path / out
        message = manticore("query", *arguments, *options, fails=fails)
        return message if fails else tmp_path / out

    return run


@pytest.fixture(scope="module")
def expected(known_run):
    return mc.query(
        known_run, [194.95, 49.95, 187.7], [27.98, 41.5, -12.39], [0.0141, 0.0074, 0.0047]
    )


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_query_adds_its_columns_to_the_users_table(query, expected, tmp_path):
    found = rows(query(OBJECTS, "--per-sample", "--covariance", tmp_path / "c.npy"))
    assert [row["name"] for row in found] == ["Coma", "007", "'=1+1", "Lost"]
    assert [row["input_density"] for row in found] == ["high", "low", "", "low"]
    for index, row in enumerate(found[:3]):
        assert float(row["density"]) == pytest.approx(expected["density"][index], abs=1e-4)
        assert float(row["velocity_sample_10_km_s"]) == pytest.approx(
            expected.samples["velocity"][index, 10], abs=0.01
        )
    assert (found[3]["density"], found[3]["constrained"]) == ("nan", "False")
    np.testing.assert_allclose(
        np.load(tmp_path / "c.npy")[:3, :3], expected.covariance(), rtol=1e-5
    )


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["fits", "ecsv", "h5", "vot"])
def test_query_writes_units_and_keeps_text(query, expected, ending):
    text = "id,name,ra,dec,z\n001,Boötes,194.95,27.98,0.0141\n020,=x,49.95,41.5,0.0074\n"
    table = Table.read(query(text, "--per-sample", out=f"out.{ending}"))
    assert (list(table["id"]), table["name"][1]) == (["001", "020"], "=x")
    assert table["name"][0] == "Boötes"
    assert (table["velocity"].unit, table["velocity_samples"].shape) == ("km/s", (2, 11))
    np.testing.assert_allclose(table["velocity"], expected["velocity"][:2], atol=0.01)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("My objects\n\nRA;DEC;Z\n194,95;27,98;0,0141\n", ()),
        (
            f"a d v\n194.95 27.98 {0.0141 * 299792.458}\n",
            ("--column", "ra=a", "--column", "dec=2", "--column", "cz=v"),
        ),
        (f"ra,dec,z\n{np.radians(194.95)},{np.radians(27.98)},0.0141\n", ("--angle-unit", "rad")),
    ],
)
def test_query_reads_other_forms_of_one_object(query, expected, text, options):
    (row,) = rows(query(text, *options))
    assert float(row["velocity_km_s"]) == pytest.approx(expected["velocity"][0], abs=0.01)


def test_query_takes_distances_with_their_unit(query):
    (row,) = rows(query("ra,dec,distance\n10,20,50\n", "--distance-unit", "Mpc"))
    assert float(row["z_cosmological"]) == pytest.approx(COSMOLOGY.redshift(50 * 0.681), abs=1e-8)


@pytest.mark.parametrize(
    ("text", "options", "out", "message"),
    [
        (OBJECTS, (), "in.csv", "input"),
        (OBJECTS, (), "out.xlsx", "ending"),
        (OBJECTS, ("--column", "distance=z"), "out.csv", "--distance-unit"),
        (OBJECTS, ("--column", "zz=z"), "out.csv", "Did you mean 'z'"),
        ("ra,dec,z\n10,20,7000\n", (), "out.csv", "not cz"),
        ("ra,dec,z\n" + "1,0.5,0.01\n" * 30, (), "out.csv", "radians"),
        ("ra,dec,z\n" + "10,5,0.01\n" * 30_001, ("--covariance", "c.npy"), "out.csv", "30,000"),
    ],
    ids=range(7),
)
def test_a_bad_query_names_the_cause_and_writes_nothing(
    query, tmp_path, text, options, out, message
):
    assert message in query(text, *options, out=out, fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert (tmp_path / "in.csv").read_text() == text


def test_query_reads_pantheon(manticore, known_run, data_folder, tmp_path):
    table = data_folder / "pantheonplus" / "Pantheon+SH0ES.dat"
    manticore(
        "query", known_run.directory, table, "--column", "z=zCMB", "--out", tmp_path / "o.csv"
    )
    found = rows(tmp_path / "o.csv")
    assert (len(found), found[0]["CID"], found[0]["constrained"]) == (1701, "2011fe", "True")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["csv", "tsv", "txt", "ecsv", "fits", "h5", "vot"])
def test_query_reads_its_own_output(query, manticore, known_run, tmp_path, ending):
    text = "name,ra,dec,z\n,h,,\n1.10,12.9967,-05d30m00s,0.0141\n#1,3.33,41d30m,0.0074\n"
    first = query(text, "--no-web", "--per-sample", out=f"first.{ending}")
    manticore("query", known_run.directory, first, "--no-web", "--out", tmp_path / "second.csv")
    found = rows(tmp_path / "second.csv")
    assert [(x["name"], x["dec"]) for x in found] == [("1.10", "-05d30m00s"), ("#1", "41d30m")]
    expected = mc.query(known_run, [194.9505, 49.95], [-5.5, 41.5], [0.0141, 0.0074], web=None)
    for name in ("density", "input_density"):
        assert [float(x[name]) for x in found] == pytest.approx(expected["density"], abs=1e-4)


@pytest.mark.slow
def test_query_replaces_only_its_own_output_unless_asked(query, known_run, tmp_path):
    header = known_run.directory / "run.h5"
    before = header.read_bytes()
    assert "run's own files" in query(OBJECTS, "--overwrite", out=header, fails=True)
    assert header.read_bytes() == before
    for name, options in (("out.csv", ()), ("c.npy", ("--covariance", tmp_path / "c.npy"))):
        (tmp_path / name).write_text("mine")
        assert "--overwrite" in query(OBJECTS, *options, fails=True)
        assert (tmp_path / name).read_text() == "mine"
        query(OBJECTS, "--no-web", "--overwrite", *options)
        assert len(rows(query(OBJECTS, "--no-web", *options))) == 4


def test_query_takes_groups_and_a_frame_and_counts_comments(manticore, known_run, tmp_path):
    text = "ra,dec,z,Group,host\n195,28,0.01,a,\n# b\n196,28,0.011,a,x\n197,28,0.01,,x\n"
    (tmp_path / "in.csv").write_text(text)
    options = ["--out", tmp_path / "o.csv", "--covariance", tmp_path / "c.npy", "--no-web"]
    options += ["--redshift-frame", "heliocentric"]
    for more, pair in (([], [0, 1]), (["--column", "group=host"], [1, 2])):
        said = manticore("query", known_run.directory, tmp_path / "in.csv", *options, *more)
        assert "taken for comments: 1." in said
        covariance = np.load(tmp_path / "c.npy")
        error = np.sqrt(np.diag(covariance))
        assert np.argwhere(np.triu(covariance / np.outer(error, error), 1) > 0.999).tolist() == [
            pair
        ]
    expected = mc.query(known_run, [195], [28], [0.01], redshift_frame="heliocentric", web=None)
    found = float(rows(tmp_path / "o.csv")[0]["distance_mpc_h"])
    assert found == pytest.approx(expected["distance"][0], abs=1e-3)
