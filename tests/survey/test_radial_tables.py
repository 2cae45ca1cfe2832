"""Tables of n(z) in bins, and with headings."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import manticore as mc
from support import COSMOLOGY

EDGES = np.array([0, 0.05, 0.1, 0.2, 0.25, 0.3, 0.45, 0.5])
LOW, HIGH, MIDDLE = EDGES[:-1], EDGES[1:], (EDGES[:-1] + EDGES[1:]) / 2
COUNTS = np.array([10, 60, 300, 200, 150, 0, 20])
NBAR = COUNTS / np.diff(COSMOLOGY.comoving_distance(EDGES) ** 3)


def profile_of(tmp_path, header, columns):
    np.savetxt(tmp_path / "nz.txt", np.transpose(columns), header=header)
    return mc.RadialProfile.read(tmp_path / "nz.txt", COSMOLOGY)


def shares(profile, edges):
    below = cumulative_trapezoid(profile.density * profile.distance**2, profile.distance, initial=0)
    counts = np.diff(np.interp(COSMOLOGY.comoving_distance(edges), profile.distance, below))
    return counts / counts.sum()


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("zmin zmax N", (LOW, HIGH, COUNTS)),
        ("z_lo z_hi counts", (LOW[::-1], HIGH[::-1], COUNTS[::-1])),
        ("from to N", (LOW, HIGH, COUNTS)),
        ("zmin zmax N", [x[COUNTS > 0] for x in (LOW, HIGH, COUNTS)]),
        ("Z_LOW Z_MID Z_HIGH dN/dz", (LOW, MIDDLE, HIGH, COUNTS / (HIGH - LOW))),
        ("zcen,zlow,zhigh,nbar,wfkp", (MIDDLE, LOW, HIGH, NBAR, 1 + LOW)),
        ("zmid zlow zhigh n(z) Nbin Vol_bin", (MIDDLE, LOW, HIGH, NBAR, COUNTS, 1 + LOW)),
    ],
)
def test_each_bin_keeps_its_count(tmp_path, header, columns):
    found = shares(profile_of(tmp_path, header, columns), EDGES)
    np.testing.assert_allclose(found, COUNTS / COUNTS.sum(), atol=1e-5)


@pytest.mark.parametrize("top", ["z,nbar,", "z,nbar,\n-,-,", "z,n(z),\nnone,h^3/Mpc^3,"])
def test_headings_survive_a_spreadsheet(tmp_path, top):
    (tmp_path / "nz.csv").write_text(f"{top}\n0.1,3,\n0.2,3,\n0.3,3,\n")
    np.testing.assert_allclose(mc.RadialProfile.read(tmp_path / "nz.csv", COSMOLOGY).density, 3)


def test_even_bins_need_no_heading(tmp_path):
    edges = np.linspace(0, 0.5, 11)
    volumes = np.diff(COSMOLOGY.comoving_distance(edges) ** 3)
    np.testing.assert_allclose(
        profile_of(tmp_path, "", (edges[:-1], edges[1:], volumes)).density, 1
    )


@pytest.mark.parametrize("header", ["z nbar", "z n(z) [h^3/Mpc^3]"])
def test_a_density_in_space_is_not_taken_for_counts(tmp_path, header):
    np.testing.assert_allclose(profile_of(tmp_path, header, (EDGES, 0 * EDGES + 3)).density, 3)


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        ("", (LOW, HIGH, COUNTS), "uneven steps"),
        ("z N", (MIDDLE, COUNTS), "uneven steps"),
        ("zmin zmax N", (LOW, HIGH + 0.02, COUNTS), "overlap"),
        ("zmin zmax", (LOW, HIGH), "no column of dN/dz"),
        ("r [Gpc] N", (MIDDLE, COUNTS), "by distance"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, header, columns, cause):
    with pytest.raises(mc.InputError, match=cause):
        profile_of(tmp_path, header, columns)
