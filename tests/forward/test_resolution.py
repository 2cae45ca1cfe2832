import numpy as np
import pytest

from manticore.forward.resolution import at_cell_centres, at_resolution
from support import noise


@pytest.mark.parametrize(("n", "fine"), [(8, 16), (8, 13), (9, 20), (9, 11)])
def test_refining_keeps_every_mode(n, fine):
    coarse, rng = noise(n), np.random.default_rng(1)
    refined = at_resolution(coarse, fine, rng)
    np.testing.assert_allclose(at_resolution(refined, n, rng), coarse, atol=1e-12)
    below = np.ix_(*[np.arange(-((n - 1) // 2), (n + 1) // 2)] * 3)
    old, new = (np.fft.fftn(x, norm="ortho")[below] for x in (coarse, refined))
    np.testing.assert_allclose(new, old, atol=1e-12)


@pytest.mark.slow
def test_refined_noise_is_white_on_the_old_nyquist_planes_too():
    rng = np.random.default_rng(0)
    draws = [at_resolution(rng.standard_normal((4, 4, 4)), 6, rng).ravel() for _ in range(6000)]
    np.testing.assert_allclose(np.cov(np.transpose(draws)), np.eye(216), atol=0.075)
    power = np.mean(abs(np.fft.fftn(np.reshape(draws, (-1, 6, 6, 6)), axes=(1, 2, 3))) ** 2, axis=0)
    np.testing.assert_allclose(power / 216, 1, atol=0.06)


def test_cell_centres_lie_half_a_voxel_on():
    def wave(x, y, z):
        return np.sin(2 * np.pi * (x - 2 * y + 3 * z) / 10 + 0.3)

    np.testing.assert_allclose(
        at_cell_centres(wave(*np.indices((10,) * 3))),
        wave(*np.indices((10,) * 3) + 0.5),
        atol=1e-12,
    )
    assert at_cell_centres(noise(10)).std() == pytest.approx(noise(10).std())
