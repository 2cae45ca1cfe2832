"""Other devices against the CPU. "cuda" needs a GPU."""

import os
import re

import numpy as np
import pytest

import manticore as mc
from device_support import DUST, SAMPLERS, posterior_on
from manticore import devices
from manticore.forward.gravity.nbody import Painting
from manticore.fourier import Band, Isotropic, wavenumbers
from manticore.galaxies.bias import BIAS_LAWS
from manticore.randomness import stream, white_noise_like
from manticore.sampling.adaptation import pyramid
from painting_support import fields_and_gradients
from support import COSMOLOGY, masked_survey, noise, relative_error, small_selection
from threaded import on_ranks
from velocity_example import velocity_term

GRAVITIES = [
    mc.LPT(1),
    mc.LPT(2),
    mc.LPT(2, light_cone=True),
    mc.BullFrog(3),
    mc.COLA(3, 3),
    mc.Leapfrog(3, 1),
]
TOLERANCES = {"float64": 1e-11, "float32": 1e-4}
CHAIN_TOLERANCES = {"float64": 1e-6, "float32": 2e-2}
LARGEST_EMULATED = 128
both_precisions = pytest.mark.parametrize("dtype", TOLERANCES)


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


@pytest.mark.slow
@both_precisions
@pytest.mark.parametrize("rsd", [False, True])
@pytest.mark.parametrize("gravity", GRAVITIES, ids=str)
def test_every_gravity_model(device, gravity, rsd, dtype):
    model = mc.ForwardModel(
        mc.Grid(16, 110.0), COSMOLOGY, gravity, rsd=rsd, assignment="tsc", dtype=dtype
    )
    assert_same_as_cpu(model, device)


@pytest.mark.slow
@both_precisions
@pytest.mark.parametrize("memory", [None, 0])
@pytest.mark.parametrize("lattice", ["node", "centre"])
@pytest.mark.parametrize(("n", "particle_factor"), [(3, 1), (7, 1), (6, 2), (5, 3), (34, 1)])
def test_odd_shapes_and_recomputation(device, n, particle_factor, lattice, memory, dtype):
    options = {"particle_factor": particle_factor, "lattice": lattice, "memory": memory}
    model = mc.ForwardModel(
        mc.Grid(n, 6.0 * n), COSMOLOGY, mc.COLA(3), rsd=True, dtype=dtype, **options
    )
    assert_same_as_cpu(model, device)


@pytest.mark.slow
@pytest.mark.parametrize("mesh", [32, 64, 128, 256, 512, 1024])
def test_gravity_on_each_mesh_that_has_its_own_fft(device, mesh):
    skip_if_slow(device, mesh)
    gravity = mc.BullFrog(1 if mesh > 256 else 2, mesh // 16)
    assert_same_as_cpu(mc.ForwardModel(mc.Grid(16, 400.0), COSMOLOGY, gravity), device)


@pytest.mark.parametrize("n", [32, 64, 128, 256, 512, 1024])
def test_each_of_our_own_ffts_scales_plane_waves(device, n):
    skip_if_slow(device, n)
    isotropic = Isotropic(n, "float32", devices.get_device(device))
    xp, table = isotropic.device.xp, 1 + np.sqrt(wavenumbers(n) / n)
    field, expected = 0.0, 0.0
    for k in np.random.default_rng(n).integers(-n // 2, n // 2, (6, 3)):
        x, y, z = (2 * np.pi * (along * np.arange(n) % n) / n for along in k)
        plane, line = (
            isotropic.device.upload(np.exp(1j * phase).astype("complex64"))
            for phase in (x[:, None, None] + y[:, None] + 0.4, z)
        )
        wave = xp.real(plane * line)
        field, expected = field + wave, expected + float(table[k @ k]) * wave
    error = isotropic.filter(field, table) - expected
    assert devices.dot(error, error) < 1e-6**2 * devices.dot(expected, expected)


def skip_if_slow(device, n):
    if device == "emulated" and n > LARGEST_EMULATED:
        pytest.skip("too large to emulate")


@pytest.mark.slow
@both_precisions
@pytest.mark.parametrize("size", [2, 3])
def test_slabs(device, size, dtype):
    model = mc.ForwardModel(mc.Grid(14, 70.0), COSMOLOGY, mc.COLA(3), rsd=True, dtype=dtype)
    inputs = noise(14, 1), noise(14, 2)

    def own(slabs):
        part = model.replace(device=device, slabs=slabs, redshift_error=0.002)
        return results(part, *(x[part.planes] for x in inputs))

    expected = results(model.replace(redshift_error=0.002), *inputs)
    for *parts, whole in zip(*on_ranks(size, own), expected, strict=True):
        assert relative_error(np.concatenate(parts, axis=-3), whole) < TOLERANCES[dtype]


@pytest.mark.slow
@both_precisions
@pytest.mark.parametrize("size", [1, 1001, 3_000_001])
def test_random_numbers_and_dot_products(device, size, dtype):
    like = np.zeros(size, dtype)
    first, second = (
        white_noise_like(stream(seed, "test"), devices.get_device(device).upload(like))
        for seed in (1, 2)
    )
    on_host = devices.on_host(first), devices.on_host(second)
    np.testing.assert_allclose(on_host[0], white_noise_like(stream(1, "test"), like), atol=1e-5)
    expected = np.dot(*(x.astype(float) for x in on_host))
    assert devices.dot(first, second) == pytest.approx(expected, rel=1e-10)


@both_precisions
@pytest.mark.parametrize("memory", [None, 0])
def test_a_zoom(device, memory, dtype):
    options = {"particle_factor": 2, "rsd": True, "dtype": dtype, "memory": memory}
    gravity = mc.COLA(3, 4, zoom=0.7)
    assert_same_as_cpu(mc.ForwardModel(mc.Grid(12, 70.0), COSMOLOGY, gravity, **options), device)


@both_precisions
def test_every_painted_field(device, dtype):
    model = mc.ForwardModel(mc.Grid(8, 80.0), COSMOLOGY, mc.LPT(1), dtype=dtype)
    found = (fields_and_gradients(x, noise(8)) for x in (model.replace(device=device), model))
    for ours, expected in zip(*found, strict=True):
        assert relative_error(ours, expected) < TOLERANCES[dtype]


@both_precisions
@pytest.mark.parametrize("n", [7, 8])
def test_linear_theory(device, n, dtype):
    assert_same_as_cpu(
        mc.ForwardModel(mc.Grid(n, 80.0), COSMOLOGY, mc.Linear(), dtype=dtype), device
    )


@both_precisions
@pytest.mark.parametrize("n", [9, 16, 32])
def test_the_preconditioner(device, n, dtype):
    def on(name):
        isotropic, upload = (
            Isotropic(n, dtype, devices.get_device(name)),
            devices.get_device(name).upload,
        )
        recorder = pyramid.Pyramid(isotropic, pyramid.PyramidFit(), recording=True)
        for seed in range(30):
            recorder.adjoint(upload((noise(n, seed) * np.exp(noise(n))).astype(dtype)))
        learnt = pyramid.Pyramid(
            isotropic, pyramid.fit(recorder.recorded(pyramid.GradientRecord()), 0.5)[0]
        )
        return isotropic.device.to_host(learnt.apply(upload(noise(n, 99).astype(dtype))))

    assert relative_error(on(device), on("cpu")) < TOLERANCES[dtype]


@both_precisions
def test_deconvolved_power_and_bands(device, dtype):
    def on(name):
        isotropic = Isotropic(12, dtype, devices.get_device(name), deconvolve=2)
        field = isotropic.device.upload(noise(12).astype(dtype))
        band = isotropic.device.to_host(isotropic.split(field, [Band.whole(7)])[0])
        return np.append(isotropic.power(field), band)

    assert relative_error(on(device), on("cpu")) < TOLERANCES[dtype]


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
    assert relative_error(found, expected) < 1e-3  # orbits in haloes magnify rounding errors


@both_precisions
def test_results_repeat_to_the_bit_even_after_an_overflow(device, dtype):
    options = {"rsd": True, "device": device, "dtype": dtype}
    model = mc.ForwardModel(mc.Grid(16, 60.0), COSMOLOGY, mc.BullFrog(4), **options)
    w, to_host = noise(16), model.device.to_host
    expected = results(model, w, w)
    assert not np.isfinite(to_host(model.vjp(np.finfo(dtype).max ** 0.8 * w)[1](w))).all()
    assert not to_host(model.vjp(w)[1](0 * w)).any()
    np.testing.assert_equal(results(model, w, w), expected)
    particles = to_host(model.particles(w)["velocity"])
    assert relative_error(particles, model.replace(device="cpu").particles(w)["velocity"]) < 1e-4


@pytest.mark.slow
@both_precisions
@pytest.mark.parametrize("bias", BIAS_LAWS)
def test_the_whole_posterior(device, mock_survey, bias, dtype, tmp_path, monkeypatch):
    evaluations = []
    for name in (device, "cpu"):
        monkeypatch.setenv("MANTICORE_CACHE", str(tmp_path / name))  # each calibrates for itself
        posterior = posterior_on(name, mock_survey, dtype, bias=BIAS_LAWS[bias])
        result = posterior(noise(16), posterior.initial_theta())
        evaluations.append((result.log_density, posterior.model.device.to_host(result.gradient)))
    (value, gradient), (expected_value, expected_gradient) = evaluations
    assert value == pytest.approx(expected_value, rel=min(TOLERANCES[dtype], 1e-5))
    assert relative_error(gradient, expected_gradient) < TOLERANCES[dtype]


@pytest.mark.slow
@both_precisions
@pytest.mark.parametrize(
    "likelihood",
    [mc.Poisson(), mc.Gaussian(), mc.GeneralisedPoisson()],
    ids=lambda x: type(x).__name__,
)
@pytest.mark.parametrize("bias", BIAS_LAWS)
def test_a_term_for_every_voxel(device, mock_survey, bias, likelihood, dtype):
    def on(name):
        model = mock_survey[0].replace(device=name, dtype=dtype, gravity=mc.LPT(1))
        options = {"foregrounds": [DUST], "primordial": mc.Primordial(f_nl=True)}
        posterior = mc.Posterior(
            model, mock_survey[2], bias=BIAS_LAWS[bias], likelihood=likelihood, **options
        )
        found = posterior(0.3 * noise(16), posterior.initial_theta() + 0.05, [30.0])
        return devices.on_host(found.gradient), found.theta_gradient, np.array(found.log_density)

    for found, expected in zip(on(device), on("cpu"), strict=True):
        assert relative_error(found, expected) < TOLERANCES[dtype]


@pytest.mark.slow
def test_interpolation_where_some_slabs_hold_no_point(device):
    model = mc.ForwardModel(mc.Grid(9, 90.0), COSMOLOGY, mc.Linear(), dtype="float64")
    positions, field = np.array([[-38.0, 4, 7], [-31, -20, 40]]), noise(9)

    def read(slabs, name=device):
        part = model.replace(device=name, slabs=slabs)
        reader, own = mc.Interpolation(part, positions), part.device.upload(field[part.planes])
        return reader.of(own), devices.on_host(reader.adjoint(np.array([[1.0, -2]]), own))

    values, adjoints = zip(*on_ranks(3, read), strict=True)
    expected = read(model.slabs, "cpu")
    np.testing.assert_allclose(values, [expected[0]] * 3, rtol=1e-14)
    np.testing.assert_allclose(np.concatenate(adjoints), expected[1], rtol=1e-14)


@both_precisions
def test_a_term_of_velocities(device, mock_survey, dtype):
    def on(name):
        model = mock_survey[0].replace(device=name, dtype=dtype)
        posterior = mc.Posterior(model, data=[velocity_term(model)])
        found = posterior.at(noise(16), posterior.initial_values())
        return devices.on_host(found.gradient), found.by_values["flow"], np.array(found.log_density)

    for found, expected in zip(on(device), on("cpu"), strict=True):
        assert relative_error(found, expected) < TOLERANCES[dtype]


@both_precisions
def test_a_chain_with_every_extension_agrees(device, mock_survey, dtype, tmp_path):
    model, survey = mock_survey[0].replace(dtype=dtype), mock_survey[2]
    tolerance = CHAIN_TOLERANCES[dtype]
    options = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson(), "foregrounds": [DUST]}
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
    assert relative_error(found.draws("f_nl"), expected.draws("f_nl")) < tolerance
    counts = (run.mean("expected_counts") for run in (found, expected))
    assert relative_error(*counts) < tolerance


def test_a_mock_is_the_same(device, mock_survey):
    model, expected, _ = mock_survey
    laws = {"bias": mc.SigmoidDoublePowerLaw(), "likelihood": mc.GeneralisedPoisson()}
    mock = mc.make_mock(model.replace(device=device), small_selection(), seed=1, **laws)
    np.testing.assert_allclose(mock.catalogue.z, expected.catalogue.z)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "dtype"), [*((kind, "float32") for kind in SAMPLERS), ("mclmc", "float64")]
)
def test_a_short_chain_agrees_and_resumes_on_the_other_device(
    device, kind, mock_survey, dtype, tmp_path
):
    sampler = SAMPLERS[kind]

    def run(name, directory, samples):
        plan = mc.Plan(warmup=6, samples=samples, parameter_trajectories=1)
        posterior = posterior_on(name, mock_survey, dtype)
        return mc.sample(posterior, tmp_path / directory, plan, sampler=sampler, progress=False)

    expected = run("cpu", "expected", 4)
    assert expected.iterations()["acceptance"][:, 6:].max() > 0.5
    for first, second in ((device, "cpu"), ("cpu", device)):
        run(first, first, 2)
        resumed = run(second, first, 4)
        for field in ("noise", "velocity", "expected_counts"):
            assert (
                relative_error(resumed.mean(field), expected.mean(field)) < CHAIN_TOLERANCES[dtype]
            )


@pytest.mark.slow
@both_precisions
def test_a_chain_agrees_after_its_grid_and_gravity_change(device, mock_survey, dtype, tmp_path):
    def run(name):
        final = posterior_on(name, mock_survey, dtype)
        grid, stages = final.model.grid, []
        for n, gravity in (8, mc.LPT(2)), (8, final.model.gravity), (16, mc.LPT(2)):
            model = final.model.replace(grid=mc.Grid(n, grid.box), gravity=gravity)
            survey = mc.Survey(mock_survey[1].catalogue, small_selection(), model.grid, COSMOLOGY)
            stages.append(mc.Stage(mc.Posterior(model, survey), 0.25))
        plan = mc.Plan(chains=1, warmup=8, samples=2, parameter_trajectories=1)
        options = {"sampler": SAMPLERS["mclmc"], "stages": stages, "progress": False}
        return mc.sample(final, tmp_path / name, plan, **options).iterations()

    # The seventh iteration is the last stage's first. Soon after it, two float32 chains on one
    # device also part, by up to a fifth, if their starts differ in the last bit.
    found, expected, length = run(device), run("cpu"), 7 if dtype == "float32" else None
    for name in ("largest_modes", "alpha", "log_nbar"):
        error = relative_error(found[name][:, :length], expected[name][:, :length])
        assert error < (5e-3 if dtype == "float32" else CHAIN_TOLERANCES[dtype])
    voxels = (trace["voxel_density"][:, 4:length] for trace in (found, expected))
    assert relative_error(*voxels) < CHAIN_TOLERANCES[dtype]


@pytest.mark.slow
@both_precisions
@pytest.mark.parametrize("n", [11, 32, 36])
def test_ares_agrees_and_resumes_on_the_other_device(device, n, dtype, tmp_path):
    def ares(name):
        return mc.Ares(survey, device=name, dtype=dtype)

    def run(name, directory, samples):
        plan, sampler = mc.Plan(chains=1, warmup=2, samples=samples), mc.Messenger(3)
        return mc.sample(ares(name), tmp_path / directory, plan, sampler=sampler, progress=False)

    survey = masked_survey(n)
    expected = run("cpu", "expected", 4)
    run(device, "moved", 3)
    resumed = run("cpu", "moved", 4)
    assert relative_error(resumed.draws("power"), expected.draws("power")) < CHAIN_TOLERANCES[dtype]
    for field in ("density", "velocity", "expected_counts"):
        assert relative_error(resumed.mean(field), expected.mean(field)) < CHAIN_TOLERANCES[dtype]
    mean = devices.on_host(ares(device).wiener_mean())
    assert relative_error(mean, ares("cpu").wiener_mean()) < max(TOLERANCES[dtype], 1e-4)


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get("MANTICORE_EVERY_KERNEL"), reason="needs all the tests above in this process"
)
def test_every_kernel_has_been_launched(device):
    counts = devices.get_device(device).core.launch_counts()
    missed = [name for name, launches in counts.items() if not launches]
    if device == "emulated":
        lengths = ((name, re.search(r"LineFftILi(\d+)", name)) for name in missed)
        missed = [name for name, n in lengths if not n or int(n[1]) <= LARGEST_EMULATED]
    assert len(counts) > 100
    assert not missed, "\n".join(missed)
