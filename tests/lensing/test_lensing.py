import json

import healpy
import numpy as np
import pytest
from astropy.table import Table
from scipy.integrate import simpson

import manticore as mc
from manticore.analysis.statistics.spectra import deconvolved
from manticore.lensing import statistics
from manticore.lensing.convergence import lensing_kernel
from manticore.lensing.masked_spectra import MaskedSpectra
from manticore.lensing.templates import voxel_window
from manticore.survey.sky_map import pixel_directions
from support import COSMOLOGY, noise, relative_error, wavevectors

FEW = {"rotations": 60, "lmin": 8, "lmax": 47, "bin_width": 10}
LATITUDE = abs(healpy.pix2vec(64, np.arange(12 * 64**2))[2])
MASK = mc.SkyMap(LATITUDE > 0.2, "galactic")


def test_the_kernel_is_ccls():
    ccl, c = pytest.importorskip("pyccl"), COSMOLOGY
    theirs = ccl.Cosmology(Omega_c=c.omega_cdm, Omega_b=c.omega_b, h=c.h, n_s=c.n_s, sigma8=0.8)
    distance, kernel = (x[1:40] for x in ccl.get_kappa_kernel(theirs, z_source=1089.8))
    np.testing.assert_allclose(lensing_kernel(distance * c.h, c) * c.h, kernel, rtol=2e-3)


@pytest.mark.parametrize("frame", ["icrs", "galactic"])
@pytest.mark.parametrize("epoch", [None, 0.5])
def test_a_plane_wave_against_quadrature(frame, epoch):
    grid = mc.Grid(48, 6000.0)
    k = grid.fundamental * np.array([1, -2, 1])
    wave = np.sin(np.tensordot(k, np.meshgrid(*[grid.axis] * 3, indexing="ij"), 1) + 0.3)
    painted = wave * np.prod(np.sinc(k * grid.spacing / (2 * np.pi)) ** 2)
    options = {"near": 300, "far": 2800, "nside": 1, "frame": frame, "epoch": epoch}
    convergence = mc.Convergence(grid=grid, cosmology=COSMOLOGY, assignment="cic", **options)

    r = np.linspace(300, 2800, 2001)
    growth = COSMOLOGY.growth.factors(1 / (1 + COSMOLOGY.redshift(r)))[0]
    weight = lensing_kernel(r, COSMOLOGY) * (
        growth / COSMOLOGY.growth.factors(epoch)[0] if epoch else 1
    )
    directions = pixel_directions(1, frame)
    expected = simpson(weight * np.sin(np.outer(directions @ k, r) + 0.3), x=r)
    oblique = (abs(directions) > 0.01).all(axis=1)  # along a plane of nodes, nothing is smoothed
    interpolation = np.prod(np.sinc(k * grid.spacing / (2 * np.pi)) ** 2)
    maps = list(convergence.maps(scale * painted for scale in range(1, 12)))
    assert relative_error(maps[0][oblique], interpolation * expected[oblique]) < 2e-3
    np.testing.assert_allclose(maps, np.outer(range(1, 12), maps[0]), rtol=2e-5)


@pytest.mark.parametrize("box", [8000.0, 700.0])
@pytest.mark.parametrize(
    ("assignment", "lattice", "factor"),
    [("cic", "centre", 1), ("cic", "node", 1), ("tsc", "centre", 1), ("tsc", "node", 2)],
)
def test_the_window_is_that_of_painted_particles(box, assignment, lattice, factor):
    grid, options = mc.Grid(32, box), {"lattice": lattice, "particle_factor": factor}
    model = mc.ForwardModel(
        grid, COSMOLOGY, mc.LPT(1), assignment=assignment, scale_factor=0.3, **options
    )
    painted = deconvolved(model(noise(32)), grid, assignment)
    linear = model.replace(gravity=mc.Linear())(noise(32))
    waves = wavevectors(grid) * grid.spacing
    modes = (
        np.fft.fftn(painted) / np.fft.fftn(linear + 1) * np.prod(np.sinc(waves / 2 / np.pi), 0) ** 2
    )
    k, shell = np.array([1.0, 2.0, 2.6]), np.linalg.norm(waves, axis=0)
    weights = [abs(np.fft.fftn(noise(32))) ** 2 * (abs(shell - each) < 0.15) for each in k]
    expected = [np.average(modes.real, weights=w) for w in weights]
    convergence = mc.Convergence(
        grid=grid, cosmology=COSMOLOGY, near=0, far=300, nside=1, assignment=assignment, epoch=0.3
    )
    assert voxel_window(convergence, k, lattice, factor) == pytest.approx(expected, rel=0.04)


@pytest.mark.slow
def test_the_truth_and_the_posterior_both_have_unit_amplitude(deep_run, true_kappa):
    cmb = mc.CmbLensing.of_map(true_kappa, "galactic", MASK)
    truth = deep_run.model().fields(noise(32))["density"]
    for densities, share in (([truth], 1), (list(deep_run.samples("density")), 0.5)):
        found = mc.cross_correlate(deep_run, cmb, densities=densities, **FEW)
        assert found.shared == pytest.approx([share] * 4, abs=0.08)
        assert found.amplitude.significance > 10
        assert found.p_value == 1 / 61
        # The planted samples are tied to the truth more closely than a posterior's are.
        assert abs(found.amplitude.value - share**-0.5) < 2.5 * found.amplitude.error


def test_rotations_scatter_as_unrelated_skies_do():
    rng, nside = np.random.default_rng(0), 32
    kept = healpy.pix2vec(nside, np.arange(12 * nside**2))[2] > 0.2
    bands = MaskedSpectra(rng.standard_normal(len(kept)), kept, [10, 25, 40, 55])
    ours = bands.masked(rng.standard_normal(len(kept)))
    rotated = [bands.cross(ours, bands.rotated_cmb(rng)) for _ in range(300)]
    unrelated = [
        bands.cross(ours, bands.masked(rng.standard_normal(len(kept)))) for _ in range(300)
    ]
    assert np.std(rotated, axis=0) == pytest.approx(np.std(unrelated, axis=0), rel=0.17)


def test_the_amplitudes_error_is_honest_with_few_draws():
    rng, template, deviation = np.random.default_rng(0), np.arange(1.0, 9), np.linspace(3, 1, 8)
    fits = [
        statistics.fit_amplitude(rows[0] + 2 * template, template, rows[1:])[0]
        for rows in deviation * rng.standard_normal((3000, 31, 8))
    ]
    misses, errors = np.transpose([(fit.value - 2, fit.error) for fit in fits])
    assert np.mean(misses**2) == pytest.approx(np.mean(errors**2), rel=0.08)


def test_signal_to_noise_is_equation_14():
    rng = np.random.default_rng(0)
    samples, nulls = rng.standard_normal((2, 10**5, 2)) * np.array([3, 4])[:, None, None]
    found = statistics.cumulative_signal_to_noise(samples + np.array([15, 20]), nulls)
    assert found == pytest.approx([3, 5], rel=0.01)


@pytest.mark.slow
def test_every_form_of_the_cmb_gives_the_same_answer(deep_run, true_kappa, tmp_path):
    def amplitude(name, **options):
        cmb = mc.CmbLensing.read(tmp_path / name, **options)
        return mc.cross_correlate(deep_run, cmb, densities=densities, **FEW | {"rotations": 20})

    densities, alm = (
        [next(deep_run.samples("density"))],
        healpy.resize_alm(healpy.map2alm(true_kappa), 191, 191, 300, 300),
    )
    rotator = healpy.Rotator(coord="GC")
    healpy.write_map(
        tmp_path / "both.fits", [true_kappa + 1, MASK.values], column_names=["kappa", "MASK"]
    )
    healpy.write_map(tmp_path / "mask.fits.gz", healpy.ud_grade(MASK.values, 256), coord="G")
    nested = healpy.reorder(np.where(MASK.values, true_kappa, healpy.UNSEEN), r2n=True)
    healpy.write_map(tmp_path / "nested.fits", nested, nest=True, coord="G")
    healpy.write_alm(tmp_path / "icrs.fits", rotator.rotate_alm(alm))
    alm[:2] = np.nan
    healpy.write_alm(tmp_path / "alm.fits", alm)

    mask = tmp_path / "mask.fits.gz"
    expected = amplitude("both.fits", frame="galactic")
    for found in (
        amplitude("alm.fits", frame="galactic", mask=mask),
        amplitude("icrs.fits", frame="icrs", mask=mask),
        amplitude("nested.fits"),
    ):
        assert found.sky_fraction == pytest.approx(expected.sky_fraction, abs=0.01)
        assert relative_error(np.array(found.spectrum), expected.spectrum) < 0.02
    assert abs(amplitude("alm.fits", frame="icrs").amplitude.significance) < 4
    with pytest.raises(mc.InputError, match="does not state its frame"):
        amplitude("alm.fits")
    with pytest.raises(mc.InputError, match="galactic, not icrs"):
        amplitude("nested.fits", frame="icrs")


@pytest.mark.slow
def test_the_command_and_the_report(deep_run, true_kappa, manticore, tmp_path):
    healpy.write_map(path := tmp_path / "kappa.fits", true_kappa, coord="G")
    printed = manticore("lensing", deep_run.directory, path, "--rotations", 30, "--bin-width", 12)
    folder = deep_run.directory / "lensing"
    found = json.loads((folder / "spectra.json").read_text())
    assert f"A = {found['amplitude']['value']:.2f}" in printed
    (mean, _, footprint), header = healpy.read_map(folder / "convergence.fits", None, h=True)
    assert dict(header)["COORDSYS"] == "G"
    assert footprint.all()
    assert np.corrcoef(mean, true_kappa)[0, 1] > 0.6

    manticore("report", deep_run.directory, "--compare", deep_run.directory, "--boxes", 2)
    page = (deep_run.directory / "report.html").read_text()
    for text in (
        printed.partition(". By")[0],
        "each other run",
        "octants",
        "isotropy",
        "bin of distance",
    ):
        assert text in page


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--lmax", 500], "at most 128"),
        (["--lmin", 2], "at least 8"),
        (["--bin-width", 300], "No bin"),
        (["--rotations", 3], "rotations"),
        (["--frame", "ecliptic"], "frame"),
    ],
)
def test_bad_options_are_refused(deep_run, true_kappa, manticore, tmp_path, arguments, message):
    healpy.write_map(path := tmp_path / "kappa.fits", true_kappa, coord="G")
    out = tmp_path / "out"
    assert message in manticore(
        "lensing", deep_run.directory, path, "--out", out, *arguments, fails=True
    )
    assert not out.exists()


def test_files_that_are_no_convergence_are_refused(tmp_path):
    (tmp_path / "text.fits").write_text("κ")
    Table({"ra": [1.0]}).write(tmp_path / "table.fits")
    for name in ("text.fits", "table.fits", "missing.fits"):
        with pytest.raises(mc.InputError, match=name):
            mc.CmbLensing.read(tmp_path / name, frame="icrs")
