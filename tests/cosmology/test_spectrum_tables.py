"""Tables of the spectrum, as their headings describe them."""

from types import SimpleNamespace

import numpy as np
import pytest
from astropy.table import Table

import manticore as mc
from manticore.config.resuming import require_same_spectrum
from manticore.cosmology.spectra import Tabulated
from support import COSMOLOGY

K, H = np.geomspace(1e-4, 10, 200), COSMOLOGY.h
POWER = COSMOLOGY.linear_power(K)
PLAIN, WITHOUT_H = (K, POWER), (K * H, POWER / H**3)
DELTA_SQUARED, TRANSFER = K**3 * POWER / (2 * np.pi**2), np.sqrt(POWER / K**COSMOLOGY.n_s)


def power_in(path):
    return mc.Cosmology.named("des-y3", spectrum=path, sigma8=None).linear_power(K[1:-1])


def saved(tmp_path, header, columns):
    delimiter, comments = (",", "") if header.startswith('"') else (" ", "# ")
    path = tmp_path / "power.txt"
    np.savetxt(path, np.transpose(columns), "%.9e", delimiter, "\n", header, "", comments, "utf-8")
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("k [1/Mpc]  P [Mpc^3]", WITHOUT_H),
        ("k[Mpc^-1] P(k)[Mpc**3]", WITHOUT_H),
        ('"k (1/Mpc)","P(k) (Mpc³)"', WITHOUT_H),
        ("k in 1/Mpc, P(k) in Mpc^3", WITHOUT_H),
        ("k/Mpc^-1 P/Mpc^3", WITHOUT_H),
        ("k P\n1/Mpc Mpc^3", WITHOUT_H),
        ("k [1/Mpc] Pk", WITHOUT_H),
        ("Column 1: k [1/Mpc]\nColumn 2: P(k) [Mpc^3]", WITHOUT_H),
        ("k [h/Mpc] P [Mpc^3]", (K, POWER / H**3)),
        ("k [h Mpc^-1] P [h^-3 Mpc^3]", PLAIN),
        ("k [h/Mpc] P(k) [(Mpc/h)^3]", PLAIN),
        ("k/h P", PLAIN),
        ("From a transfer function, for H0 = 68 km/s/Mpc", PLAIN),
        ("Linear spectrum", PLAIN),
        ("z k P_lin", (0 * K, *PLAIN)),
        ("k Delta^2", (K, DELTA_SQUARED)),
        ("k [1/Mpc] Δ²(k)", (K * H, DELTA_SQUARED)),
        ("k k^3P/(2pi^2)", (K, DELTA_SQUARED)),
        (
            "Matter power spectrum P(k) at redshift z=1\n1:k (h/Mpc)  2:P (Mpc/h)^3",
            (K, POWER * COSMOLOGY.growth.factors(0.5)[0] ** 2),
        ),
    ],
)
def test_headings_are_used(tmp_path, header, columns):
    np.testing.assert_allclose(power_in(saved(tmp_path, header, columns)), POWER[1:-1], rtol=2e-8)


@pytest.mark.parametrize("name", ["power.fits", "power.ecsv"])
def test_a_formats_own_units_are_used(tmp_path, name):
    Table(WITHOUT_H, names=["k", "P"], units=["1/Mpc", "Mpc3"]).write(tmp_path / name)
    np.testing.assert_allclose(power_in(tmp_path / name), POWER[1:-1], rtol=1e-13)


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        ("", (K, DELTA_SQUARED), "as Δ² does"),
        ("", (K, TRANSFER), "transfer function"),
        ("k T(k)", (K, TRANSFER), "transfer function"),
        ("k/h CDM baryon", (K, TRANSFER, TRANSFER), "transfer function"),
        ("k log10(P)", (K, np.log10(POWER) + 3), "logarithms"),
        ("k [Mpc] P", PLAIN, "cannot be converted"),
    ],
)
def test_other_functions_are_refused_by_cause(tmp_path, header, columns, cause):
    with pytest.raises(mc.InputError, match=cause):
        power_in(saved(tmp_path, header, columns))


def test_a_run_that_read_a_table_otherwise_is_not_resumed(tmp_path):
    cosmology = mc.Cosmology.named("des-y3", spectrum=saved(tmp_path, "k [1/Mpc] P", WITHOUT_H))
    settings = {"cosmology": cosmology.describe()}
    run = SimpleNamespace(directory=tmp_path, grid=mc.Grid(16, 200), settings=settings)
    run.cosmology = COSMOLOGY
    require_same_spectrum(cosmology, run)
    run.cosmology = mc.Cosmology.named("des-y3", spectrum=Tabulated(*WITHOUT_H))
    with pytest.raises(mc.InputError, match="against the table's own headings"):
        require_same_spectrum(cosmology, run)
