"""What `clusters` does with rows that it cannot place, and with files that exist."""

import json
import shutil

import numpy as np
import pytest

import manticore as mc
from manticore.report.page import report_path
from manticore.survey.redshifts import SUN_VELOCITY
from manticore.survey.sky import angles


@pytest.mark.slow
def test_a_list_with_heliocentric_and_unknown_redshifts(manticore, peaked_run, suite, tmp_path):
    (ra, dec), c = angles(peaked_run.peak), 299_792.458
    sun = SUN_VELOCITY @ peaked_run.peak / np.linalg.norm(peaked_run.peak)
    table, out = tmp_path / "list.csv", tmp_path / "out.csv"
    table.write_text(f"name,ra,dec,z\nUnknown,10,20,-1\nPeak,{ra},{dec},{(1500 - sun) / c}\n")
    out.write_text("mine")
    command = "clusters", peaked_run.directory, table, "--redshift-frame=heliocentric", "--out", out
    assert "--overwrite" in manticore(*command, fails=True)
    assert out.read_text() == "mine"

    (row,) = json.loads(manticore(*command, "--overwrite", "--json"))["clusters"]
    assert (row["name"], row["observed_cz_km_s"]) == ("Peak", pytest.approx(1500, abs=2))
    assert "Peak" in out.read_text()
    assert mc.read_clusters(table, peaked_run.cosmology).unplaced == ("Unknown",)


def test_a_report_replaces_only_the_runs_own_report(peaked_run, tmp_path):
    run = mc.open_run(shutil.copytree(peaked_run.directory, tmp_path / "run"))
    own, other = run.directory / "report.html", tmp_path / "notes.html"
    for path in (own, other):
        path.write_text("mine")
        with pytest.raises(mc.InputError, match="already exists"):
            mc.write_report(run, path)
        assert report_path(run, path, overwrite=True) == path
    with pytest.raises(mc.InputError, match="run's own files"):
        mc.write_report(run, run.directory / "run.h5", overwrite=True)
    own.write_text("<title>run · Manticore report</title>", encoding="utf-8")
    assert report_path(run, None) == own
