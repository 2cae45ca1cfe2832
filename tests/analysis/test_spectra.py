import numpy as np
import pytest

import manticore as mc
from manticore.shells import Shells
from support import noise, wavevectors


def modes_of(field, grid, order):
    k = wavevectors(grid)
    window = np.sinc(k * grid.spacing / (2 * np.pi)).prod(axis=0) ** order
    return np.fft.fftn(field) / window * grid.spacing**3, np.linalg.norm(
        k, axis=0
    ) / grid.fundamental


@pytest.mark.parametrize("n", [12, 15])
@pytest.mark.parametrize(("assignment", "order"), [("none", 0), ("cic", 2), ("tsc", 3)])
def test_power_is_the_mean_over_each_shell(n, assignment, order):
    grid, field = mc.Grid(n, 300.0), noise(n)
    modes, k = modes_of(field, grid, order)
    result = mc.power_spectrum(field, grid, deconvolve=assignment)
    shells = [np.floor(k + 1e-9) == i + 1 for i in range(len(result.k))]
    assert result.modes.sum() == n**3 - 1
    np.testing.assert_allclose(result.k, [k[s].mean() * grid.fundamental for s in shells])
    np.testing.assert_allclose(result.power, [np.mean(abs(modes[s]) ** 2) / 300**3 for s in shells])


@pytest.mark.parametrize("n", [12, 15])
def test_a_runs_shells_are_centred_on_whole_fundamentals(n):
    grid, field = mc.Grid(n, 300.0), noise(n)
    model = mc.ForwardModel(grid, mc.Cosmology.named("des-y3"), mc.Linear(), dtype="float64")
    shells, nearest = Shells(model, fewest=1), np.rint(modes_of(field, grid, 0)[1])
    power = abs(np.fft.fftn(field)) ** 2 / n**3
    expected = [power[nearest == radius].mean() for radius in np.unique(nearest)]
    np.testing.assert_allclose(shells.power(field), expected, rtol=1e-12)


def test_the_linear_field_has_the_linear_spectrum():
    grid, cosmology = mc.Grid(64, 500.0), mc.Cosmology.named("des-y3")
    result = mc.power_spectrum(mc.ForwardModel(grid, cosmology, mc.Linear())(noise(64)), grid)
    scores = (result.power / cosmology.linear_power(result.k) - 1) * np.sqrt(result.modes / 2)
    assert np.mean(scores[:31] ** 2) < 1.6


@pytest.mark.parametrize("n", [15, 24])
def test_the_bispectrum_is_the_mean_over_closed_triangles(n):
    grid, field = mc.Grid(n, 200.0), np.exp(0.5 * noise(n))
    modes, k = modes_of(field, grid, 2)
    sides, angles = np.array([2.2, 3.1]), [20, 95, 170]
    result = mc.bispectrum(field, grid, *sides * grid.fundamental, angles, deconvolve="cic")

    def shell(side):
        return (k >= side - 1) & (k < side + 1) & (k > 0)

    first, second = (np.argwhere(shell(side)) for side in sides)
    third = tuple(np.moveaxis(-(first[:, None] + second) % n, -1, 0))
    products = modes[tuple(first.T)][:, None] * modes[tuple(second.T)] * modes[third]
    for i, side in enumerate(result.k3 / grid.fundamental):
        expected = products[shell(side)[third]].mean().real / 200**3
        p1, p2, p3 = (np.mean(abs(modes[shell(s)]) ** 2) / 200**3 for s in (*sides, side))
        assert result.bispectrum[i] == pytest.approx(expected, rel=1e-12)
        assert result.reduced[i] == pytest.approx(
            expected / (p1 * p2 + p1 * p3 + p2 * p3), rel=1e-12
        )
    assert result.k3[0] > result.k3[-1]


def test_triangles_that_would_alias_are_refused():
    grid = mc.Grid(16, 100.0)
    with pytest.raises(mc.InputError, match="at most"):
        mc.bispectrum(noise(16), grid, 0.3, 0.3, [0])
    with pytest.raises(mc.InputError, match="shape"):
        mc.power_spectrum(noise(8), grid)
