"""What the report of one small mock says and draws, against the run's own samples and trace."""

import base64
import io
import re
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from matplotlib.image import imread
from scipy import stats
from scipy.ndimage import map_coordinates

import manticore as mc
from manticore.cli.app import app
from pictures import curve, panel, table_rows
from support import small_config

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def report(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    out = folder / "<b>run & co"
    pictures.forget()
    for command in ("run", small_config(folder), "--out", out), ("report", out):
        app(list(map(str, command)), standalone_mode=False)
    run, page = mc.open_run(out), (out / "report.html").read_text()
    fields = {name: np.array(list(run.samples(name)), float) for name in FIELDS}
    return SimpleNamespace(run=run, page=page, figures=list(pictures.figures), **fields)


FIELDS = "noise", "initial_density", "density", "velocity", "theta"


def test_it_has_every_section_and_escapes_the_runs_name(report):
    assert re.findall("<h2>(.*)</h2>", report.page) == [
        "Truth and posterior",
        "Maps",
        "Cosmography",
        "The local volume",
        "Convergence",
        "Consistency with ΛCDM",
        "Galaxies",
        "Inputs",
    ]
    assert "&lt;b&gt;run &amp; co" in report.page
    assert "<b>run" not in report.page


def test_every_figure_is_inside_the_page_and_is_not_blank(report):
    images = re.findall('src="data:image/png;base64,(.*?)"', report.page)
    assert len(set(images)) == report.page.count("src=") == len(report.figures) == 23
    for text in images:
        pixels = imread(io.BytesIO(base64.b64decode(text)))
        assert (pixels[..., :3] < 0.95).any(axis=-1).mean() > 0.02


def test_the_summary_counts_the_galaxies_and_the_work(report):
    text, run = " ".join(report.page.split()), report.run
    galaxies, gradients = run.read("survey/counts").sum(), run.iterations()["gradients"].sum()
    assert f"{galaxies:,.0f} galaxies on a 12³ grid of side 120.0 Mpc/h" in text
    assert f"16 samples from 2 chains, {gradients:,.0f} gradients" in text
    assert '<p class="box bad"><strong>Not converged' in text


def test_the_recovery_is_that_of_the_samples(report):
    observed = report.run.read("survey/uniform_counts") > 0
    truth = report.run.read("truth/initial_density")[observed]
    samples = report.initial_density[:, observed]
    mean, deviation = samples.mean(axis=0), samples.std(axis=0, ddof=1)
    assert f"truth at\n  <strong>r = {np.corrcoef(truth, mean)[0, 1]:.3f}<" in report.page
    assert f" {np.mean(abs(truth - mean) < 2 * deviation):.1%} of them" in report.page


def test_the_tables_hold_the_runs_numbers(report):
    rows = {row[0]: row[1:] for row in table_rows(report.page)}
    for column, entry in enumerate(report.run.subcatalogues):
        assert rows[str(column + 1)] == [entry["name"], str(entry["count"])]
    for parameter, draws in zip(report.run.parameters, report.theta[..., 0].T, strict=True):
        assert rows[parameter.name] == [f"{np.median(draws):.3f}", f"{draws.std():.3f}"]
    for group in mc.run_status(report.run)["mixing"]:
        expected = [group[f"{x}_{y}"] for y in ("rhat", "ess") for x in ("median", "worst")]
        assert rows[group["name"]] == [
            *map("{:.3f}".format, expected[:2]),
            *map("{:.0f}".format, expected[2:]),
        ]
    noise = report.noise.reshape(16, -1)
    for name, moment in {"mean": np.mean, "variance": np.var, "skewness": stats.skew}.items():
        stated = float(rows[name][0].split(" ± ")[0])
        assert stated == pytest.approx(moment(noise, axis=1).mean(), abs=1e-4)


def plane_of(image):
    """The ICRS positions of an image's pixels, if it shows the supergalactic plane."""
    half, pixels = image.get_extent()[1], len(image.get_array())
    assert image.origin == "lower"
    x, y = np.meshgrid(*[(2 * (np.arange(pixels) + 0.5) / pixels - 1) * half] * 2)
    points = SkyCoord(x, y, 0 * x, frame="supergalactic", representation_type="cartesian")
    return points.icrs.cartesian.xyz.value


def test_the_maps_show_the_fields_in_the_supergalactic_plane(report):
    run = report.run
    fields = {
        "Mean density, 1 + δ": 1 + report.density.mean(axis=0),
        "Standard deviation of δ": report.density.std(axis=0, ddof=1),
        "Mean initial density": report.initial_density.mean(axis=0),
        "One sample of it": report.initial_density[0],
        "True initial density": run.read("truth/initial_density"),
    }
    for title, field in fields.items():
        (image,) = panel(report.figures, title).images
        cells = plane_of(image) / run.grid.spacing + run.grid.n / 2
        expected, shown = (
            map_coordinates(field, cells, order=1, mode="grid-wrap"),
            image.get_array(),
        )
        assert shown.mask.mean() < 0.3
        assert abs(shown - expected).max() < 1e-5, title


def test_the_traces_are_the_chains(report):
    trace = report.run.iterations()
    for title, values in {
        "log-likelihood": trace["log_likelihood"],
        "step size": trace["step_size"],
        "acceptance probability": trace["acceptance"],
        "alpha": trace["alpha"][..., 0],
    }.items():
        lines = panel(report.figures, title).lines
        np.testing.assert_array_equal([line.get_ydata() for line in lines], values)


def test_the_plotted_counts_and_power_are_the_runs(report):
    run = report.run
    axes = panel(report.figures, "galaxies in each shell")
    predicted = axes.patches[0].get_data()
    for shown, field in (
        (curve(axes, "observed")[1], run.read("survey/counts")),
        (predicted.values, run.mean("expected_counts")),
    ):
        expected = np.histogram(run.grid.radii(), predicted.edges, weights=field.astype(float))[0]
        np.testing.assert_allclose(shown, expected, rtol=1e-6, atol=1e-6)

    k, power = curve(panel(report.figures, "power of the white noise"), "posterior, 68%")
    np.testing.assert_array_equal(k, run.read("shells/k"))
    after_warmup = run.iterations()["noise_power"][:, run.plan.warmup :]
    np.testing.assert_allclose(power, np.median(after_warmup, axis=(0, 1)))
