import configparser

import h5py
import healpy
import numpy as np
import pytest
import yaml
from astropy.cosmology import FlatLambdaCDM
from astropy.io import fits
from astropy.wcs import WCS

import manticore as mc
from manticore.config import Job, load_config
from manticore.forward.resolution import at_resolution
from manticore.interop.cubes import read_hdf5
from manticore.interop.formats import InitialConditions
from manticore.survey.sky import rotation_to
from support import COSMOLOGY, noise_for, planted_run

GRID = mc.Grid(16, 677.7)
PEAK = np.array([4, -2, 1]) * GRID.spacing
WIDTH, HEIGHT = 60.0, 0.5


def bump(positions):
    offsets = (positions - PEAK + GRID.box / 2) % GRID.box - GRID.box / 2
    return HEIGHT * np.exp(-0.5 * np.sum(offsets**2, axis=-1) / WIDTH**2)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    linear = bump(GRID.positions(np.arange(GRID.size))).reshape(GRID.shape)
    return planted_run(tmp_path_factory.mktemp("peak"), GRID, [noise_for(linear, GRID)] * 2)


def sample(run, format, out, **options):
    return mc.export(run, format, out, samples=1, **options)[0]


def assert_is_the_peak(values, positions, sign=1):
    """By the phases of the fundamental modes, which added small scales leave alone."""
    modes = np.exp(2j * np.pi * (positions - PEAK) / GRID.box).T @ values
    np.testing.assert_allclose(np.angle(sign * modes) * GRID.box / (2 * np.pi), 0, atol=0.1)


def lattice(n, offset):
    return (np.indices((n, n, n)).reshape(3, -1).T + offset) * GRID.box / n - GRID.box / 2


def ini(path):
    parser = configparser.ConfigParser()
    parser.read(path)
    return parser


@pytest.mark.parametrize("n", [16, 40])
def test_monofonic_gets_noise_on_nodes_and_the_spectrum(run, tmp_path, n):
    folder = sample(run, "monofonic", tmp_path, resolution=n)
    settings = ini(folder / "monofonic.conf")
    with h5py.File(folder / settings["random"]["ConstraintFieldFile"]) as file:
        white = file[settings["random"]["ConstraintFieldName"]][...]
    assert_is_the_peak(white.ravel(), lattice(n, 0))
    np.testing.assert_allclose(
        at_resolution(white, 16, None), next(run.samples("noise")), atol=2e-5
    )
    assert (settings["setup"].getint("GridRes"), settings["setup"].getfloat("BoxLength")) == (
        n,
        677.7,
    )
    assert settings["cosmology"].getfloat("sigma_8") == pytest.approx(0.807)
    table = np.loadtxt(folder / settings["cosmology"]["transfer_file"])
    ratio = table[:, 6] ** 2 * table[:, 0] ** 0.967 / COSMOLOGY.linear_power(table[:, 0])
    assert table.shape[1] == 13
    np.testing.assert_allclose(ratio, ratio[0], rtol=1e-6)


@pytest.mark.parametrize("n", [16, 32])
def test_music_gets_noise_at_cell_centres_with_x_fastest(run, tmp_path, n):
    folder = sample(run, "music", tmp_path, resolution=n)
    words = np.fromfile(folder / "noise.bin", "<i4")
    assert words[:6].tolist() == [16, n, n, n, 0, 16]
    records = words[6:].reshape(n, n * n + 2)
    assert (records[:, [0, -1]] == 4 * n * n).all()
    assert_is_the_peak(
        records[:, 1:-1].copy().view("<f4").reshape(n, n, n).T.ravel(), lattice(n, 0.5)
    )
    random = ini(folder / "music.conf")["random"]
    assert (random["grafic_sign"], random[f"seed[{int(np.log2(n))}]"]) == ("yes", "noise.bin")


@pytest.mark.parametrize(
    ("format", "n", "invert"), [("swift", 16, False), ("swift", 24, True), ("gadget4", 24, False)]
)
def test_particles_fall_towards_the_peak_in_each_codes_units(run, tmp_path, format, n, invert):
    with h5py.File(sample(run, format, tmp_path, resolution=n, invert=invert) / "ics.hdf5") as file:
        header, particles = (
            dict(file["Header"].attrs),
            {k: v[...] for k, v in file["PartType1"].items()},
        )
    a, h, is_swift = 1 / 70, 0.681, format == "swift"
    box, x = np.mean(header["BoxSize"]), particles["Coordinates"]
    assert box == pytest.approx(677.7 / h if is_swift else 677.7)
    assert (header["Redshift"], header["NumPart_Total"].tolist()) == (69, [0, n**3, 0, 0, 0, 0])
    assert 0 <= x.min() < x.max() < box
    assert particles["ParticleIDs"].tolist() == list(range(1, n**3 + 1))
    positions = x * 677.7 / box - 677.7 / 2
    assert_is_the_peak(np.ones(n**3), positions, -1 if invert else 1)

    background = FlatLambdaCDM(100 * h, 0.306)
    mass = particles["Masses"].sum(dtype=float) if is_swift else header["MassTable"][1] * n**3 / h
    density = 0.306 * background.critical_density0.to_value("solMass/Mpc3")
    assert 1e10 * mass / (677.7 / h) ** 3 == pytest.approx(density, rel=1e-6)
    peculiar = particles["Velocities"] * (1 if is_swift else a**0.5)
    expected = a * background.H(69).value / h * (positions - lattice(n, 0.5))
    np.testing.assert_allclose(peculiar, expected, atol=0.01 * abs(expected).max())
    overdensity = np.exp(2j * np.pi * (positions[:, 0] - PEAK[0]) / 677.7).mean()
    linear = np.mean(
        bump(lattice(16, 0)) * np.cos(2 * np.pi * (lattice(16, 0)[:, 0] - PEAK[0]) / 677.7)
    )
    assert abs(overdensity) == pytest.approx(linear * COSMOLOGY.growth.factors(a)[0], rel=2e-3)


def test_swifts_parameters_agree_with_its_particles(run, tmp_path):
    folder = sample(run, "swift", tmp_path, redshift=49)
    settings = yaml.safe_load((folder / "swift.yml").read_text())
    with h5py.File(folder / settings["InitialConditions"]["file_name"]) as file:
        header, units = dict(file["Header"].attrs), dict(file["Units"].attrs)
    background, system = settings["Cosmology"], settings["InternalUnitSystem"]
    assert background["a_begin"] == header["Time"] == 0.02
    assert background["Omega_cdm"] + background["Omega_b"] == pytest.approx(0.306)
    assert (background["Omega_lambda"], background["h"], background["w_0"]) == (0.694, 0.681, -1)
    assert system["UnitMass_in_cgs"] == units["Unit mass in cgs (U_M)"]
    assert system["UnitLength_in_cgs"] == units["Unit length in cgs (U_L)"]
    softening = settings["Gravity"]["comoving_DM_softening"]
    assert softening == pytest.approx(header["BoxSize"][0] / 16 / 25, rel=1e-5)


def test_gadgets_parameters_agree_with_its_particles(run, tmp_path):
    folder = sample(run, "gadget4", tmp_path, redshift=49)
    lines = (folder / "param.txt").read_text().splitlines()
    settings = dict(line.split() for line in lines if line and line[0] != "%")
    with h5py.File(folder / f"{settings['InitCondFile']}.hdf5") as file:
        header = dict(file["Header"].attrs)
    for name in ("BoxSize", "Omega0", "OmegaLambda", "OmegaBaryon", "HubbleParam"):
        assert float(settings[name]) == pytest.approx(header[name])
    assert float(settings["TimeBegin"]) == header["Time"] == 0.02
    types = len(header["MassTable"])
    assert f"NTYPES={types}" in (folder / "Config.sh").read_text().split()
    assert sum(name.startswith("SofteningClassOfPartType") for name in settings) == types


def test_dark_energy_goes_to_swift_and_is_refused_for_gadget(run, tmp_path):
    run = mc.open_run(run.directory)
    run.settings["cosmology"]["w0"] = -0.9
    settings = yaml.safe_load((sample(run, "swift", tmp_path / "swift") / "swift.yml").read_text())
    assert settings["Cosmology"]["w_0"] == -0.9
    with pytest.raises(mc.InputError, match="only a cosmological constant"):
        sample(run, "gadget4", tmp_path / "gadget")
    assert not (tmp_path / "gadget").exists()


def test_borgs_layout_holds_the_peak(run, tmp_path):
    with h5py.File(sample(run, "borg", tmp_path) / "mcmc_0.h5") as file:
        fields = file["scalars/s_field"][...], np.fft.irfftn(file["scalars/s_hat_field"][...])
        np.testing.assert_allclose(
            GRID.positions(file["scalars/BORG_final_density"][...].argmax()), PEAK
        )
    for field in fields:
        assert_is_the_peak(field.ravel(), lattice(16, 0))


def test_cubes_hold_the_peak_and_its_infall(run, tmp_path):
    field = read_hdf5(sample(run, "hdf5", tmp_path / "h") / "fields.h5")
    assert field.grid == GRID
    np.testing.assert_allclose(GRID.positions(field.density.argmax()), PEAK)
    with fits.open(sample(run, "FITS", tmp_path / "f") / "fields.fits") as file:
        cube, wcs = file["DENSITY"].data, WCS(file["DENSITY"].header)
        z, y, x = np.unravel_index(cube.argmax(), cube.shape)
        np.testing.assert_allclose(np.array(wcs.pixel_to_world_values(x, y, z)) * 0.681, PEAK)
        assert (
            file["VELOCITY_Y"].data[z, y - 1, x] > 50 > -50 > file["VELOCITY_Y"].data[z, y + 1, x]
        )
    with h5py.File(tmp_path / "h" / "mean" / "fields.h5") as file:
        np.testing.assert_array_equal(file["velocity"][...], np.float32(run.mean("velocity")))


@pytest.mark.parametrize("frame", ["icrs", "galactic"])
def test_shells_hold_the_peak_and_its_infall(run, tmp_path, frame):
    folder = sample(run, "healpix", tmp_path, shell_width=55.0, frame=frame, nside=16)
    (density, header), velocity = (
        healpy.read_map(folder / "density.fits", None, h=True),
        healpy.read_map(folder / "radial_velocity.fits", None),
    )
    shell, pixel = np.unravel_index(density.argmax(), density.shape)
    cards = dict(header)
    assert cards[f"INNER{shell + 1}"] < np.linalg.norm(PEAK) < cards[f"OUTER{shell + 1}"]
    assert cards["COORDSYS"] == {"icrs": "C", "galactic": "G"}[frame]
    assert healpy.rotator.angdist(healpy.pix2vec(16, pixel), rotation_to(frame) @ PEAK) < 0.07
    assert velocity[shell - 1, pixel] > 50 > -50 > velocity[shell + 1, pixel]


def test_small_scales_follow_the_seed_and_differ_between_samples(run):
    def white(index, **options):
        return InitialConditions("swift", 24, **options).start(run, (0, index)).noise

    np.testing.assert_array_equal(white(0), -white(0, invert=True))
    assert np.std(white(0) - white(1)) > 1
    assert np.std(white(0) - white(0, seed=1)) > 1


@pytest.mark.parametrize("format", ["hdf5", "borg"])
def test_an_export_takes_more_samples(known_run, tmp_path, monkeypatch, format):
    monkeypatch.setattr(type(known_run), "independent", type(known_run).saved)
    first = mc.export(known_run, format, tmp_path, samples=1)
    (first[-1] / "notes.txt").write_text("mine")
    second = mc.export(known_run, format, tmp_path, samples=2)
    assert set(first) <= set(second) == set(tmp_path.iterdir()) - {tmp_path / "export.json"}
    assert len([*tmp_path.glob("chain-*/fields.h5"), *tmp_path.glob("chain-0/mcmc_*")]) == 2
    assert (first[-1] / "notes.txt").read_text() == "mine"
    assert mc.export(known_run, format, tmp_path, samples=1) == first


@pytest.mark.slow
def test_an_exported_mean_follows_a_run_that_has_grown(config, tmp_path):
    for samples in 1, 2:
        changes = ["sampler.warmup=0", f"sampler.samples={samples}"]
        run = Job(load_config(config, changes)).run(tmp_path / "run", progress=False)
        mc.export(run, "hdf5")
        mean = read_hdf5(run.directory / "export" / "hdf5" / "mean" / "fields.h5")
        np.testing.assert_allclose(mean.density, run.mean("density"), rtol=1e-6)


def test_an_export_resumes_and_overwrites_nothing(run, tmp_path):
    folders = mc.export(run, "hdf5", tmp_path / "out")
    (folders[0] / "fields.h5").write_text("edited")
    killed = folders[-1].rename(folders[-1].with_name(".std.1.partial"))
    assert mc.export(run, "hdf5", tmp_path / "out") == folders
    assert (folders[0] / "fields.h5").read_text() == "edited"
    assert (folders[-1] / "fields.h5").is_file()
    assert not killed.exists()
    for out in (tmp_path / "out", tmp_path):
        with pytest.raises(mc.InputError, match="already holds"):
            mc.export(run, "fits", out)


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("gadget", {}, "Did you mean 'gadget4'"),
        ("music", {"resolution": 24}, "power of 2"),
        ("swift", {"resolution": 16_000}, "memory"),
        ("swift", {"redshift": -1}, "redshift"),
        ("swift", {"order": 3}, "order"),
        ("hdf5", {"invert": True}, "no option 'invert'"),
        ("healpix", {"nside": 12}, "nside"),
        ("healpix", {"shell_width": 0.01}, "wide"),
        ("fits", {"samples": 0}, "at least 1"),
    ],
)
def test_an_impossible_export_is_refused_before_it_writes(run, tmp_path, format, options, message):
    with pytest.raises(mc.InputError, match=message):
        mc.export(run, format, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_samples_are_thinned_to_the_effective_number(known_run, monkeypatch):
    rng, slow = np.random.default_rng(0), np.zeros((1, 401, 30))
    for step in range(1, 401):
        slow[:, step] = 0.97 * slow[:, step - 1] + rng.standard_normal(30)
    monkeypatch.setattr(type(known_run), "iterations", lambda self: {"voxel_density": slow})
    chosen = [index for _, index in known_run.independent()]
    assert 3 <= len(chosen) <= 8  # 400 (1 − 0.97) / (1 + 0.97) is 6
    assert np.ptp(np.diff(chosen)) <= 1
    assert len(known_run.independent(2)) == 2
