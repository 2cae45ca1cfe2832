"""ARES and the 2016 run, as commands, on a mock with two biases."""

import h5py
import numpy as np
import pytest

import manticore as mc
from manticore.ares.power_law_bias import ares_exponents, exponents_for
from manticore.config import Job, load_config
from manticore.config.exponents import holds_linear_biases
from manticore.config.mocks import write_mock
from pictures import curve, panel

CONFIG = """
[grid]
n = 16
box = "200 Mpc/h"
[gravity]
kind = "lpt"
[forward]
rsd = false
[survey]
catalogue = "galaxies.csv"
schechter = { m_star = -23.28, alpha = -0.94 }
max_distance = "95 Mpc/h"
absolute_magnitude_edges = [-25, -23, -21]
flux_bins = [{ bright = 0, faint = 13.5 }]
[galaxies]
bias = "power-law"
likelihood = "poisson"
exponents = [1.5, 1.0]
[ares]
reference = 2
[sampler]
kind = "ares"
warmup = 10
samples = 10
max_steps = 10
"""
BORG = ["sampler.kind=mclmc", "sampler.max_steps=4", "sampler.parameter_trajectories=1"]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ares")
    (folder / "ares.toml").write_text(CONFIG)
    return write_mock(Job(load_config(folder / "ares.toml")), folder / "mock")


@pytest.fixture(scope="module")
def ares(config):
    return Job(load_config(config)).run(config.parent.parent / "run", progress=False)


@pytest.mark.slow
def test_the_mocks_biases_field_and_spectrum_are_found(ares):
    found = mc.luminosity_bias(ares)
    assert found.bias[1] == pytest.approx([1.5, 1], abs=0.15)
    assert found.absolute.tolist() == [[-25, -23], [-23, -21]]
    luminosities = 10 ** (0.4 * (np.array([24, 22]) - 23.28))
    assert found.law(-24.0) == pytest.approx(np.divide(*(0.73 + 0.24 * luminosities)))

    truth, observed = ares.read("truth/density"), ares.read("survey/uniform_counts") > 10
    assert np.corrcoef(truth[observed], ares.mean("density")[observed])[0, 1] > 0.85
    trace, expected = mc.spectrum_trace(ares), mc.power_spectrum(truth, ares.grid)
    ratios = trace.percentiles()[1] / np.interp(trace.k, expected.k, expected.power)
    assert np.median(ratios[2:8]) == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_status_report_query_and_check(ares, config, manticore, pictures, tmp_path):
    assert "400 sweeps" in manticore("status", ares.directory)
    assert "for each sweep" in manticore("check", config)
    (tmp_path / "mine.csv").write_text("ra,dec,v\n10,20,3000\n")
    table = tmp_path / "mine.csv", "--column", "cz=v"
    manticore("report", ares.directory, "--overlay", *table, "--thickness", "20 Mpc/h")
    page = (ares.directory / "report.html").read_text()
    for text in ("The power spectrum", "against luminosity", "magenta", "through 20 Mpc/h"):
        assert text in page
    assert "Consistency with" not in page
    with_legend = [figure for figure in pictures.figures if figure.axes[0].get_legend()]
    _, power = curve(panel(with_legend, "P(k) [(Mpc/h)³]"), "median")
    np.testing.assert_allclose(power, np.median(ares.draws("power"), axis=(0, 1)))
    magnitudes, biases = curve(panel(pictures.figures, "bias"), "0 ≤ m < 13.5")
    assert magnitudes.tolist() == [-24, -22]
    np.testing.assert_allclose(biases, np.median(ares.draws("bias"), axis=(0, 1)))

    manticore("query", ares.directory, *table, "--out", tmp_path / "out.csv")
    header = (tmp_path / "out.csv").read_text().splitlines()[0].split(",")
    assert "tidal_sheet_probability" in header
    assert "void_probability" not in header


@pytest.mark.slow
def test_it_has_no_initial_conditions(ares, manticore, tmp_path):
    for command in (["resimulate"], ["export", "--format", "swift"]):
        assert "only today's density" in manticore(*command, ares.directory, fails=True)
    manticore("export", ares.directory, "--format", "hdf5", "--samples", 1, "--out", tmp_path)


@pytest.mark.slow
def test_the_wiener_command_is_near_the_posterior_mean(ares, config, manticore, tmp_path):
    manticore("wiener", config, "--out", tmp_path / "mean.h5")
    observed = ares.read("survey/uniform_counts") > 10
    with h5py.File(tmp_path / "mean.h5") as file:
        for name, least in {"density": 0.98, "velocity": 0.85}.items():
            pair = (x[..., observed].ravel() for x in (file[name][...], ares.mean(name)))
            assert np.corrcoef(*pair)[0, 1] > least
    (tmp_path / "mine.h5").write_text("mine")
    assert "exists" in manticore("wiener", config, "--out", tmp_path / "mine.h5", fails=True)


@pytest.mark.slow
def test_exponents_come_from_an_ares_run(ares, config, tmp_path):
    job = Job(load_config(config, [*BORG, f"galaxies.exponents={ares.directory}"]))
    run, biases = job.run(tmp_path, progress=False), np.median(ares.draws("bias"), axis=(0, 1))
    assert [parameter.name for parameter in run.parameters] == ["log_nbar"]
    exponents = ares_exponents(ares)
    np.testing.assert_array_equal(mc.luminosity_bias(run).bias, [exponents] * 3)
    assert exponents == pytest.approx([1.5, 1], abs=0.15)
    assert exponents[0] < biases[0]
    assert not holds_linear_biases(run, str(ares.directory))
    curves, densities = next(run.samples("bias_curves")), run.read("bias_curve_densities")
    slopes = np.diff(np.log(curves[:, -2:]))[:, 0] / np.diff(np.log(densities[-2:]))
    np.testing.assert_allclose(slopes, exponents, rtol=1e-3)
    page = mc.write_report(run).read_text()
    assert "lying in a void" in page
    assert "took redshifts for distances" in page

    for changes, message in {
        f"galaxies.exponents={tmp_path}": "not an ARES run",
        "galaxies.exponents=[1, 2, 3]": "3 values, for 2",
        "galaxies.exponents=[1, 9]": "alpha must lie between",
        "survey.absolute_magnitude_edges=[-25, -22, -21]": "no bias for -25 ≤ M < -22",
    }.items():
        with pytest.raises(mc.InputError, match=message):
            Job(
                load_config(config, [*BORG, f"galaxies.exponents={ares.directory}", changes])
            ).check()


@pytest.mark.slow
def test_a_run_that_holds_the_biases_themselves_resumes_with_them(ares, config, tmp_path):
    biases = np.median(ares.draws("bias"), axis=(0, 1)).tolist()
    short = [*BORG, "sampler.chains=1", "sampler.warmup=2", "sampler.thin=1"]
    for samples, source in enumerate([biases, ares.directory], start=1):
        changes = [*short, f"sampler.samples={samples}", f"galaxies.exponents={source}"]
        run = Job(load_config(config, changes)).run(tmp_path, progress=False)
    assert (len(run.saved()), run.settings["held"]["alpha"]) == (2, biases)


@pytest.mark.slow
def test_a_power_law_is_recovered_from_its_linear_bias():
    """In a whole box, with the reference's Wiener mean for δ, and another field's phases."""
    grid, cosmology, rng = (
        mc.Grid(32, 300.0),
        mc.Cosmology.named("des-y3"),
        np.random.default_rng(0),
    )
    model, each = mc.ForwardModel(grid, cosmology, mc.LPT(2), particle_factor=2), 4.0
    density = 1 + model(rng.standard_normal(grid.shape))
    first, reference, bright = (
        rng.poisson(each * density**alpha / np.mean(density**alpha)) / each - 1
        for alpha in (1, 1, 1.7)
    )
    power = model.amplitude**2
    seen = model.isotropic.filter(first.astype(np.float32), power / (power + 1 / each))
    bias = np.vdot(bright, seen) / np.vdot(reference, seen)
    assert bias > 1.95
    found = exponents_for([bias, 1], cosmology, grid, each / grid.spacing**3)
    assert found == pytest.approx([1.7, 1], abs=0.06)


@pytest.mark.slow
def test_the_presets_depart_from_the_paper_by_one_key_each():
    table = [1.70, 1.20, 1.15, 1.74, 1.21, 1.00]
    assert load_config("ares-2mpp").ares.free_noise
    assert load_config("ares-2mpp", ["ares.free_noise=false"]).ares.free_noise is False
    ours, papers = (
        Job(load_config("borg-2mpp-2016", x)) for x in ([], [f"galaxies.exponents={table}"])
    )
    assert papers.config.galaxies.exponents == table
    # A smaller box than `bench/validation/ares.py exponents` takes, with the same voxels.
    matching = exponents_for(table, ours.cosmology, mc.Grid(40, 40 * ours.grid.spacing), 0.005)
    assert ours.config.galaxies.exponents == pytest.approx(matching, abs=0.06)


@pytest.mark.slow
def test_an_unfinished_run_gives_no_exponents(config, tmp_path):
    Job(load_config(config)).run(tmp_path, max_time=0, progress=False)
    with pytest.raises(mc.InputError, match="has not finished"):
        Job(load_config(config, [*BORG, f"galaxies.exponents={tmp_path}"])).check()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("priors.power=true", "must be false"),
        ("sampler.stages=[{fraction=0.1, coarsening=2}]", "only"),
    ],
)
def test_settings_that_ares_cannot_honour_are_refused(config, change, message):
    with pytest.raises(mc.InputError, match=message):
        Job(load_config(config, [change]))
