import json
import shutil

import h5py
import numpy as np
import pytest
from astropy.table import Table

import manticore as mc
from manticore.survey.sky import angles
from pictures import curve, panel

HOSTILE = "=<b>[red]$x^$"


@pytest.fixture
def listed(peaked_run, tmp_path):
    ra, dec = angles(peaked_run.peak)
    distance = np.linalg.norm(peaked_run.peak) / 0.681
    rows = f"Coma,{ra},{dec},{distance},0.005\n{HOSTILE},{ra + 180 - 360},{-dec},{distance},\n"
    (tmp_path / "list.csv").write_text(f"name,ra,dec,distance,z\n{rows}")
    return tmp_path / "list.csv", "--distance-unit", "Mpc"


@pytest.mark.slow
def test_resimulate(manticore, peaked_run, tmp_path):
    options = peaked_run.directory, "--out", tmp_path, "--resolution", 16, "--steps", 3
    assert "with 3 to do" in manticore("resimulate", *options, "--samples", 1, "--max-time", "0s")
    assert "has 1 samples and 2 controls" in manticore("resimulate", *options)
    manticore(
        "report", peaked_run.directory, "--resimulations", tmp_path, "--out", tmp_path / "r.html"
    )
    assert "Control boxes, with random phases: 2" in (tmp_path / "r.html").read_text()


@pytest.mark.slow
def test_clusters_with_every_output(manticore, peaked_run, suite, listed, pictures, tmp_path):
    (tmp_path / "masses.csv").write_text(f"name,m500c,error,method\ncoma,4,1,{HOSTILE}\n")
    other = shutil.copytree(peaked_run.directory, tmp_path / "other")
    text = manticore(
        *("clusters", peaked_run.directory, *listed, "--compare", other),
        *("--masses", tmp_path / "masses.csv", "--mass-unit", "1e14 Msun"),
        *(
            "--out",
            tmp_path / "t.csv",
            "--report",
            tmp_path / "r.html",
            "--regions",
            tmp_path / "z",
        ),
    )
    median = np.median([box.haloes.m200c[0] for box in suite.posterior]) / 0.681
    assert f"{median / 1e14:.1f} +" in text
    assert HOSTILE in text
    assert "Coma's comoving distance" in text

    table = Table.read(tmp_path / "t.csv")
    assert table["name"].tolist() == ["Coma", "'" + HOSTILE]
    assert table["m200c_msun"][0] == pytest.approx(median)
    assert table["detections"].tolist() == [3, 0]

    page = (tmp_path / "r.html").read_text()
    assert "<b>" not in page
    for caption in ("halo mass function", "Hubble diagram", "single samples", "each run&#39;s own"):
        assert caption in page
    assert f"<td>{median / 1e14:.1f} +" in page
    masses = curve(panel(pictures.figures, "M200c [M☉]"), " this run")[1]
    np.testing.assert_allclose(masses, [median, np.nan], rtol=1e-6)

    points = np.loadtxt(tmp_path / "z" / suite.posterior[2].name / "Coma.txt")
    assert np.linalg.norm(64 * (points.mean(axis=0) - 0.5) - peaked_run.peak) < 2.5
    assert len(list((tmp_path / "z").glob("*/*"))) == 3


@pytest.mark.slow
def test_clusters_as_json_and_its_refusals(manticore, peaked_run, suite, listed):
    result = json.loads(manticore("clusters", peaked_run.directory, *listed, "--json"))
    assert [row["m200c_msun"] is None for row in result["clusters"]] == [False, True]
    assert result["clusters"][0]["observed_cz_km_s"] == pytest.approx(1499, abs=0.1)
    for options, message in (
        (("--out", listed[0]), "is an input"),
        (("--least-mass", "1e14"), "needs its unit"),
        (("--report", "x.pdf"), ".html"),
        (("--regions", listed[0].parent, "--region-radii", "0"), "must be positive"),
    ):
        assert message in manticore("clusters", peaked_run.directory, *listed, *options, fails=True)


@pytest.mark.slow
def test_a_mock_is_judged_by_its_own_clusters(manticore, peaked_run, tmp_path):
    copy = shutil.copytree(
        peaked_run.directory, tmp_path / "m", ignore=lambda *_: ["resimulations"]
    )
    with h5py.File(copy / "run.h5", "r+") as file:
        file["truth/noise"] = next(peaked_run.samples("noise"))
    manticore(
        "resimulate", copy, "--resolution", 32, "--steps", 30, "--samples", 2, "--controls", 1
    )
    truth = mc.open_resimulations(mc.open_run(copy)).truth.haloes.m200c[0] / 0.681
    (row,) = json.loads(manticore("clusters", copy, "--json"))["clusters"]
    assert (row["detections"], row["estimates"][0]["m200c_msun"]) == (2, pytest.approx(truth))
    assert row["m200c_msun"] == pytest.approx(truth, rel=0.1)


def test_query_with_resimulated_fields(manticore, peaked_run, suite, listed, tmp_path):
    for name, options in (("own", ()), ("resimulated", ("--resimulated",))):
        manticore(
            "query", peaked_run.directory, *listed, "--out", tmp_path / f"{name}.csv", *options
        )
    own, resimulated = (
        Table.read(tmp_path / f"{x}.csv")["density"][0] for x in ("own", "resimulated")
    )
    direct = mc.query(
        peaked_run,
        *angles(peaked_run.peak),
        distance=np.linalg.norm(peaked_run.peak),
        resimulations=suite,
    )
    assert resimulated == pytest.approx(direct["density"][0], rel=1e-4)
    assert resimulated > own > 0
