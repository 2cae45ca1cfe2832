import shutil

import h5py
import numpy as np
import pytest

import manticore as mc
from manticore.analysis.clusters.haloes import nearest_image
from manticore.interop.formats import InitialConditions
from manticore.resimulation.box import positions_of
from manticore.resimulation.driver import default_resolution, unfinished
from manticore.resimulation.statistics import cluster_images
from manticore.runs.stopping import Stop, Stopper
from manticore.survey.sky import angles
from support import relative_error

SMALL = {"resolution": 16, "steps": 6, "progress": False}


@pytest.fixture(scope="module")
def today(peaked_run, suite):
    """The positions in the first box, simulated again."""
    index = tuple(suite.manifest["samples"][0])
    start = InitialConditions("swift", 32).start(peaked_run, index)
    particles = mc.NBody(start.grid, start.cosmology, 1 / 70, steps=30).evolve(start.particles())
    return positions_of(particles, start.grid).reshape(3, -1).T


def test_it_begins_from_the_particles_that_export_writes(peaked_run, tmp_path, monkeypatch):
    began = []
    start = mc.NBody.start
    monkeypatch.setattr(mc.NBody, "start", lambda self, x: (began.append(x), start(self, x)))
    options = SMALL | {"resolution": 20, "seed": 4, "samples": 1}
    box = mc.resimulate(peaked_run, tmp_path / "r", controls=0, **options).posterior[0]
    folder = mc.export(peaked_run, "swift", tmp_path / "e", samples=1, resolution=20, seed=4)[0]
    assert box.name == folder.name
    with h5py.File(folder / "ics.hdf5") as file:
        velocities = file["PartType1/Velocities"][...]
    np.testing.assert_array_equal(began[0]["velocity"].reshape(3, -1).T, velocities)


def test_the_peak_becomes_a_cluster_in_the_samples_alone(peaked_run, suite):
    assert (len(suite.posterior), len(suite.controls), suite.truth) == (3, 2, None)
    for box in suite.posterior:
        assert np.linalg.norm(box.haloes.position[0] - peaked_run.peak) < 2.5
        assert 2e14 < box.haloes.m200c[0] < 9e14
        densest = box.grid.positions(box.field("density").argmax())
        assert np.linalg.norm(densest - box.haloes.position[0]) < box.grid.spacing
    first, second = (box.field("density").ravel() for box in suite.controls)
    assert abs(np.corrcoef([first, second, suite.mean("density").ravel()]) - np.eye(3)).max() < 0.25


def test_large_scales_follow_the_runs_own_fields(known_run, tmp_path):
    suite = mc.resimulate(known_run, tmp_path, samples=1, controls=0, **SMALL | {"resolution": 40})
    theirs = next(known_run.samples("velocity", known_run.saved(1)))
    ours = np.fft.rfftn(next(suite.samples("velocity")), axes=(1, 2, 3))[:, :2, :2, :2]
    expected = np.fft.rfftn(theirs, axes=(1, 2, 3))[:, :2, :2, :2]
    assert np.linalg.norm(ours - expected) < 0.15 * np.linalg.norm(expected)


def test_stored_particles_regions_and_images(suite, today):
    box, halo = suite.posterior[0], suite.posterior[0].haloes[:1]
    for centre, radius in ((halo.position[0], 3.0), ([31.0, -32.0, 30.0], 9.0)):
        distances = np.linalg.norm(nearest_image(today - centre, 64), axis=1)
        sites, offsets = box.particles_near(centre, radius)
        flat = np.ravel_multi_index(sites.T, (32,) * 3)
        assert set(np.flatnonzero(distances < radius - 0.002)) <= set(flat)
        np.testing.assert_allclose(offsets, nearest_image(today[flat] - centre, 64), atol=0.001)
        assert distances[flat].max() < radius + 0.002

    region = box.lagrangian_region(0, radii=1)
    mass = 0.306 * 2.7754e11 * 2**3
    assert len(region) == pytest.approx(halo.m200c[0] / mass, abs=2)
    assert np.linalg.norm(region.mean(axis=0) - suite.run.peak) < 2.5
    assert region.std(axis=0).min() > 3 * halo.r200c[0]

    # Seen from the observer, the halo lies 4 Mpc/h east of this centre, and 2 south.
    ra, dec = np.radians(angles(halo.position[0]))
    east = np.array([-np.sin(ra), np.cos(ra), 0])
    north = np.array([-np.sin(dec) * np.cos(ra), -np.sin(dec) * np.sin(ra), np.cos(dec)])
    image = box.image(halo.position[0] - 4 * east + 2 * north, 22.0, 10.0, pixels=11)
    assert np.unravel_index(image.argmax(), image.shape) == (7, 4)
    assert suite.controls[0].image([9.0, 0, 0], 36.0, 36.0, 1)[0, 0] == pytest.approx(1, abs=0.5)


@pytest.mark.slow
def test_clusters_and_statistics(peaked_run, suite):
    ra, dec = angles(np.array([peaked_run.peak, -peaked_run.peak, [90, 0, 0]]))
    distances = [np.linalg.norm(peaked_run.peak)] * 2 + [90]
    clusters = mc.Clusters.at(
        ["on", "off", "out"], ra, dec, peaked_run.cosmology, distance=distances
    )
    found = mc.weigh_clusters(suite, clusters)
    assert found.clusters.names == ("on", "off")
    assert found.detected.tolist() == [[True, False]] * 3
    np.testing.assert_array_equal(found.m200c[:, 0], [x.haloes.m200c[0] for x in suite.posterior])
    stack = cluster_images(suite, found, 0, 21.0, 7.0).mean(axis=0)
    assert np.unravel_index(stack.argmax(), stack.shape) == (10, 10)

    result = mc.against_controls(suite, [20.0, 10.0])
    assert result.edges[0] > 100 * 0.306 * 2.7754e11 * 2**3
    assert result.in_spheres[20.0].posterior.sum(axis=1).tolist() == [1, 1, 1]
    assert result.in_spheres[10.0].posterior.sum() == result.massive.posterior.sum() == 0
    posterior, controls = result.clustering
    assert (posterior.power.shape, controls.power.shape) == ((3, 15), (2, 15))
    direct = mc.power_spectrum(suite.controls[1].field("density"), suite.grid, deconvolve="tsc")
    assert relative_error(controls.power[1, :3], direct.power[:3]) < 0.01


@pytest.mark.slow
def test_query_and_evidence_take_the_resimulated_fields(peaked_run, suite):
    place = suite.grid.positions(np.array([suite.mean("density").argmax()]))
    arguments = {"distance": np.linalg.norm(place, axis=1), "resimulations": suite}
    result = mc.query(peaked_run, *angles(place), **arguments)
    assert result["density"][0] == pytest.approx(suite.mean("density").max(), rel=1e-6)
    assert result.samples["density"].shape == (1, 3)

    rng = np.random.default_rng(0)
    z = rng.uniform(0.002, 0.004, 30)
    moduli = peaked_run.cosmology.distance_modulus(z) + rng.normal(0, 0.2, 30)
    tracers = mc.Tracers.of(
        "modulus",
        ra=rng.uniform(0, 360, 30),
        dec=rng.uniform(-60, 60, 30),
        z=z,
        mu=moduli,
        e_mu=0 * z + 0.2,
    )
    mean = mc.GriddedField(suite.grid, suite.mean("density"), suite.mean("velocity"))
    options = {"max_distance": 15.0, "resimulations": suite, "fields": {"same": mean}}
    comparison = mc.velocity_evidence(peaked_run, tracers, **options)
    assert len(comparison.samples) == 3
    assert comparison.fits["posterior mean field"] == comparison.fits["same"]


def stop_after(checks, monkeypatch):
    left = iter(range(checks))

    def check(self, next_seconds=0.0):
        if next(left, None) is None:
            raise Stop

    monkeypatch.setattr(Stopper, "check", check)


def test_it_resumes_within_a_box_bit_for_bit(peaked_run, tmp_path, monkeypatch):
    options = SMALL | {"samples": 2, "controls": 1}
    whole = mc.resimulate(peaked_run, tmp_path / "whole", **options)
    stop_after(10, monkeypatch)
    part = mc.resimulate(peaked_run, tmp_path / "parts", **options)
    assert (len(part.controls), len(part.posterior), unfinished(part)) == (1, 0, 2)
    assert len(list(part.directory.glob("*.checkpoint"))) == 1
    monkeypatch.undo()

    steps, advance = [], mc.NBody.advance
    monkeypatch.setattr(mc.NBody, "advance", lambda self: (steps.append(1), advance(self)))
    resumed = mc.resimulate(peaked_run, tmp_path / "parts", progress=False)
    assert len(steps) == 2 * 6 - 3
    assert not list(part.directory.glob("*.checkpoint"))
    for ours, theirs in zip(resumed.posterior, whole.posterior, strict=True):
        np.testing.assert_array_equal(ours.field("velocity"), theirs.field("velocity"))


def test_more_samples_keep_those_already_made(peaked_run, tmp_path):
    first = mc.resimulate(peaked_run, tmp_path, samples=2, controls=0, **SMALL)
    times = {box.name: box.path.stat().st_mtime_ns for box in first.posterior}
    more = mc.resimulate(peaked_run, tmp_path, samples=3, progress=False)
    assert (len(more.posterior), len(more.controls)) == (3, 0)
    assert times.items() < {box.name: box.path.stat().st_mtime_ns for box in more.posterior}.items()
    assert len(mc.resimulate(peaked_run, tmp_path, samples=1, progress=False).posterior) == 3
    assert len(mc.resimulate(peaked_run, tmp_path, samples=99, progress=False).posterior) == 6
    with pytest.raises(mc.InputError, match="no control box"):
        mc.weigh_clusters(more)


def test_what_cannot_be_done_is_refused_and_leaves_nothing(peaked_run, known_run, suite, tmp_path):
    for options, message in (
        ({"resolution": 4096}, "Use a lower resolution"),
        ({"resolution": 8}, "at least 16"),
        ({"softening": 0.0}, "softening must be"),
        ({"steps": 0}, "steps must be"),
        ({"controls": -1}, "controls must be"),
        ({"samples": -1}, "samples must be"),
        ({"seed": -1}, "seed must be"),
        ({"device": "tpu"}, "Unknown device"),
    ):
        with pytest.raises(mc.InputError, match=message):
            mc.resimulate(peaked_run, tmp_path / "new", **options)
        assert not (tmp_path / "new").exists()

    with pytest.raises(mc.InputError, match=r"differs in steps \(30 then, 31 now\)"):
        mc.resimulate(peaked_run, steps=31)
    with pytest.raises(mc.InputError, match="another run"):
        mc.resimulate(known_run, suite.directory)
    with pytest.raises(mc.InputError, match="already holds other files"):
        mc.resimulate(peaked_run, peaked_run.directory)
    with pytest.raises(mc.InputError, match="no resimulations"):
        mc.open_resimulations(known_run)

    shutil.copytree(suite.directory, tmp_path / "cut")
    (tmp_path / "cut" / "control-001.h5").write_bytes(b"cut short")
    with pytest.raises(mc.InputError, match=r"control-001\.h5 cannot be read"):
        mc.open_resimulations(peaked_run, tmp_path / "cut")


def test_the_default_resolution_resolves_clusters(known_run):
    assert default_resolution(known_run) == 128
