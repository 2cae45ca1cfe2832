import numpy as np
import pytest

import manticore as mc

C = 299_792.458
TULLY_FISHER = """\
# Spirals with I-band magnitudes and HI widths
Name,RAJ2000,DEJ2000,Vcmb (km/s),Imag,e_Imag,eta,e_eta
on x,00:00:00.0,+00:00:00,2997.92458,11.50,0.05,0.10,0.02
no magnitude,03:00:00.0,+10:00:00,4000,-99,0.05,0.00,0.02
on y but worse,06:00:00.0,+00:00:03,6100,12.90,0.30,-0.15,0.05
on y,06:00:00.0,+00:00:00,5995.84916,13.00,0.10,-0.20,0.03
no width,09:00:00.0,+10:00:00,4000,12.00,0.05,,
south,12:00:00.0,-30:00:00,1498.96229,9.25,0.04,0.25,0.01
"""
COLUMNS = {"ra": "RAJ2000", "dec": "DEJ2000", "cz": "Vcmb", "m": "Imag", "e_m": "e_Imag"}


def test_a_tully_fisher_table_gives_its_moduli(tmp_path):
    (path := tmp_path / "spirals.csv").write_text(TULLY_FISHER)
    tracers = mc.read_tracers(path, "tully-fisher", COLUMNS)

    assert tracers.rows.tolist() == [0, 3, 5]
    assert tracers.left_out == {
        "with a missing or impossible value": 2,
        "repeating a better row": 1,
    }
    expected = [[1, 0, 0], [0, 1, 0], [-(3**0.5) / 2, 0, -0.5]]
    np.testing.assert_allclose(tracers.directions, expected, rtol=0, atol=1e-14)
    np.testing.assert_allclose(tracers.z, [0.01, 0.02, 0.005], rtol=1e-14)
    # μ = m − a − b·η, for a = −21 and b = −8
    moduli, variances = tracers.moduli(np.array([-21, -8]))
    np.testing.assert_allclose(moduli, [33.3, 32.4, 32.25], rtol=1e-14)
    np.testing.assert_allclose(variances, [0.0281, 0.0676, 0.008], rtol=1e-14)


def test_heliocentric_redshifts_at_galactic_positions(tmp_path):
    """The rows lie towards the CMB's dipole, away from it, and at the Galactic pole."""
    (path := tmp_path / "moduli.txt").write_text(
        "# GLON GLAT Vhel DM eDM\n"
        "264.14 48.26 3000 33.1 0.2\n"
        "84.14 -48.26 3000 33.2 0.3\n"
        "0.0 90.0 3000 33.3 0.4\n"
    )
    columns = {"l": "GLON", "b": "GLAT", "cz": "Vhel", "mu": 4, "e_mu": 5}
    with pytest.raises(mc.InputError, match="looks heliocentric"):
        mc.read_tracers(path, "modulus", columns)
    tracers = mc.read_tracers(path, "modulus", columns, redshift_frame="heliocentric")

    towards = 371.3 / C * np.array([1, -1, np.sin(np.radians(48.26))])
    np.testing.assert_allclose(C * tracers.z, (C + 3000) / (1 - towards) - C, rtol=0, atol=0.5)
    x, y, z = tracers.directions[2]
    pole = np.degrees([np.arctan2(y, x) % (2 * np.pi), np.arcsin(z)])
    np.testing.assert_allclose(pole, [192.85948, 27.12825], rtol=0, atol=2e-5)
    assert tracers.values.tolist() == [[33.1, 33.2, 33.3]]
    assert tracers.errors.tolist() == [[0.2, 0.3, 0.4]]


def test_a_table_of_another_kind_is_refused(tmp_path):
    (path := tmp_path / "spirals.csv").write_text(TULLY_FISHER)
    position = {name: COLUMNS[name] for name in ("ra", "dec", "cz")}
    with pytest.raises(mc.InputError, match=r"spirals\.csv.*column 'mu'"):
        mc.read_tracers(path, "modulus", position)


def test_pantheon_plus_as_it_is_published(data_folder):
    path = data_folder / "pantheonplus" / "Pantheon+SH0ES.dat"
    columns = {"z": "zCMB", "e_mB": "mBERR", "e_x1": "x1ERR", "e_c": "cERR"}
    tracers = mc.read_tracers(path, "supernova", columns)

    table = np.genfromtxt(path, names=True, dtype=None, encoding="utf-8")
    assert len(tracers) + sum(tracers.left_out.values()) == len(table) == 1701
    kept = table[tracers.rows]
    assert len(set(kept["CID"])) == len(kept)  # though many were observed by several surveys
    np.testing.assert_array_equal(tracers.z, kept["zCMB"])
    np.testing.assert_array_equal(tracers.values, [kept[x] for x in ("mB", "x1", "c")])
    np.testing.assert_array_equal(tracers.errors, [kept[x] for x in ("mBERR", "x1ERR", "cERR")])
