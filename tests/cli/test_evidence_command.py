"""The `evidence` command."""

import json

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table

from manticore.analysis.cosmography import interpolate
from manticore.interop.cubes import read_hdf5
from manticore.survey.sky import angles
from support import COSMOLOGY, random_sky


@pytest.mark.slow
def test_evidence_ranks_an_exported_truth_first(manticore, known_run, tmp_path):
    printed = manticore(
        "export", known_run.directory, "--format", "hdf5", "--out", tmp_path / "x", "--samples", 1
    )
    assert "1 of the run's 11 samples" in printed
    (truth,) = tmp_path.glob("x/chain-*/fields.h5")
    field, rng = read_hdf5(truth), np.random.default_rng(0)
    points = rng.uniform(-60, 60, (20_000, 3))
    rho = 1 + interpolate(field.density, field.grid, points)
    points = points[rng.choice(len(points), 2500, replace=False, p=rho / rho.sum())]
    r = np.linalg.norm(points, axis=1)
    v = sum(interpolate(field.velocity[i], field.grid, points) * points[:, i] for i in range(3)) / r
    z = COSMOLOGY.redshift(r)
    columns = [*angles(points), (1 + z) * (1 + rng.normal(v, 120) / 299_792.458) - 1]
    columns += [rng.normal(COSMOLOGY.distance_modulus(z), 0.1), 0 * r + 0.08, v, -v]
    Table(columns, names=["ra", "dec", "z", "DM", "e_mu", "exact", "backwards"]).write(
        tmp_path / "t.csv"
    )

    command = (
        "evidence",
        known_run.directory,
        tmp_path / "t.csv",
        "--kind",
        "modulus",
        "--column",
        "mu=DM",
    )
    result = json.loads(
        manticore(
            *command, "--field", truth, "--predicted", "exact", "--predicted", "backwards", "--json"
        )
    )
    found = {name: fit["log_evidence"] for name, fit in result["fits"].items()}
    assert found[str(truth)] > found["posterior mean field"] > found["no field"]
    assert found[str(truth)] > found["posterior"] > found["linear theory"]
    at_each = [found[f"{name}, at each tracer"] for name in ("exact", "query", "backwards")]
    assert at_each == sorted(at_each, reverse=True)
    each = [fit["log_evidence"] for fit in result["samples"]]
    assert result["over_fields"] == pytest.approx(np.logaddexp.reduce(each) - np.log(11))
    assert found["posterior"] == result["over_fields"] != result["score_by_tracer"]
    assert found["posterior"] > found["zero-velocity control"]
    assert (result["given"], result["smoothing"]) == ("redshift", 4)

    few = *command, "--samples", 2, "--max-distance", "30 Mpc"
    by_default, circular = manticore(*few), manticore(*few, "--given", "indicator")
    assert "Δ ln Z" in by_default
    assert "ln Z" not in circular
    assert "zero-velocity control" in by_default
    assert "zero-velocity control" in circular


@pytest.mark.slow
def test_markers_frames_and_units_leave_the_result_alone(manticore, known_run, tmp_path):
    rng = np.random.default_rng(0)
    (ra, dec), z = random_sky(rng, 60), rng.uniform(0.004, 0.012, 60)
    mu, v = rng.normal(COSMOLOGY.distance_modulus(z), 0.1), rng.normal(0, 200, 60)
    table = Table({"ra": ra, "dec": dec, "z": z, "mu": mu, "e_mu": 0 * z + 0.1, "model": v})
    table[2:].write(tmp_path / "clean.ecsv")
    sun = SkyCoord(l=264.021, b=48.253, unit="deg", frame="galactic")
    towards = 369.82 / 299_792.458 * np.cos(sun.separation(SkyCoord(ra, dec, unit="deg")).rad)
    table["z"], table["model"] = (1 + z) * (1 - towards) - 1, 1000 * v * units.Unit("m/s")
    table["mu"][0], table["model"][1] = -99, np.nan
    table.write(tmp_path / "saved.ecsv")

    def result(name, *options):
        arguments = known_run.directory, tmp_path / name, "--kind=modulus", "--predicted=model"
        return manticore("evidence", *arguments, "--samples=1", "--max-distance=40 Mpc/h", *options)

    clean = json.loads(result("clean.ecsv", "--json"))
    saved = json.loads(result("saved.ecsv", "--json", "--redshift-frame=heliocentric"))
    assert sum(saved["left_out"].values()) == 2
    for name, fit in clean["fits"].items():
        assert saved["fits"][name]["log_evidence"] == pytest.approx(fit["log_evidence"], abs=0.02)
