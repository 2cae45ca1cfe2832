"""No output replaces what is not its own."""

import shutil

import pytest

import manticore as mc
from manticore.config import Job, load_config
from manticore.outputs import command_named, require_writable


@pytest.fixture
def run(config, tmp_path):
    changes = ["sampler.warmup=0", "sampler.samples=1", "sampler.chains=1"]
    return Job(load_config(config, changes)).run(tmp_path / "run", progress=False)


def write(command, path, text, **options):
    with command_named(command):
        require_writable(path, **options)
        path.write_text(text)


def test_a_command_replaces_only_what_it_wrote(tmp_path):
    path = tmp_path / "found.csv"
    path.touch()
    write("query", path, "first")
    write("query", path, "second")
    with pytest.raises(mc.InputError, match="--overwrite"):
        write("clusters", path, "third")
    assert path.read_text() == "second"
    path.write_text("edited")
    for _ in range(2):
        with pytest.raises(mc.InputError, match="--overwrite"):
            write("query", path, "third")
    write("query", path, "third", overwrite=True)
    write("query", path, "fourth")
    with pytest.raises(mc.InputError, match="is an input"):
        write("query", path, "fifth", inputs=[None, str(path)])
    assert path.read_text() == "fourth"


@pytest.mark.slow
def test_nothing_replaces_a_runs_files_or_inputs(run, config, tmp_path):
    (tmp_path / "link").symlink_to(run.directory)
    (tmp_path / "link.h5").symlink_to(run.directory / "run.h5")
    own = ["run.h5", "RUN.H5", "chain-0/checkpoint.h5", "chain-0/../run.h5"]
    own += ["chain-0/sample-000000.h5", "chain-0/sample-000099.h5"]
    for path in [tmp_path / "link.h5", *(tmp_path / "link" / name for name in own)]:
        with pytest.raises(mc.InputError, match="run's own files"):
            require_writable(path, overwrite=True)

    catalogue = config.with_name("catalogue.csv")
    moved = shutil.copy(catalogue, tmp_path / "moved.csv")
    catalogue.write_text("edited since")
    for path in catalogue, moved, config.with_name("truth.h5"):
        with pytest.raises(mc.InputError, match=r"is an input|run's own files"):
            require_writable(path, inputs=[run], overwrite=True)
    for path, cause in {tmp_path: "not a file", config / "x.csv": "not a directory"}.items():
        with pytest.raises(mc.InputError, match=cause):
            require_writable(path, overwrite=True)
    require_writable(run.directory / "found.h5")


@pytest.mark.slow
def test_each_command_asks_before_it_replaces(run, config, manticore, tmp_path):
    commands = {
        "mine.toml": ("init", "2mpp-quick", "--out", tmp_path / "mine.toml"),
        "mine.h5": ("wiener", config, "--out", tmp_path / "mine.h5"),
        "mine.html": ("report", run.directory, "--out", tmp_path / "mine.html"),
        "run/report.html": ("report", run.directory),
        "report.html": ("demo", "--out", tmp_path),
        "convergence.fits": ("lensing", run.directory, "--out", tmp_path),
    }
    for name, arguments in commands.items():
        (tmp_path / name).write_text("mine")
        assert "already exists" in manticore(*arguments, fails=True)
        assert (tmp_path / name).read_text() == "mine"
    for name in "mine.toml", "mine.h5":
        manticore(*commands[name], "--overwrite")
        manticore(*commands[name])
        assert (tmp_path / name).stat().st_size > 1000
    header = run.directory / "run.h5"
    assert "own files" in manticore("wiener", config, "--out", header, "--overwrite", fails=True)


def test_a_catalogue_replaces_only_its_own_file(tmp_path):
    catalogue, path = mc.Catalogue([10.0], [20.0], [0.01], [9.0]), tmp_path / "galaxies.csv"
    path.write_text("mine")
    with pytest.raises(mc.InputError, match="overwrite=True"):
        catalogue.write(path)
    assert path.read_text() == "mine"
    catalogue.write(path, overwrite=True)
    catalogue.write(path)
    assert path.read_text().splitlines()[1] == "10.0,20.0,0.01,9.0"
