"""Runs that a release stored, with `record.py`, open and resume in every later one."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

import emulated  # noqa: F401
import manticore as mc
from manticore.config import Job, job, load_config, loading
from manticore.presets import PRESETS
from manticore.runs import Plan
from pictures import table_rows
from support import relative_error

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
GRAVITY_RUNS = ["particle-mesh", "quaia"]
every_run = pytest.mark.parametrize("name", [*GRAVITY_RUNS, "ares"])


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def stored(request, name, tmp_path):
    """A folder with a `run`, its `config.toml` and inputs, and what the release found for it."""
    shutil.unpack_archive(request.param / f"{name}.tar.xz", tmp_path)
    return tmp_path / name


@every_run
def test_it_opens_whole(stored):
    run, expected = mc.open_run(stored / "run"), np.load(stored / "expected.npz")
    assert [chain.samples for chain in run.progress()] == [4, 4]
    for field in ("density", "velocity"):
        np.testing.assert_allclose(run.mean(field), expected[field], rtol=1e-12)
        assert relative_error(np.mean(list(run.samples(field)), axis=0), expected[field]) < 1e-6
    assert run.trace().posterior["log_nbar"].shape[:2] == (2, 4)


@pytest.mark.slow
@every_run
def test_it_is_queried_and_reported(stored, manticore):
    (stored / "objects.csv").write_text("ra,dec,z\n195,28,0.01\n")
    manticore("query", stored / "run", stored / "objects.csv", "--out", stored / "found.csv")
    density = np.load(stored / "expected.npz")["density"]
    assert density.min() < Table.read(stored / "found.csv")["density"][0] < density.max()
    manticore("report", stored / "run")
    page, run = (stored / "run" / "report.html").read_text(), mc.open_run(stored / "run")
    assert "Not converged" in page
    last, medians = run.subcatalogues[-1], np.median(list(run.samples("theta")), axis=0)[:, -1]
    cells = [str(len(run.subcatalogues)), last["name"], str(last["count"])]
    assert [*cells, *(f"{x:.2f}" for x in medians)] in table_rows(page)


@pytest.mark.slow
@every_run
@pytest.mark.parametrize("device", ["cpu", "emulated"])
def test_it_resumes(stored, device):
    before = list(mc.open_run(stored / "run").samples("noise"))
    config = load_config(stored / "config.toml", ["sampler.samples=6", f"device={device}"])
    after = list(Job(config).run(stored / "run", progress=False).samples("noise"))
    np.testing.assert_equal(after[:4] + after[6:10], before)
    assert 0 < relative_error(after[5], after[3]) < 2


def with_a_new_field(kind, **default):
    field = ("new_option", int, dataclasses.field(**default, kw_only=True))
    return dataclasses.make_dataclass(kind.__name__, [field], bases=(kind,), frozen=True)


@pytest.mark.parametrize("name", ["quaia"])
def test_a_new_setting_strands_it_only_if_that_is_used(stored, monkeypatch):
    sampler = with_a_new_field(mc.MCLMC, default=3)
    monkeypatch.setitem(job.SAMPLERS, "mclmc", sampler())
    monkeypatch.setattr(job, "Plan", with_a_new_field(Plan, default_factory=lambda: 7))
    monkeypatch.setitem(job.GRAVITY_MODELS, "LPT", with_a_new_field(mc.LPT, default=5))
    config = load_config(stored / "config.toml", ["sampler.samples=5"])
    assert len(Job(config).run(stored / "run", progress=False).saved()) == 10
    monkeypatch.setitem(job.SAMPLERS, "mclmc", sampler(new_option=0))
    with pytest.raises(mc.InputError, match=r"differs in sampler.new_option \(None then, 0 now"):
        Job(config).run(stored / "run", progress=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ares"])
def test_it_keeps_its_settings_when_its_preset_changes(stored, manticore, monkeypatch):
    text, original = (stored / "config.toml").read_text(), loading.preset_text
    changed = text.replace("[ares]", "[ares]\nmin_response = 0.2").replace("thin = 1", "thin = 2")
    presets = {"ours": changed, "other": changed.replace("seed = 0", "seed = 1")}
    for preset in presets:
        monkeypatch.setitem(PRESETS, preset, {})
    monkeypatch.setattr(loading, "preset_text", lambda name: presets.get(name) or original(name))
    arguments = "--out", stored / "run", "--set=sampler.samples=5"
    arguments += (f"--set=survey.catalogue={stored / 'catalogue.csv'}", "--set=survey.truth=none")

    assert "differs in" in manticore("run", "other", *arguments, fails=True)
    refusal = manticore("run", "ours", *arguments, "--set=sampler.thin=2", fails=True)
    assert "differs in plan.thin (1 then, 2 now)." in refusal
    shutil.copytree(stored / "run", stored / "twin")
    manticore("run", "ours", *arguments)
    manticore("run", stored / "config.toml", "--out", stored / "twin", "--set=sampler.samples=5")
    resumed, twin = (list(mc.open_run(stored / x).samples("noise")) for x in ("run", "twin"))
    assert len(resumed) == 10
    np.testing.assert_equal(resumed, twin)


@pytest.mark.slow
@pytest.mark.parametrize("name", GRAVITY_RUNS)
def test_its_posterior_is_the_same(stored):
    expected = np.load(stored / "expected.npz")
    posterior = Job(load_config(stored / "config.toml", ["dtype=float64"])).posterior
    point = posterior(expected["noise"], expected["theta"])
    assert point.log_density == pytest.approx(expected["log_density"], rel=1e-10)
    assert relative_error(point.gradient, expected["gradient"]) < 1e-9
    assert relative_error(point.theta_gradient, expected["theta_gradient"]) < 1e-9
