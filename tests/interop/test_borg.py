"""BORG's ini files and chains."""

import json
import tomllib
import warnings

import h5py
import healpy
import numpy as np
import pytest

import manticore as mc
from manticore.config import Job, load_config
from manticore.interop.borg_chains import BorgSample
from support import noise, northern_footprint

INI = """
[system]
console_output=log.txt
N0 = 16
N1 = 16
N2 = 16
L0 = 140
L1 = 140
L2 = 140
corner0 = -70
corner1 = -70
corner2 = -70  # Mpc/h
[gravity]
model=PM_CIC
supersampling=1
forcesampling=2
pm_nsteps=3
pm_start_z=19
do_rsd=true
lightcone=false
[hades]
likelihood=BORG_POISSON
max_epsilon=0.01
[mcmc]
number_to_generate=2
[run]
NCAT = 4
[cosmology]
omega_m = 0.306
omega_b = 0.0486
omega_q = 0.694
omega_k = 0.01
w = -1
n_s = 0.967
sigma8 = 0.807
h100 = 0.681
"""
CATALOGUE = """
[catalog_{}]
datafile = galaxies.txt
maskdata = {}
radial_selection = schechter
schechter_mstar = -23.28
schechter_alpha = -0.94
schechter_dmax = 60
galaxy_bright_apparent_magnitude_cut = {}
galaxy_faint_apparent_magnitude_cut = {}
galaxy_bright_absolute_magnitude_cut = {}
galaxy_faint_absolute_magnitude_cut = {}
nmean = 1
"""


@pytest.fixture
def ini(mock_survey, tmp_path):
    found = mock_survey[1].catalogue
    angles, z = np.radians([found.ra, found.dec]), found.z
    np.savetxt(tmp_path / "galaxies.txt", np.transpose([0 * z, *angles, z, found.magnitude, z, z]))
    healpy.write_map(tmp_path / "all.fits", np.ones(12), dtype=float)
    healpy.write_map(tmp_path / "north.fits", northern_footprint().completeness, dtype=float)
    bins = [
        (*flux, *absolute)
        for flux in (("all.fits", 8, 11.5), ("north.fits", 11.5, 12.5))
        for absolute in ((-23, -21), (-25, -23))
    ]
    text = INI + "".join(CATALOGUE.format(i, *values) for i, values in enumerate(bins))
    (tmp_path / "borg.ini").write_text(text)
    return tmp_path / "borg.ini"


@pytest.fixture
def converted(manticore, ini):
    manticore("convert", ini, "--out", ini.with_suffix(".toml"))
    return ini.with_suffix(".toml")


def write_sample(path, w, density):
    """By the layout's definition."""
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file["scalars/s_hat_field"] = np.fft.rfftn(w) / w.size**0.5
        file["scalars/BORG_final_density"] = density


@pytest.fixture
def chain(mock_survey, tmp_path):
    """Its noise has the other sign. The first file is from the burn-in."""
    model, truth = mock_survey[0], mock_survey[1].truth["noise"]
    fields = [0.95 * truth + 0.3 * noise(16, seed) for seed in range(3)]
    for number, w in zip((0, 2, 10, 100), (0.1 * truth, *fields), strict=True):
        write_sample(tmp_path / "chain" / f"mcmc_{number}.h5", -w, model(w))
    return tmp_path / "chain", fields


@pytest.mark.slow
def test_convert_gives_the_same_survey_and_names_the_rest(manticore, converted, mock_survey):
    job = Job(load_config(converted, ["survey.min_voxel_completeness=0"]))
    assert (job.survey.counts != mock_survey[2].counts).nnz == 0
    assert (job.model.gravity, job.model.rsd) == (mc.BullFrog(3, 2, 0.05), True)
    assert isinstance(job.laws.of_galaxies["bias"], mc.BrokenPowerLaw)
    notes = [line for line in converted.read_text().splitlines() if line.startswith("#")]
    assert [note.split()[3] for note in notes] == [
        "console_output",
        "max_epsilon",
        "omega_k",
        "nmean",
    ]
    assert "[catalog_0] and 3 more" in notes[-1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("NCAT = 4", "NCAT = 3", "every combination"),
        ("= schechter", "= file", "only radial_selection"),
        ("N0 = 16", "N0 = many", "cannot be 'many'"),
        ("[system]", "", "not an ini file"),
    ],
)
def test_what_cannot_be_converted_is_refused(manticore, ini, old, new, message):
    ini.write_text(ini.read_text().replace(old, new))
    assert message in manticore("convert", ini, fails=True)


def as_chain(ini, models, section):
    links = f"model=CHAIN\nmodels={models}\n[gravity_chain_0]\na_final=0.001\n[{section}]"
    ini.write_text(ini.read_text().replace("model=PM_CIC", links))


def test_a_chain_of_models_gives_the_config_of_its_dynamics(manticore, ini):
    plain = manticore("convert", ini)
    as_chain(ini, "PRIMORDIAL, TRANSFER_EHU, PM_CIC", "gravity_chain_2")
    chained = manticore("convert", ini)
    assert chained.replace('spectrum = "eisenstein-hu"\n', "") == plain
    assert tomllib.loads(chained)["forward"]["rsd"] is True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last", "keys", "gravity", "is_whole"),
    [
        ("2LPT_CIC_OPENMP", "", mc.LPT(2), True),
        ("LPT", "", mc.LPT(1), False),
        ("PM_CIC", "tCOLA=true", mc.COLA(3, 2, 0.05), True),
        ("LPT_CIC,Softplus", "", mc.LPT(1), False),
        ("QLPT", "", mc.BullFrog(), False),
    ],
)
def test_other_chains_keep_their_dynamics(manticore, ini, last, keys, gravity, is_whole):
    as_chain(ini, f"PRIMORDIAL,TRANSFER_EHU,{last}", "gravity_chain_2")
    ini.write_text(ini.read_text().replace("do_rsd", f"a_final=0.5\n{keys}\ndo_rsd"))
    manticore("convert", ini, "--out", config := ini.with_suffix(".toml"))
    model = Job(load_config(config)).model
    assert (model.gravity, model.rsd, model.scale_factor) == (gravity, True, 0.5)
    assert ("Not honoured: models" not in config.read_text()) == is_whole


def test_convert_replaces_only_what_it_may(manticore, ini, converted):
    manticore("convert", ini, "--out", converted)
    converted.write_text("edited")
    assert "already exists" in manticore("convert", ini, "--out", converted, fails=True)
    manticore("convert", ini, "--out", converted, "--overwrite")
    assert "[grid]" in converted.read_text()
    for name in ("borg.ini", "galaxies.txt", "north.fits"):
        out = "--out", ini.with_name(name), "--overwrite"
        assert "is an input" in manticore("convert", ini, *out, fails=True)


def test_a_corner_places_the_observer(manticore, ini):
    ini.write_text(ini.read_text().replace("corner1 = -70", "corner1 = -100"))
    assert tomllib.loads(manticore("convert", ini))["grid"]["centre"][1] == "-30.000000 Mpc/h"


@pytest.mark.slow
def test_a_chain_becomes_a_run_and_goes_back(manticore, converted, chain, tmp_path):
    out, (folder, fields) = tmp_path / "run", chain
    assert "Leave out the burn-in" in manticore(
        "import-borg", converted, folder, "--out", out, fails=True
    )
    manticore("import-borg", converted, folder, "--out", out, "--first", 1)
    run = mc.open_run(out)
    np.testing.assert_allclose(list(run.samples("noise")), fields, atol=1e-5)
    assert np.isfinite(mc.query(run, [10], [20], [0.01])["velocity_error"]).all()
    assert json.loads(manticore("status", out, "--json"))["finished"]
    with warnings.catch_warnings(action="error", category=UserWarning):
        manticore("report", out, "--boxes", 0)
    assert "no comparison with random boxes" in (out / "report.html").read_text()

    (index,) = run.independent(1)
    path = mc.export(run, "borg", samples=1)[0] / "mcmc_0.h5"
    np.testing.assert_allclose(BorgSample.read(path).noise, fields[index[1]], atol=1e-5)
    with h5py.File(path) as file, h5py.File(path.with_name("restart.h5_0")) as restart:
        np.testing.assert_allclose(
            file["scalars/s_field"], fields[index[1]] * 64 / 140**3, atol=1e-9
        )
        assert file["scalars/s_hat_field"].id.get_type().get_member_name(0) == b"r"
        assert file["scalars/cosmology"]["sigma8"] == pytest.approx(0.807, abs=1e-9)
        assert restart["scalars/corner2"][0] == -70
        count = restart["scalars/NCAT"][0]
        assert sum(name.startswith("galaxy_nmean") for name in file["scalars"]) == count > 1

    moved = "--set", 'grid.centre=["0 Mpc/h", "0 Mpc/h", "5 Mpc/h"]', "--out", tmp_path / "moved"
    message = manticore("import-borg", converted, path.parent, *moved, fails=True)
    assert "has corner2 = -70, but the config's grid has -65" in message


@pytest.mark.slow
def test_a_chain_of_another_sky_is_refused(manticore, converted, mock_survey, tmp_path):
    write_sample(tmp_path / "chain" / "mcmc_0.h5", noise(16), mock_survey[0](noise(16)))
    arguments = "import-borg", converted, tmp_path / "chain", "--out", tmp_path / "run"
    assert "does not follow the galaxies" in manticore(*arguments, fails=True)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_chain_starts_from_borgs_sample(manticore, converted, chain, tmp_path):
    changes = [
        f"sampler.start=['{chain[0] / 'mcmc_2.h5'}']",
        "sampler.warmup=0",
        "sampler.kind=hmc",
    ]
    changes += ["sampler.max_steps=1", "sampler.initial_step_size=1e-6"]
    run = Job(load_config(converted, changes)).run(tmp_path / "run", progress=False)
    np.testing.assert_allclose(run.mean("noise"), chain[1][0], atol=1e-4)
