import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import hyp2f1, spherical_jn

import manticore as mc
from support import COSMOLOGY

K = np.geomspace(0.005, 2, 40)


def sigma8(cosmology):
    def integrand(log_k):
        k = np.exp(log_k)
        return cosmology.linear_power(k) * (3 * spherical_jn(1, 8 * k) / (8 * k)) ** 2 * k**3

    return np.sqrt(quad(integrand, -8, 3, limit=300, epsrel=1e-6)[0] / (2 * np.pi**2))


@pytest.mark.parametrize("w0", [-1.0, -0.8, -1.3])
def test_growth_matches_the_hypergeometric_solution(w0):
    a = np.array([0.02, 0.3, 0.7, 1.0])
    x = -(1 - 0.3) / 0.3 * a ** (-3 * w0)
    exact = a * hyp2f1(-1 / (3 * w0), (w0 - 1) / (2 * w0), 1 - 5 / (6 * w0), x)
    growth = mc.Cosmology.named("des-y3", omega_m=0.3, w0=w0).growth
    np.testing.assert_allclose(growth.factors(a)[0], exact / exact[-1], rtol=1e-10)
    np.testing.assert_allclose(growth.scale_factor(exact / exact[-1]), a, rtol=1e-10)


def test_second_order_growth():
    flat = mc.Cosmology.named("des-y3", omega_m=1.0).growth
    np.testing.assert_allclose(flat.factors(0.5), [0.5, -3 / 28], rtol=2e-10)
    np.testing.assert_allclose(flat.rates(0.5), [0.5, -6 / 28], rtol=2e-10)
    assert COSMOLOGY.growth.factors(1.0)[1] == pytest.approx(-3 / 7 * 0.306 ** (-1 / 143), rel=5e-4)


def test_distances_match_the_integral():
    cosmology = mc.Cosmology.named("des-y3", w0=-0.9)
    for z in (0.001, 0.05, 3.0):
        exact = (
            2997.92458
            * quad(lambda x: (0.306 * (1 + x) ** 3 + 0.694 * (1 + x) ** 0.3) ** -0.5, 0, z)[0]
        )
        assert cosmology.comoving_distance(z) == pytest.approx(exact, rel=1e-7)
        assert cosmology.redshift(exact) == pytest.approx(z, rel=1e-7)


def test_sigma8_is_met():
    assert sigma8(COSMOLOGY) == pytest.approx(0.807, rel=1e-6)
    assert COSMOLOGY.linear_power([[0.0, 0.1]]).shape == (1, 2)
    assert COSMOLOGY.linear_power(0.0) == 0


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{}, {"m_nu": 0.12, "w0": -0.9}])
def test_camb_and_class_agree(changes):
    pytest.importorskip("camb")
    pytest.importorskip("classy")
    camb, class_ = (
        mc.Cosmology.named("planck-2018", spectrum=s, **changes) for s in ("camb", "class")
    )
    np.testing.assert_allclose(camb.linear_power(K), class_.linear_power(K), rtol=0.01)
    if not changes:
        fit = mc.Cosmology.named("planck-2018")
        np.testing.assert_allclose(fit.linear_power(K), camb.linear_power(K), rtol=0.06)


def test_planck_amplitude_gives_its_published_sigma8():
    pytest.importorskip("camb")
    planck = mc.Cosmology.named("planck-2018", spectrum="camb", m_nu=0.06)
    assert sigma8(planck) == pytest.approx(0.8102, abs=0.002)


def test_a_table_is_used_as_it_is_or_rescaled(tmp_path):
    k, path = np.geomspace(1e-3, 3, 600), tmp_path / "power.txt"
    np.savetxt(path, np.c_[k, 2 * COSMOLOGY.linear_power(k)], header="k P")
    as_given = mc.Cosmology.named("des-y3", spectrum=path, sigma8=None)
    rescaled = mc.Cosmology.named("des-y3", spectrum=str(path))
    np.testing.assert_allclose(as_given.linear_power(K), 2 * COSMOLOGY.linear_power(K), rtol=5e-6)
    np.testing.assert_allclose(rescaled.linear_power(K), COSMOLOGY.linear_power(K), rtol=5e-6)
    with pytest.raises(mc.InputError, match=r"covers k from 0\.001 to 3"):
        as_given.linear_power(5.0)


@pytest.mark.parametrize("name", ["explanatory00_pk.dat", "test_matterpower.dat"])
def test_tables_as_class_and_camb_write_them(data_folder, name):
    path = data_folder / "spectra" / name
    k, power = np.loadtxt(path).T
    cosmology = mc.Cosmology.named("des-y3", spectrum=path, sigma8=None)
    np.testing.assert_allclose(cosmology.linear_power(k), power, rtol=1e-13)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sigma8": 0.8, "a_s": 2e-9}, "not both"),
        ({"sigma8": None}, "Give sigma8 or a_s"),
        ({"h": 68.1}, "h is H₀"),
        ({"a_s": 2.1}, "near 2e-9"),
        ({"omega_b": 0.4}, "omega_b"),
        ({"m_nu": 0.06}, "no massive neutrinos"),
        ({"spectrum": "cmab"}, "'camb'"),
        ({"sigma_8": 0.8}, "'sigma8'"),
    ],
)
def test_bad_parameters_are_refused(changes, message):
    with pytest.raises(mc.InputError, match=message):
        mc.Cosmology.named("des-y3", **changes)
