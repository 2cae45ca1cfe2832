"""The example scripts, and the Python in the README and the docs."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.schema import Config, Section

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_driver_script_repeats_the_preset(data_folder, tmp_path, capsys):
    reconstruct = runpy.run_path(ROOT / "examples" / "reconstruct_2mpp.py")["reconstruct"]
    scripted = reconstruct(
        tmp_path / "script", 12, mc.Plan(seed=1, warmup=24, samples=1, thin=2), 10
    )
    changes = [
        "grid.n=12",
        "sampler.warmup=24",
        "sampler.samples=1",
        "priors.moment_simulations=10",
    ]
    configured = Job(load_config("2mpp-quick", changes)).run(tmp_path / "config")
    np.testing.assert_array_equal(scripted.mean("density"), configured.mean("density"))

    clusters = runpy.run_path(ROOT / "examples" / "local_clusters.py")
    clusters["print_table"](scripted)
    clusters["draw"](scripted, tmp_path / "plane.png")
    assert "Coma" in capsys.readouterr().out
    assert (tmp_path / "plane.png").stat().st_size > 10_000

    weigh = runpy.run_path(ROOT / "examples" / "digital_twin.py")["weigh"]
    weigh(scripted, samples=1, controls=1, resolution=16, steps=2)
    assert re.search(r"Coma \(A1656\) .* 11\.4 ", capsys.readouterr().out)


def test_the_scripts_of_the_2016_paper(data_folder, tmp_path, capsys):
    reconstruct = runpy.run_path(ROOT / "examples" / "ares_then_borg.py")["reconstruct"]
    run = reconstruct(tmp_path, 32, mc.Plan(chains=1, warmup=10, samples=3, thin=3))
    exponents = run.settings["held"]["alpha"]
    assert exponents[0] > exponents[1] > 0.7
    assert exponents[5] == 1

    script = runpy.run_path(ROOT / "examples" / "local_void.py")
    path = data_folder / "hipass" / "HIPASS_catalog.fit"
    hipass, void = script["read_hipass"](path, run), mc.Web().maps(run)["void_probability"]
    script["print_profile"](run, void)
    script["print_test"](run, hipass, void)
    script["draw"](run, hipass, void, tmp_path / "void.png")
    assert re.search(r"22\d HIPASS galaxies", capsys.readouterr().out)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_the_python_on_each_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, names)
    assert names["mc"] is mc


def test_every_config_key_is_documented():
    text = (ROOT / "docs" / "configuration.md").read_text()
    keys = {key for section in [Config, *Section.__subclasses__()] for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"\b{key}\b", text)} == set()


def test_the_docs_own_survey_is_a_valid_config(tmp_path):
    text = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "surveys.md").read_text(), re.DOTALL)[1]
    (tmp_path / "survey.toml").write_text(text)
    assert Job(load_config(tmp_path / "survey.toml")).grid == mc.Grid(64, 400.0)
