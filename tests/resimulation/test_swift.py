import h5py
import numpy as np
import pytest

import manticore as mc
from manticore.interop.formats import InitialConditions
from manticore.resimulation.box import positions_of

H, TO_CGS = 0.681, "Conversion factor to physical CGS (including cosmological corrections)"
MPC, SUN = 3.08567758e24, 1.98841e33


def write(path, datasets, box=64.0, redshift=0.0, length=MPC):
    """With SWIFT's units and attributes. Each dataset is given in cgs, with its kind."""
    units = {"length": length, "mass": 1e10 * SUN, "speed": 1e5, "number": 1}
    with h5py.File(path, "w") as file:
        header = {"BoxSize": np.full(3, box / H * MPC / length), "Redshift": [redshift]}
        file.create_group("Header").attrs.update(header)
        file.create_group("Cosmology").attrs["h"] = [H]
        file.create_group("Units").attrs["Unit length in cgs (U_L)"] = [length]
        for name, (values, kind) in datasets.items():
            file[name] = values if kind == "number" else values / units[kind]
            file[name].attrs[TO_CGS] = [float(units[kind])]
    return path


def soap(haloes):
    """In another order, and with a satellite."""

    def rows(values):
        return np.concatenate([0 * values[:1], values[::-1]])

    centres = rows((haloes.position + 32) % 64) / H * MPC
    return {
        "InputHalos/HaloCentre": (centres, "length"),
        "SO/200_crit/CentreOfMass": (centres + 0.1 / H * MPC, "length"),
        "SO/200_crit/CentreOfMassVelocity": (rows(haloes.velocity) * 1e5, "speed"),
        "SO/200_crit/TotalMass": (rows(haloes.m200c) / H * SUN, "mass"),
        "SO/500_crit/TotalMass": (rows(haloes.m500c) / H * SUN, "mass"),
    }


@pytest.fixture(scope="module")
def snapshot(peaked_run, suite):
    start = InitialConditions("swift", 32).start(peaked_run, tuple(suite.manifest["samples"][0]))
    today = mc.NBody(start.grid, start.cosmology, 1 / 70, steps=30).evolve(start.particles())
    order = np.random.default_rng(0).permutation(32**3)
    positions = positions_of(today, start.grid).reshape(3, -1).T.astype(float)
    return {
        "PartType1/Coordinates": ((positions[order] + 32) % 64 / H * MPC, "length"),
        "PartType1/Velocities": (today["velocity"].reshape(3, -1).T[order] * 1e5, "speed"),
        "PartType1/ParticleIDs": (order + 1, "number"),
    }


@pytest.mark.parametrize("length", [MPC, MPC / 1000])
def test_a_soap_catalogue_in_any_units(length, suite, tmp_path):
    haloes = suite.controls[0].haloes
    haloes = haloes[np.sort(np.unique(haloes.m200c, return_index=True)[1])]
    read = mc.read_soap(write(tmp_path / "soap.hdf5", soap(haloes), length=length))
    assert read.box == pytest.approx(64)
    for name in ("position", "velocity", "m200c", "m500c"):
        np.testing.assert_allclose(getattr(read, name), getattr(haloes, name), 1e-5, 1e-5)

    least = {name: x for name, x in soap(haloes).items() if name.startswith("SO/200")}
    read = mc.read_soap(write(tmp_path / "least.hdf5", least))
    np.testing.assert_allclose((read.position - haloes.position) % 64, 0.1, atol=1e-5)
    assert not read.m500c.any()


@pytest.mark.slow
def test_every_analysis_of_an_import_matches_our_own(peaked_run, suite, snapshot, tmp_path):
    ours, out = suite.posterior[0], tmp_path / "swift"
    catalogue = write(tmp_path / "soap.hdf5", soap(ours.haloes))
    mc.import_swift(peaked_run, catalogue, out=out)
    box = mc.import_swift(peaked_run, catalogue, write(tmp_path / "snap.hdf5", snapshot), out=out)
    np.testing.assert_allclose(box.field("density"), ours.field("density"), atol=2e-5)
    np.testing.assert_allclose(box.field("velocity"), ours.field("velocity"), atol=2e-3)
    np.testing.assert_allclose(box.clustering().power, ours.clustering().power, 1e-5)
    np.testing.assert_allclose(box.lagrangian_region(0), ours.lagrangian_region(0), atol=1e-4)

    control = write(tmp_path / "control.hdf5", soap(suite.controls[0].haloes))
    mc.import_swift(peaked_run, control, control=True, out=out)
    imported = mc.open_resimulations(peaked_run, out)
    assert (len(imported.posterior), len(imported.controls)) == (1, 1)
    peak = mc.Clusters(("peak",), peaked_run.peak[None], np.array([np.nan]))
    assert mc.weigh_clusters(imported, peak).m200c[0, 0] == pytest.approx(
        ours.haloes.m200c[0], 1e-5
    )
    assert mc.against_controls(imported).clustering is None

    with pytest.raises(mc.InputError, match="already been imported"):
        mc.import_swift(peaked_run, catalogue, out=out)
    with pytest.raises(mc.InputError, match="only haloes"):
        imported.controls[0].field("density")
    with pytest.raises(mc.InputError, match="another code, or with other particles"):
        mc.import_swift(peaked_run, control, out=out)
    with pytest.raises(mc.InputError, match="another code"):
        mc.import_swift(peaked_run, catalogue)


def test_files_that_are_not_of_this_universe_today(peaked_run, suite, snapshot, tmp_path):
    datasets, path = soap(suite.posterior[0].haloes), tmp_path / "soap.hdf5"
    for arguments, message in (
        ({"datasets": datasets, "box": 64 / H}, "has a box of 93.979"),
        ({"datasets": datasets, "redshift": 0.5}, "at redshift 0.5"),
        ({"datasets": snapshot}, "no SO/200_crit/TotalMass"),
    ):
        with pytest.raises(mc.InputError, match=message):
            mc.import_swift(peaked_run, write(path, **arguments), out=tmp_path / "out")
    path.write_text("not HDF5")
    with pytest.raises(mc.InputError, match="cannot be read as a SOAP catalogue"):
        mc.read_soap(path)

    write(path, datasets)
    cut = {name: (values[1:], kind) for name, (values, kind) in snapshot.items()}
    with pytest.raises(mc.InputError, match="whole cubic lattice"):
        mc.import_swift(peaked_run, path, write(tmp_path / "cut.hdf5", cut), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()

    renumbered = snapshot | {"PartType1/ParticleIDs": (np.arange(32**3), "number")}
    box = mc.import_swift(
        peaked_run, path, write(tmp_path / "s.hdf5", renumbered), out=tmp_path / "o"
    )
    np.testing.assert_allclose(box.field("density"), suite.posterior[0].field("density"), atol=5e-4)
    with pytest.raises(mc.InputError, match="do not count through the lattice"):
        box.lagrangian_region(0)


def test_the_command(manticore, peaked_run, suite, tmp_path):
    haloes = suite.controls[0].haloes
    arguments = write(tmp_path / "soap.hdf5", soap(haloes)), "--control", "--out", tmp_path / "out"
    assert f"{len(haloes)} haloes" in manticore("import-swift", peaked_run.directory, *arguments)
    assert mc.open_resimulations(peaked_run, tmp_path / "out").controls[0].source == "swift"
