"""The `evidence` command."""

import json

import numpy as np
import pytest
from astropy.table import Table

from manticore.analysis.cosmography import interpolate
from manticore.interop.cubes import read_hdf5
from manticore.survey.sky import angles
from support import COSMOLOGY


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
    assert "linear theory" in manticore(*command, "--samples", 2, "--max-distance", "30 Mpc")
