import numpy as np
import pytest
from scipy import stats

from manticore.randomness import stream, white_noise, white_noise_like
from threaded import on_ranks


def test_noise_is_standard_normal_and_its_planes_are_independent():
    noise = white_noise(stream(1, "test"), (40, 40, 40), np.float64)
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    assert len(np.unique(noise)) == noise.size


def test_noise_depends_on_its_stream_alone():
    noise = white_noise(stream(1, "test", 2), (6, 6, 6))
    np.testing.assert_array_equal(noise[:3], white_noise(stream(1, "test", 2), (3, 6, 6)))
    for other in (stream(2, "test", 2), stream(1, "other", 2), stream(1, "test", 3)):
        assert (white_noise(other, (6, 6, 6)) != noise).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_momentum_is_normal_and_white(dtype):
    like = np.zeros(2**20, dtype)
    first, second = (white_noise_like(stream(seed, "test"), like) for seed in (1, 2))
    assert first.dtype == dtype
    assert stats.kstest(first, "norm").pvalue > 0.01
    assert 40 < (abs(first) > 4).sum() < 95  # 66 are expected
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / 2**10
    correlation = np.fft.irfft(abs(np.fft.rfft(first.astype(float))) ** 2) / 2**20
    assert abs(correlation[1:]).max() < 6 / 2**10


def test_a_momentum_is_the_same_however_ranks_divide_it():
    sizes = [5, 0, 1001, 30]
    parts = on_ranks(
        4, lambda ranks: white_noise_like(stream(1, "test"), np.zeros(sizes[ranks.rank]), ranks)
    )
    whole = white_noise_like(stream(1, "test"), np.zeros(sum(sizes)))
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_large_fields_are_drawn_as_small_ones_are():
    large = white_noise(stream(1, "test"), (128, 128, 128))
    np.testing.assert_array_equal(large[:3], white_noise(stream(1, "test"), (3, 128, 128)))
