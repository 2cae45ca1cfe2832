"""A full-size mock of quaia-deep-cut, in the catalogue's own FITS layout, and its recovery.

python bench/validation/quaia_mock.py make DIRECTORY NZ_TABLE
    [--n N] [--seed S] [--f-nl F] [--templates ZIP]
python bench/validation/quaia_mock.py judge RUN

`make` writes quaia.fits, and prints how to run it. NZ_TABLE has z, and then columns that add up to
dN/dz. With Quaia's ZIP of templates, two of them decide at random which quasars are lost.
`judge` sets the posterior beside the truth.
"""

import argparse
import json
import zipfile
from pathlib import Path

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table
from scipy import stats

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.mocks import write_mock
from manticore.cosmology.spectra import SPEED_OF_LIGHT, sigma8
from manticore.survey.redshifts import SUN_VELOCITY
from manticore.survey.sky import unit_vectors
from manticore.terms.parameter import NormalScores

EXPONENTS = [1.0, 1.1, 1.3, 1.5, 1.9, 2.4, 3.1, 4.2]
CONTAMINATION = {"dust": -0.03, "stars": 0.02}


def make(directory, table, n, seed, f_nl, templates):
    rows = np.loadtxt(table)
    directory.mkdir(parents=True, exist_ok=True)
    np.savetxt(directory / "nz.txt", np.transpose([rows[:, 0], rows[:, 1:].sum(axis=1)]))
    truth = {"alpha": EXPONENTS} | ({} if f_nl is None else {"f_nl": f_nl})
    changes = [f"grid.n={n}", f"seed={seed}", f"survey.distance_bins.radial={directory / 'nz.txt'}"]
    job = Job(
        load_config(
            "quaia-deep-cut", changes + [f"mock.parameters.{k}={v}" for k, v in truth.items()]
        )
    )
    write_mock(job, directory)
    settings = [f"grid.n={n}", f"survey.catalogue={directory / 'quaia.fits'}"]
    settings += [] if f_nl is None else ["primordial.f_nl=true"]

    mock = Table.read(directory / "catalogue.csv")
    if templates:
        exponent, archive = 0, zipfile.ZipFile(templates)
        for name, amplitude in CONTAMINATION.items():
            member = next(m for m in archive.namelist() if m.endswith(f"/map_{name}_NSIDE64.npy"))
            (path := directory / f"{name}.npy").write_bytes(archive.read(member))
            template = mc.Foreground(name, mc.SkyMap.read(path), log=True).template(job.selection)
            exponent += amplitude * template(unit_vectors(mock["ra"], mock["dec"]))
            settings.append(f"galaxies.foregrounds.{name}={{map='{path}',log=true}}")
            truth[f"foreground_{name}"] = amplitude
        mock = mock[
            np.random.default_rng(seed).random(len(mock)) < np.exp(exponent - exponent.max())
        ]
    truth["sigma8"] = sigma8(job.cosmology.tabulated_power()(job.cosmology))
    (directory / "truth.json").write_text(json.dumps(truth))

    towards = unit_vectors(mock["ra"], mock["dec"]) @ SUN_VELOCITY / SPEED_OF_LIGHT
    galactic = SkyCoord(mock["ra"], mock["dec"], unit="deg").galactic
    columns = {
        "source_id": np.arange(len(mock)),
        "redshift_quaia": (1 + mock["z"]) * (1 - towards) - 1,
        "redshift_quaia_err": np.zeros(len(mock)),
        "ra": mock["ra"],
        "dec": mock["dec"],
        "l": galactic.l.deg,
        "b": galactic.b.deg,
        "phot_g_mean_mag": np.full(len(mock), 20.0),
    }
    Table(columns).write(directory / "quaia.fits", overwrite=True)
    options = " ".join(f'--set "{setting}"' for setting in settings)
    print(f"manticore run quaia-deep-cut {options} --out {directory / 'run'}")


def judge(directory):
    """The run is in the mock's directory."""
    run, truth = mc.open_run(directory), json.loads((directory.parent / "truth.json").read_text())
    print(f"{run.survey['galaxies_used']:,} quasars")
    for parameter in (p for p in (*run.parameters, *run.primordial) if p.name in truth):
        draws = run.draws(parameter.name)
        draws = draws.reshape(np.prod(draws.shape[:2]), -1)
        scores = np.random.default_rng(0).normal(size=(1, 10**5))
        prior = NormalScores([parameter]).values(scores).theta.std()
        offset = draws.mean(axis=0) - truth[parameter.name]
        print(parameter.name)
        for miss, column in zip(offset, draws.T, strict=True):
            mean, error = column.mean(), column.std()
            print(
                f"  {mean - miss:.3g}: {mean:.4g} ± {error:.2g}, {miss / error:+.1f} errors, "
                f"{error / prior:.2f} of the prior's width"
            )
        chi_squared = offset @ np.linalg.solve(np.atleast_2d(np.cov(draws.T)), offset)
        print(f"  χ² = {chi_squared:.1f}, p = {stats.chi2.sf(chi_squared, len(offset)):.3f}")
    print(mc.run_status(run)["verdict"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("command", choices=["make", "judge"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("table", nargs="?")
    parser.add_argument("--n", type=int, default=128)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--f-nl", type=float)
    parser.add_argument("--templates")
    arguments = vars(parser.parse_args())
    make(**arguments) if arguments.pop("command") == "make" else judge(arguments["directory"])
