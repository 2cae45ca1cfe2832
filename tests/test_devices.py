"""Other devices against the CPU. "cuda" needs a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest

import emulated  # noqa: F401
import manticore as mc
from manticore import devices
from manticore.forward.nbody import Painting
from manticore.fourier import Band, Isotropic
from manticore.posterior.bias import BIAS_LAWS
from manticore.sampling import Phase, pyramid
from support import COSMOLOGY, masked_survey, noise, relative_error, small_selection

GRAVITIES = [
    mc.LPT(1),
    mc.LPT(2),
    mc.LPT(2, light_cone=True),
    mc.BullFrog(3),
    mc.COLA(3, 3),
    mc.Leapfrog(3, 1),
]
TOLERANCES = {"float64": 1e-8, "float32": 2e-3}


def gpu_problem():
    try:
        devices.get_device("cuda")
    except mc.InputError as error:
        return str(error)
    return None


@pytest.fixture(params=["emulated", "cuda"])
def device(request):
    if request.param == "cuda" and gpu_problem() and not os.environ.get("MANTICORE_REQUIRE_GPU"):
        pytest.skip(gpu_problem())
    return request.param


def results(model, w, cotangent):
    density, pullback = model.vjp(w)
    fields = [density, pullback(cotangent), model.initial_density(w), *model.fields(w).values()]
    return [model.device.to_host(field) for field in fields]


def assert_same_as_cpu(model, device):
    inputs = noise(model.grid.n, 1), noise(model.grid.n, 2)
    pairs = zip(
        results(model.replace(device=device), *inputs), results(model, *inputs), strict=True
    )
    for ours, expected in pairs:
        assert ours.dtype == expected.dtype
        assert relative_error(ours, expected) < TOLERANCES[model.dtype.name]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("rsd", [False, True])
@pytest.mark.parametrize("gravity", GRAVITIES, ids=str)
def test_every_gravity_model(device, gravity, rsd, dtype):
    model = mc.ForwardModel(
        mc.Grid(16, 110.0), COSMOLOGY, gravity, rsd=rsd, assignment="tsc", dtype=dtype
    )
    assert_same_as_cpu(model, device)


@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize("lattice", ["node", "centre"])
@pytest.mark.parametrize(("n", "particle_factor"), [(3, 1), (7, 1), (6, 2), (5, 3), (34, 1)])
def test_odd_shapes_and_recomputation(device, n, particle_factor, lattice, memory):
    options = {"particle_factor": particle_factor, "lattice": lattice, "memory": memory}
    model = mc.ForwardModel(
        mc.Grid(n, 6.0 * n), COSMOLOGY, mc.COLA(3), rsd=True, dtype="float64", **options
    )
    assert_same_as_cpu(model, device)


@pytest.mark.parametrize("memory", [None, 0])
def test_a_zoom(device, memory):
    options = {"particle_factor": 2, "rsd": True, "dtype": "float64", "memory": memory}
    gravity = mc.COLA(3, 4, zoom=0.7)
    assert_same_as_cpu(mc.ForwardModel(mc.Grid(12, 70.0), COSMOLOGY, gravity, **options), device)


@pytest.mark.parametrize("n", [7, 8])
def test_linear_theory(device, n):
    assert_same_as_cpu(
        mc.ForwardModel(mc.Grid(n, 80.0), COSMOLOGY, mc.Linear(), dtype="float64"), device
    )


@pytest.mark.parametrize("n", [9, 16])
def test_the_preconditioner(device, n):
    def on(name):
        isotropic, upload = (
            Isotropic(n, "float64", devices.get_device(name)),
            devices.get_device(name).upload,
        )
        recorder = pyramid.Pyramid(isotropic, {}, recording=True)
        for seed in range(30):
            recorder.adjoint(upload(noise(n, seed) * np.exp(noise(n))))
        learnt = pyramid.Pyramid(isotropic, pyramid.fit(recorder.recorded({}), 0.5)[0])
        return isotropic.device.to_host(learnt.apply(upload(noise(n, 99))))

    assert relative_error(on(device), on("cpu")) < 1e-8


def test_deconvolved_power_and_bands(device):
    def on(name):
        isotropic = Isotropic(12, "float64", devices.get_device(name), deconvolve=2)
        field = isotropic.device.upload(noise(12))
        band = isotropic.device.to_host(isotropic.split(field, [Band.whole(7)])[0])
        return np.append(isotropic.power(field), band)

    assert relative_error(on(device), on("cpu")) < 1e-8


@pytest.mark.parametrize(("n", "dtype"), [(7, "float64"), (12, "float64"), (12, "float32")])
def test_the_short_range_force_and_painting(device, n, dtype):
    grid = mc.Grid(n, 3.0 * n)
    start = mc.ForwardModel(grid, COSMOLOGY, mc.LPT(2), scale_factor=0.9).particles(noise(n))
    options = {"steps": 4, "softening": 0.3, "dtype": dtype}
    found, again, expected = (
        mc.NBody(grid, COSMOLOGY, 0.9, device=name, **options).evolve(start)
        for name in (device, device, "cpu")
    )
    np.testing.assert_equal(found, again)
    for name, values in expected.items():
        assert relative_error(found[name], values) < TOLERANCES[dtype]
    fields = Painting(expected, grid, device).fields(5)
    for name, values in Painting(expected, grid).fields(5).items():
        assert relative_error(fields[name], values) < 1e-5


def test_resimulating(device, known_run, tmp_path):
    options = {"samples": 1, "controls": 0, "resolution": 16, "steps": 5, "progress": False}
    found, expected = (
        mc.resimulate(known_run, tmp_path / name, device=name, **options).mean("density")
        for name in (device, "cpu")
    )
    assert relative_error(found, expected) < TOLERANCES["float32"]


def test_results_repeat_to_the_bit_even_after_an_overflow(device):
    model = mc.ForwardModel(mc.Grid(16, 60.0), COSMOLOGY, mc.BullFrog(4), rsd=True, device=device)
    w, to_host = noise(16), model.device.to_host
    expected = results(model, w, w)
    assert not np.isfinite(to_host(model.vjp(1e30 * w)[1](w))).all()
    assert not to_host(model.vjp(w)[1](0 * w)).any()
    np.testing.assert_equal(results(model, w, w), expected)
    particles = to_host(model.particles(w)["velocity"])
    assert relative_error(particles, model.replace(device="cpu").particles(w)["velocity"]) < 1e-4


def posterior_on(device, mock_survey, **options):
    model, survey = mock_survey[0].replace(device=device), mock_survey[2]
    priors = [mc.PowerPrior(model), mc.MomentPrior(model, survey, simulations=10)]
    return mc.Posterior(model, survey, priors=priors, **options)


@pytest.mark.parametrize("bias", BIAS_LAWS)
def test_the_whole_posterior(device, mock_survey, bias, tmp_path, monkeypatch):
    evaluations = []
    for name in (device, "cpu"):
        monkeypatch.setenv("MANTICORE_CACHE", str(tmp_path / name))  # each calibrates for itself
        posterior = posterior_on(name, mock_survey, bias=BIAS_LAWS[bias])
        result = posterior(noise(16), posterior.initial_theta())
        evaluations.append((result.log_density, posterior.model.device.to_host(result.gradient)))
    (value, gradient), (expected_value, expected_gradient) = evaluations
    assert value == pytest.approx(expected_value, rel=1e-8)
    assert relative_error(gradient, expected_gradient) < 1e-8


def test_a_chain_with_every_extension_agrees(device, mock_survey, tmp_path):
    (model, _, survey), dust = mock_survey, mc.Foreground("dust", mc.SkyMap(np.arange(48.0)))
    options = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson(), "foregrounds": [dust]}
    options["primordial"] = mc.Primordial(f_nl=True, sigma8=True)
    plan = mc.Plan(chains=1, warmup=4, samples=2, parameter_trajectories=1, ridges=["alpha"])
    found, expected = (
        mc.sample(
            mc.Posterior(model.replace(device=name, redshift_error=0.002), survey, **options),
            tmp_path / name,
            plan,
            sampler=mc.MCLMC(False, 6, 0.85, 0.002),
            progress=False,
        )
        for name in (device, "cpu")
    )
    assert np.ptp(expected.draws("f_nl")) > 0
    assert relative_error(found.draws("f_nl"), expected.draws("f_nl")) < 1e-6
    assert relative_error(found.mean("expected_counts"), expected.mean("expected_counts")) < 1e-6


def test_a_mock_is_the_same(device, mock_survey):
    model, expected, _ = mock_survey
    laws = {"bias": mc.SigmoidDoublePowerLaw(), "likelihood": mc.GeneralisedPoisson()}
    mock = mc.make_mock(model.replace(device=device), small_selection(), seed=1, **laws)
    np.testing.assert_allclose(mock.catalogue.z, expected.catalogue.z)


@pytest.mark.parametrize(
    "sampler",
    [mc.HMC(4, initial_step_size=0.002), mc.MCLMC(False, 10, 0.85, 0.002)],
    ids=["hmc", "mclmc"],
)
def test_a_short_chain_agrees_and_resumes_on_the_other_device(
    device, sampler, mock_survey, tmp_path
):
    def run(name, directory, samples):
        plan = mc.Plan(warmup=6, samples=samples, parameter_trajectories=1)
        posterior = posterior_on(name, mock_survey)
        return mc.sample(posterior, tmp_path / directory, plan, sampler=sampler, progress=False)

    expected = run("cpu", "expected", 4)
    assert expected.iterations()["acceptance"][:, 6:].max() > 0.5
    for first, second in ((device, "cpu"), ("cpu", device)):
        run(first, first, 2)
        resumed = run(second, first, 4)
        for field in ("noise", "velocity", "expected_counts"):
            assert relative_error(resumed.mean(field), expected.mean(field)) < 1e-6


@pytest.mark.parametrize("n", [11, 36])
def test_ares_agrees_and_resumes_on_the_other_device(device, n, tmp_path):
    def ares(name):
        return mc.Ares(survey, device=name, dtype="float64")

    def run(name, directory, samples):
        plan, sampler = mc.Plan(chains=1, warmup=2, samples=samples), mc.Messenger(3)
        return mc.sample(ares(name), tmp_path / directory, plan, sampler=sampler, progress=False)

    survey = masked_survey(n)
    expected = run("cpu", "expected", 4)
    run(device, "moved", 3)
    resumed = run("cpu", "moved", 4)
    assert relative_error(resumed.draws("power"), expected.draws("power")) < 1e-6
    for field in ("density", "velocity", "expected_counts"):
        assert relative_error(resumed.mean(field), expected.mean(field)) < 1e-6
    mean = devices.on_host(ares(device).wiener_mean())
    assert relative_error(mean, ares("cpu").wiener_mean()) < 1e-4


def test_no_field_crosses_to_the_host_within_a_trajectory(mock_survey):
    posterior = posterior_on("emulated", mock_survey)
    theta, device = posterior.initial_theta(), posterior.model.device
    start, sampler = posterior(noise(16), theta), mc.HMC(6)
    with pytest.raises(RuntimeError):
        np.asarray(start.gradient)
    device.copies.clear()
    end, *_ = sampler.step(
        lambda x: posterior(x, theta),
        start,
        sampler.begin(None),
        np.random.default_rng(0),
        Phase.SAMPLING,
    )
    assert device.owns(end.position)
    assert 0 < max(device.copies) < 16**3 / 2


def test_a_job_too_large_for_the_card_is_refused(device):
    gravity = mc.BullFrog(force_factor=500)
    with pytest.raises(mc.InputError, match="GiB of memory"):
        mc.ForwardModel(mc.Grid(16, 100.0), COSMOLOGY, gravity, device=device)(noise(16))


def test_the_papers_model_needs_under_40_gib(device):
    gravity, options = mc.COLA(20, force_factor=4), {"particle_factor": 2, "rsd": True, "memory": 0}
    model = mc.ForwardModel(mc.Grid(256, 681.0), COSMOLOGY, gravity, device=device, **options)
    assert mc.runs.cost.memory_bytes([model], mc.Plan(chains=5))[device] < 36 * 2**30


def test_a_missing_gpu_is_an_error_before_any_work(tmp_path):
    command = [sys.executable, "-m", "manticore", "run", "2mpp-quick", "--out", tmp_path / "run"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [*command, "--set", "device=cuda"], env=hidden, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Error: The device 'cuda' was asked for, but")
    assert not (tmp_path / "run").exists()
