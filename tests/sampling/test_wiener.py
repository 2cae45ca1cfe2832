"""Every sampler against the dense solution for a linear field, Gaussian noise and a mask."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import manticore as mc
from manticore.fourier import largest_modes
from manticore.sampling import Phase
from manticore.sampling.adaptation import pyramid
from support import COSMOLOGY, noise

N, DRAWS = 10, 1500
SAMPLERS = [
    mc.HMC(12),
    mc.HMC(8, preconditioned=True),
    mc.MCLMC(),
    mc.MCLMC(preconditioned=False),
    mc.MCLMC(adjusted=True),
]


@pytest.fixture(scope="module")
def problem():
    model = mc.ForwardModel(mc.Grid(N, 100.0), COSMOLOGY, mc.Linear(), dtype="float64")
    x, y, z = np.indices((N,) * 3) - N // 2
    precision = ((x**2 + y**2 + z**2 < 18) & (z != 0)) / 0.3**2
    data = model(noise(N, 1)) + 0.3 * noise(N, 2)

    response = np.array([model(unit).ravel() for unit in np.eye(N**3).reshape(-1, N, N, N)])
    weighted = response * precision.ravel()
    covariance = np.linalg.inv(np.eye(N**3) + weighted @ response.T)
    mean = response.T @ covariance @ weighted @ data.ravel()
    variance = np.einsum("iv,iv->v", response, covariance @ response)
    return model, data, precision, mean, variance


@pytest.mark.slow
@pytest.mark.parametrize("sampler", SAMPLERS, ids=str)
def test_the_mean_and_variance_are_wieners(problem, sampler):
    model, data, precision, mean, variance = problem
    rng, memory, field = np.random.default_rng(0), sampler.begin(None), noise(N, 3)
    fitted, record, draws = pyramid.PyramidFit(), pyramid.GradientRecord(), []
    for iteration in range(200 + DRAWS):
        phase = list(Phase)[(iteration >= 120) + (iteration >= 200)]
        learning = sampler.preconditioned and phase is Phase.LEARNING
        preconditioner = pyramid.Pyramid(model.isotropic, fitted, learning)

        def target(move, origin=field, preconditioner=preconditioner):
            w = origin + preconditioner.apply(move)
            density = model(w)
            pull = precision * (data - density)
            value = -0.5 * (pull * (data - density) + w**2).sum()
            gradient = preconditioner.adjoint(model(pull) - w)
            return SimpleNamespace(
                position=move,
                log_density=value,
                gradient=gradient,
                noise=w,
                density=density,
                slow_quantities=lambda: largest_modes(model.isotropic, w),
            )

        start = target(np.zeros_like(field))
        end, transition, memory = sampler.step(target, start, memory, rng, phase)
        if learning and abs(transition.energy_error) < 20:
            record = preconditioner.recorded(record)
            if len(record.new_samples) > 200:
                fitted, record = pyramid.fit(record, 0.5)
        field = end.noise
        draws.append(end.density.ravel())
    assert bool(fitted.scales) == sampler.preconditioned

    scores = (np.array(draws[200:]) - mean) / np.sqrt(variance)
    for voxels in (precision.ravel() > 0, precision.ravel() == 0):
        for excess in (scores[:, voxels], scores[:, voxels] ** 2 - 1):
            errors = stats.sem(excess.reshape(15, DRAWS // 15, -1).mean(axis=1))
            assert np.median(errors) < 0.15
            assert np.sqrt(np.mean((excess.mean(axis=0) / errors) ** 2)) < 1.4
        assert np.mean(scores[:, voxels] ** 2) == pytest.approx(1, abs=0.02)
