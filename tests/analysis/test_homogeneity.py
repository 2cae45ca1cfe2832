import numpy as np
import pytest

import manticore as mc
from manticore.analysis.agreement import agreement
from manticore.analysis.statistics.homogeneity import homogeneity
from manticore.sampling.diagnostics import autocorrelation, split_rhat
from support import noise, planted_run


def test_a_loud_octant_and_a_uniform_flow_show_up():
    grid, field = mc.Grid(32, 64.0), noise(32)
    field[16:, :16, 16:] *= 3
    velocity = np.array([noise(32, 1), 2 * noise(32, 2), noise(32, 3)])
    flow = np.zeros_like(velocity)
    flow[2] = 100
    boxes = [{"initial_density": field, "density": field, "velocity": v} for v in (velocity, flow)]
    found = homogeneity(boxes, grid, [20.0])
    power = found.initial_octants[0, :, 3:].mean(axis=1) / grid.spacing**3
    assert power == pytest.approx([1, 1, 1, 1, 1, 9, 1, 1], rel=0.15)
    assert found.velocity[0, :, 6:].mean(axis=1) / 8 == pytest.approx([1, 4, 1, 2], rel=0.06)
    assert found.angular[1, 0, :3] == pytest.approx([0, 4 * np.pi * 100**2 / 9, 0], abs=10)


@pytest.mark.slow
def test_two_runs_agree_on_the_scales_that_they_share(tmp_path):
    def run(name, grid, w):
        return planted_run(tmp_path / name, grid, [w], mc.Linear(), rsd=False)

    grid, k = mc.Grid(24, 120.0), np.linalg.norm(np.meshgrid(*[np.fft.fftfreq(24)] * 3), axis=0)
    mixed = np.fft.ifftn(np.where(k < 0.15, *(np.fft.fftn(noise(24, s)) for s in (0, 1)))).real
    first, second = run("first", grid, noise(24)), run("second", grid, mixed)
    found = agreement(first, second)
    seen = first.read("survey/uniform_counts") > 0
    expected = np.corrcoef(first.mean("density")[seen], second.mean("density")[seen])[0, 1]
    assert found.correlation[0] == pytest.approx(expected)
    assert expected < 0.7
    assert found.correlation[found.smoothing >= 15].min() > 0.99


def test_split_rhat_and_autocorrelation_of_a_known_chain():
    draws = np.random.default_rng(0).standard_normal((2, 4000, 2))
    draws[:, 1:, 0] += draws[:, :-1, 0].copy()
    assert autocorrelation(draws)[:3, 0] == pytest.approx([1, 0.5, 0], abs=0.03)
    draws[:, 2000:, 1] += 2
    assert split_rhat(draws, 2) == pytest.approx([1, (1 + 4 / 3) ** 0.5], abs=0.03)
