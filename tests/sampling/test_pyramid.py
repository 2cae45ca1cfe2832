import numpy as np
import pytest

from manticore.devices import get_device
from manticore.fourier import Band, Isotropic
from manticore.sampling.adaptation import pyramid
from support import noise


def isotropic(n):
    return Isotropic(n, np.float64, get_device("cpu"))


def learnt(n, gradients):
    recorder = pyramid.Pyramid(isotropic(n), pyramid.PyramidFit(), recording=True)
    for gradient in gradients:
        recorder.adjoint(gradient)
    return pyramid.Pyramid(
        isotropic(n), pyramid.fit(recorder.recorded(pyramid.GradientRecord()), 0.5)[0]
    )


@pytest.mark.parametrize(("n", "coarse"), [(12, 6), (12, 5), (9, 4)])
def test_a_band_holds_the_modes_below_its_nyquist_frequency(n, coarse):
    def waves(size):
        x, y, z = 2 * np.pi * np.indices((size,) * 3) / size
        return 0.3 + np.cos(x - y + 0.4) + np.sin(y + z), np.cos((coarse + 1) // 2 * z)

    (part,) = isotropic(n).split(sum(waves(n)), [Band.whole(coarse)])
    np.testing.assert_allclose(part, waves(coarse)[0] * (n / coarse) ** 1.5, atol=1e-12)
    merged = isotropic(n).merge([part], [Band.whole(coarse)])
    np.testing.assert_allclose(merged, waves(n)[0], atol=1e-12)


@pytest.mark.parametrize("n", [7, 8])
def test_operations_on_modes_match_numpys_transforms(n):
    operators, first, second = isotropic(n), noise(n, 1), noise(n, 2)
    squares = (np.fft.fftfreq(n, 1 / n).round()[np.indices((n,) * 3)] ** 2).sum(axis=0).astype(int)
    tables = np.random.default_rng(0).random((3, squares.max() + 1))
    modes, other = operators.modes(first), operators.modes(second)
    one, two, three = np.fft.fftn(first), np.fft.fftn(second), tables[2, squares]
    cross = np.bincount(squares.ravel(), (one * two.conj()).real.ravel()) / n**3
    np.testing.assert_allclose(operators.power(modes, other), cross, atol=1e-10)

    operators.combine(modes, other, tables[:2])
    operators.combine(modes, other)
    expected = np.fft.ifftn(three * (tables[0, squares] * one + (tables[1, squares] + 1) * two))
    np.testing.assert_allclose(operators.field(modes, tables[2]), expected.real, atol=1e-12)


@pytest.mark.parametrize("n", [2, 3, 7, 16, 22])
def test_it_starts_as_the_identity(n):
    field = noise(n)
    np.testing.assert_allclose(
        pyramid.Pyramid(isotropic(n), pyramid.PyramidFit()).apply(field), field, atol=1e-12
    )


@pytest.mark.parametrize("n", [7, 16, 22])
def test_the_adjoint_is_the_transpose(n):
    preconditioner = learnt(n, (noise(n, seed) * np.exp(noise(n)) for seed in range(1, 40)))
    first, second = noise(n, 50), noise(n, 51)
    forward = (preconditioner.apply(first) * second).sum()
    assert forward == pytest.approx((first * preconditioner.adjoint(second)).sum(), rel=1e-10)


def test_it_slows_only_the_place_and_the_scales_that_are_stiff():
    n, (x, y, z) = 32, np.indices((32,) * 3)
    inside = np.exp(-((x - 16) ** 2 + (y - 16) ** 2 + (z - 16) ** 2) / 60)
    smooth = np.exp(-np.arange(3 * 16**2 + 1) / 25)

    def gradient(seed):
        return noise(n, 2 * seed) + 100 * isotropic(n).filter(
            inside * noise(n, 2 * seed + 1), smooth
        )

    preconditioner = learnt(n, map(gradient, range(100)))
    assert np.mean(gradient(500) ** 2) > 2
    assert np.mean(preconditioner.adjoint(gradient(500)) ** 2) == pytest.approx(0.9, abs=0.15)

    def speed(place, k):
        packet = np.roll(inside, place, axis=(0, 1, 2)) * np.cos(2 * np.pi * k * (x - 16) / n)
        return np.linalg.norm(preconditioner.apply(packet)) / np.linalg.norm(packet)

    assert speed(0, 4) < 0.3 < 0.6 < speed(16, 4)
    assert speed(0, 16) > 0.85


def test_held_bands_do_not_move():
    preconditioner = pyramid.Pyramid(isotropic(16), pyramid.PyramidFit())
    preconditioner.hold(8)
    before, after = (isotropic(16).power(x) for x in (noise(16), preconditioner.apply(noise(16))))
    assert after[:5].max() < 1e-20
    np.testing.assert_allclose(after[16:], before[16:], atol=1e-9)


def test_a_steady_pull_is_not_taken_for_stiffness():
    pull = np.cos(2 * np.pi * np.indices((16,) * 3)[0] / 16)
    steady = learnt(16, (noise(16, seed) + 0.3 * pull for seed in range(100)))
    stiff = learnt(16, (noise(16, seed) + 0.3 * (-1) ** seed * pull for seed in range(100)))
    assert np.linalg.norm(steady.apply(pull)) > 3 * np.linalg.norm(stiff.apply(pull))
