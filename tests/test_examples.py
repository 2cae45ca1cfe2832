"""The example scripts, and the Python in the README and the docs."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from matplotlib.image import imread
from scipy import stats
from scipy.ndimage import map_coordinates

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.schema import Config, Section
from support import noise, paint, relative_error, slope_along, stencil, wavevectors

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def example(name):
    return SimpleNamespace(**runpy.run_path(ROOT / "examples" / f"{name}.py"))


def numbers_after(label, text):
    """Those on the rest of the line that begins with `label`."""
    rest = re.search(rf"^{re.escape(label)}(.*)", text, re.MULTILINE)[1]
    return [float(x) for x in re.findall(r"-?\d+\.?\d*|nan", rest)]


def is_coloured(path):
    """Whether a good part of a picture is neither white, grey nor black."""
    return (np.ptp(imread(path)[..., :3], axis=-1) > 0.05).mean() > 0.1


@pytest.mark.slow
def test_the_driver_script_repeats_the_preset(data_folder, tmp_path, capsys):
    plan = mc.Plan(seed=1, warmup=24, samples=1, thin=3)
    scripted = example("reconstruct_2mpp").reconstruct(tmp_path / "script", 12, plan)
    changes = ["grid.n=12", "sampler.warmup=24", "sampler.samples=1"]
    configured = Job(load_config("2mpp-quick", changes)).run(tmp_path / "config")
    density = scripted.mean("density")
    np.testing.assert_array_equal(density, configured.mean("density"))

    clusters, nearby = example("local_clusters"), mc.nearby_clusters()
    clusters.print_table(scripted)
    coma = nearby.position[nearby.names.index("Coma (A1656)")] / scripted.grid.spacing + 6
    offsets = np.moveaxis(np.indices(density.shape), 0, -1) - coma
    peaks = [
        density[abs(offsets).max(axis=-1) < 1.5].max(),
        density[np.linalg.norm(offsets, axis=-1) <= 1].max(),
    ]
    assert numbers_after("Coma", capsys.readouterr().out) == pytest.approx(peaks, abs=0.05)
    clusters.draw(scripted, tmp_path / "plane.png")
    assert is_coloured(tmp_path / "plane.png")

    example("digital_twin").weigh(scripted, samples=1, controls=1, resolution=16, steps=2)
    # So few particles make no halo, so only the paper's mass is there.
    found = numbers_after("Coma (A1656)", capsys.readouterr().out)
    np.testing.assert_equal(found, [np.nan, 11.4, 0])


@pytest.mark.slow
def test_the_scripts_of_the_2016_paper(data_folder, tmp_path, capsys):
    plan = mc.Plan(chains=1, warmup=10, samples=3, thin=1, parameter_trajectories=1)
    run = example("ares_then_borg").reconstruct(tmp_path, 32, plan)
    exponents = run.settings["held"]["alpha"]
    assert exponents[0] > exponents[1] > 0.7
    assert exponents[5] == 1

    script = example("local_void")
    hipass = script.read_hipass(data_folder / "hipass" / "HIPASS_catalog.fit", run)
    void = mc.Web().maps(run)["void_probability"]
    script.print_profile(run, void)
    script.print_test(run, hipass, void)
    text = capsys.readouterr().out
    assert re.search(r"22\d HIPASS galaxies", text)
    towards = SkyCoord(l=15, b=0, unit="deg", frame="galactic").icrs.cartesian.xyz.value
    cells = 40 * towards[:, None] / run.grid.spacing + 16
    fields = run.mean("density"), run.std("density"), void
    expected = [map_coordinates(field, cells, order=1)[0] for field in fields]
    assert numbers_after(" 40", text) == pytest.approx(expected, abs=0.005)
    script.draw(run, hipass, void, tmp_path / "void.png")
    assert is_coloured(tmp_path / "void.png")


def check_readme(page):
    """The gradient is that of sum(δ²)/2, by finite differences in float64."""
    model, w = page.model.replace(dtype="float64"), noise(page.grid.n)
    direction = page.gradient / page.gradient.std()
    slope = slope_along(lambda x: (model(x) ** 2).sum() / 2, w, direction)
    assert np.vdot(direction.astype(float), page.gradient) == pytest.approx(slope, rel=1e-4)


def check_ares(page):
    """The mock's galaxies follow the matter with no bias, and are plentiful."""
    truth, observed = page.mock.truth["density"], page.ares.survey.observed
    for estimate in page.mean, page.run.mean("density"):
        assert np.corrcoef(estimate[observed], truth[observed])[0, 1] > 0.8
    assert page.biases == pytest.approx([1, 1], abs=0.1)
    assert ((page.low < page.median) & (page.median < page.high)).all()


def check_cosmography(page):
    """Voids begin where the linear field is low, and the tidal classes rise with the density."""
    model = mc.ForwardModel(page.grid, page.cosmology, mc.LPT(2))
    density, linear = model(page.noise), model.initial_density(page.noise)
    assert linear[page.voids.labels > 0].mean() < -0.3 * linear.std()
    assert 1 + density[page.in_a_void].mean() < 0.65
    assert (np.diff([density[page.classes == kind].mean() for kind in range(4)]) > 0).all()


def check_evidence(page):
    """The tracers know nothing of this field, so it must do worse than its density at rest."""
    at_rest = mc.GriddedField(page.grid, page.fields["density"], 0 * page.fields["velocity"])
    control = page.test.fit(page.test.along_sightlines(at_rest))
    assert page.fit.log_evidence < control.log_evidence < np.inf


def check_mpi(page):
    assert page.variance == pytest.approx(page.density.var(dtype=float), rel=1e-6)
    assert page.squares == [0, 1, 4, 9, 16, 25, 36, 49, 64, 81]


def check_python(page):
    """The fields follow their definitions, and even this short run resembles its mock."""
    grid, k = page.grid, np.linalg.norm(wavevectors(page.grid), axis=0)
    amplitude = np.sqrt(page.cosmology.linear_power(k) / grid.spacing**3) * (k > 0)
    linear = np.fft.ifftn(np.fft.fftn(page.noise) * amplitude).real
    assert relative_error(page.linear, linear) < 1e-6
    cells = np.indices(grid.shape) + 0.5 + page.particles["displacement"] / grid.spacing
    assert relative_error(1 + page.fields["density"], paint(cells, grid.n, "tsc")) < 1e-6
    assert relative_error(page.gradient, page.pullback(2 * page.delta)) < 1e-6

    truth, observed = page.mock.truth["density"], page.survey.observed
    assert np.corrcoef(page.mean[observed], truth[observed])[0, 1] > 0.6
    velocities = np.array(list(page.run.samples("velocity")), float)
    assert relative_error(page.error, velocities.std(axis=0, ddof=1)) < 1e-6
    assert (page.folders[0] / "ics.hdf5").is_file()

    assert relative_error(page.painted[page.velocity], page.fields["velocity"]) < 1e-6
    delta = page.exact.fields(page.noise)["density"]
    at_points = sum(
        delta[nodes] * x for nodes, x in stencil(grid.in_cells(page.term.positions).T, 16)
    )
    alone = mc.Posterior(page.exact, page.survey, **page.laws)(page.noise, page.both.theta)
    expected = -0.5 * (((page.term.measured - at_points) / 0.2) ** 2).sum()
    assert page.both.log_likelihood - alone.log_likelihood == pytest.approx(expected, rel=1e-9)

    counts, mean, r = np.arange(9.0), 2.5, 3.0
    terms = page.NegativeBinomial().voxel_terms(counts, np.log(mean), 0.0, 0.0, np.log([r]))
    assert relative_error(terms[0], stats.nbinom.logpmf(counts, r, r / (r + mean))) < 1e-13


def check_resimulation(page):
    """The heaviest halo's sphere holds its mass, at 200 times the critical density."""
    box, halo = page.grid.box, page.haloes[:1]
    positions = (page.sites + page.today["displacement"]).reshape(3, -1).T
    distances = np.linalg.norm((positions - halo.position + box / 2) % box - box / 2, axis=1)
    assert (distances < halo.r200c).sum() == pytest.approx(halo.m200c[0] / page.mass, abs=1)
    volume = 4 / 3 * np.pi * halo.r200c[0] ** 3
    assert halo.m200c[0] / volume == pytest.approx(200 * 2.775e11, rel=1e-3)
    assert halo.m200c[0] > 100 * page.mass


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_the_python_on_each_page_gives_right_results(path, tmp_path, monkeypatch):
    """Each page has its `check_` function above, which sees each name's first value."""
    monkeypatch.chdir(tmp_path)
    names, first = {}, {}
    for block in re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL):
        exec(block, names)
        first = names | first
    globals()[f"check_{path.stem.lower()}"](SimpleNamespace(**first))


def test_every_config_key_is_documented():
    text = (ROOT / "docs" / "configuration.md").read_text()
    keys = {key for section in [Config, *Section.__subclasses__()] for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"\b{key}\b", text)} == set()


def test_the_docs_own_survey_is_a_valid_config(tmp_path):
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "surveys.md").read_text(), re.DOTALL)[1]
    (tmp_path / "survey.toml").write_text(text)
    assert Job(load_config(tmp_path / "survey.toml")).grid == mc.Grid(64, 400.0)
