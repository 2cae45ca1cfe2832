"""Which galaxy model a config gets, and what becomes of runs that have the other."""

import tomllib

import numpy as np
import pytest

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.laws import collapses_groups, has_surroundings, is_pooled
from manticore.config.loading import config_text
from manticore.config.resuming import as_stored, config_for_run
from support import COSMOLOGY, noise

SHORT = ["sampler.warmup=2", "sampler.samples=1", "sampler.chains=1", "sampler.stages=[]"]
SHORT += ["sampler.max_steps=2", "priors.moments=false"]


@pytest.mark.parametrize(
    ("changes", "pooled", "collapsed"),
    [
        ([], True, True),
        (["galaxies.priors.alpha.high=3.0", "primordial.sigma8=true"], True, True),
        (["survey.collapse_groups=false"], True, False),
        (["forward.redshift_error=0.001"], True, False),
        (["forward.rsd=false"], True, False),
        (["galaxies.bias=power-law"], False, False),
        (["galaxies.likelihood=poisson", "survey.collapse_groups=true"], False, True),
        (["galaxies.priors.beta.high=2.0"], False, False),
        (["primordial.f_nl=true"], False, False),
    ],
)
def test_the_pooled_model_is_the_default_where_it_applies(changes, pooled, collapsed):
    config = load_config("2mpp-quick", changes)
    assert (is_pooled(config), collapses_groups(config)) == (pooled, collapsed)
    assert ("pooled" in Job(config).laws.of_galaxies) == pooled


def test_only_the_2mpp_presets_are_pooled():
    pooled = {name for name in mc.presets.PRESETS if is_pooled(load_config(name))}
    assert pooled == {"2mpp-quick", "2mpp-deep"}


def test_groups_are_collapsed_in_the_survey_but_not_in_a_mock_from_the_model(config):
    plain, job = (Job(load_config(config, x)) for x in ([], ["survey.collapse_groups=none"]))
    catalogue = mc.Catalogue.read(config.parent / "catalogue.csv")
    collapsed = mc.collapse_groups(catalogue, job.selection, COSMOLOGY)
    assert (collapsed.z != catalogue.z).any()
    for own, galaxies in (plain, catalogue), (job, collapsed):
        expected = mc.Survey(galaxies, job.selection, job.grid, COSMOLOGY).positions
        np.testing.assert_array_equal(own.survey.positions, expected)


def test_a_run_with_the_papers_laws_resumes_from_a_config_that_names_none(config, tmp_path):
    laws = ["galaxies.bias=sigmoid-double-power-law", "galaxies.likelihood=generalised-poisson"]
    Job(load_config(config, SHORT + laws)).run(tmp_path / "run", progress=False)
    longer = Job(load_config(config, [*SHORT, "sampler.samples=2"]))
    run = longer.run(tmp_path / "run", progress=False)
    assert not run.is_pooled
    assert [theta.shape for theta in run.samples("theta")] == [(8, 2)] * 2


def plain_config(config):
    """The config at that path, without the keys that have derived defaults."""
    values = tomllib.loads(config.read_text())
    del values["forward"], values["gravity"], values["sampler"]["stages"]
    config.write_text(config_text(values))
    return config


def test_a_plain_config_gets_the_presets_painting_steps_and_stages(config):
    preset, grid = load_config("2mpp-quick"), ["grid.n=64", "grid.box=500 Mpc"]
    plain = load_config(plain_config(config), grid)
    assert (plain.gravity, plain.forward) == (preset.gravity, preset.forward)
    assert plain.sampler.stages == preset.sampler.stages
    fine = load_config(config, [*grid, "grid.n=256", "forward.assignment=cic"])
    assert [stage.coarsening for stage in fine.sampler.stages] == [8, 8, 4, 2]
    assert (fine.gravity.steps, fine.forward.map_assignment) == (10, None)
    laws = load_config(config, [*grid, "galaxies.bias=power-law"])
    assert (laws.gravity.steps, laws.forward.assignment, len(laws.sampler.stages)) == (10, "cic", 1)


def test_a_run_with_the_papers_laws_keeps_their_defaults_when_resumed(config, tmp_path):
    short = [change for change in SHORT if "stages" not in change]
    laws = ["galaxies.bias=sigmoid-double-power-law"]
    Job(load_config(plain_config(config), short + laws)).run(tmp_path / "run", progress=False)
    run = Job(load_config(config, [*short, "sampler.samples=2"])).run(tmp_path / "run")
    assert (len(run.saved()), run.settings["assignment"]) == (2, "cic")
    longer = as_stored(load_config(config, [*short, "sampler.samples=1000"]), run)
    assert longer.sampler.samples == 1000


def test_a_run_with_no_length_goes_on_until_it_converges_and_can_be_given_one(config, tmp_path):
    unset = ["sampler.samples=none", "sampler.thin=none", *SHORT[:1], *SHORT[2:]]
    job = Job(load_config(config, unset))
    assert (job.plan.target_ess, job.plan.iterations) == (100, 2 + 5000)
    assert job.check()["disk_bytes"] < 0.5 * 1000 * 5 * 4 * 12**3
    job.run(tmp_path / "run", max_time=0, progress=False)
    longer = Job(load_config(config, [*unset, "sampler.samples=2"]))
    assert longer.run(tmp_path / "run", progress=False).progress()[0].iteration == 2 + 10


def test_surroundings_go_with_the_pooled_model_and_a_periodic_mock_has_no_beyond(config):
    assert has_surroundings(load_config("2mpp-quick"))
    assert load_config("2mpp-quick").surroundings.beyond_box
    assert not has_surroundings(load_config("manticore-quick"))
    assert not has_surroundings(load_config("2mpp-quick", ["surroundings.enabled=false"]))
    assert Job(load_config(config)).posterior.surroundings.beyond_box is False


@pytest.mark.slow
def test_a_run_of_the_papers_quick_preset_resumes_as_2mpp_quick(data_folder, tmp_path):
    changes = [*SHORT[:-1], "grid.n=8", "priors.moment_simulations=20"]
    Job(load_config("manticore-quick", changes)).run(tmp_path, progress=False)
    config = config_for_run("2mpp-quick", tmp_path, [*changes, "sampler.samples=2"])
    run = Job(config).run(tmp_path, progress=False)
    assert (len(run.saved()), run.is_pooled) == (2, False)


def test_maps_take_their_own_assignment_and_the_likelihood_keeps_its_own():
    tsc = mc.ForwardModel(mc.Grid(8, 80.0), COSMOLOGY, mc.BullFrog(2), assignment="tsc")
    both, cic, w = tsc.replace(map_assignment="cic"), tsc.replace(assignment="cic"), noise(8)
    np.testing.assert_array_equal(both(w), tsc(w))
    for name, field in both.fields(w).items():
        np.testing.assert_array_equal(field, cic.fields(w)[name])
