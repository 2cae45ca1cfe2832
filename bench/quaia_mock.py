"""A full-size mock of quaia-deep-cut, in the catalogue's own FITS layout, and its recovery.

python bench/quaia_mock.py make DIRECTORY NZ_TABLE [N]   writes quaia.fits, and prints how to run it
python bench/quaia_mock.py judge RUN                     the eight exponents against the truth

NZ_TABLE has z, and then one or more columns that add up to dN/dz.
"""

import sys
from pathlib import Path

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table
from scipy import stats

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.mocks import write_mock
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.posterior.parameter import NormalScores
from manticore.survey.catalogue import SUN_VELOCITY
from manticore.survey.sky import unit_vectors

EXPONENTS = [1.0, 1.1, 1.3, 1.5, 1.9, 2.4, 3.1, 4.2]


def make(directory, table, n=128):
    directory, rows = Path(directory), np.loadtxt(table)
    directory.mkdir(parents=True, exist_ok=True)
    np.savetxt(directory / "nz.txt", np.transpose([rows[:, 0], rows[:, 1:].sum(axis=1)]))
    changes = [f"grid.n={n}", f"survey.distance_bins.radial={directory / 'nz.txt'}"]
    write_mock(
        Job(load_config("quaia-deep-cut", [*changes, f"mock.parameters.alpha={EXPONENTS}"])),
        directory,
    )

    mock = Table.read(directory / "catalogue.csv")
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
    catalogue = f"--set survey.catalogue={directory / 'quaia.fits'}"
    print(f"manticore run quaia-deep-cut --set grid.n={n} {catalogue} --out {directory / 'run'}")


def judge(directory):
    run = mc.open_run(directory)
    draws = run.draws("alpha").reshape(-1, len(EXPONENTS))
    prior = NormalScores(run.parameters[1:]).values(
        np.random.default_rng(0).normal(size=(1, 10**5))
    )
    for true, column in zip(EXPONENTS, draws.T, strict=True):
        share = column.std() / prior.theta.std()
        print(f"{true}: {column.mean():.2f} ± {column.std():.2f}, {share:.2f} of the prior's width")
    offset = draws.mean(axis=0) - EXPONENTS
    chi_squared = offset @ np.linalg.solve(np.cov(draws.T), offset)
    print(f"χ² = {chi_squared:.1f}, p = {stats.chi2.sf(chi_squared, len(offset)):.3f}")
    print(mc.run_status(run)["verdict"])


if __name__ == "__main__":
    {"make": make, "judge": judge}[sys.argv[1]](*sys.argv[2:])
