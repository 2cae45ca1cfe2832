"""What `sample` refuses to start."""

import pytest

import manticore as mc
from support import COSMOLOGY


def test_a_new_run_needs_a_sound_survey_and_its_epoch(tmp_path):
    grid, profile = mc.Grid(4, 4000.0), mc.RadialProfile.uniform(1500)
    selection = mc.DistanceSelection(distance_edges=[1200, 1430], profile=profile)
    model = mc.ForwardModel(grid, COSMOLOGY, mc.LPT(1))
    laws = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()}
    whole = mc.make_mock(model, selection, seed=0, total=500, **laws).catalogue
    north = mc.Catalogue(*(x[whole.dec > 0] for x in whole.columns.values()))

    def run(model, catalogue, **limits):
        survey = mc.Survey(catalogue, selection, grid, COSMOLOGY, **limits)
        plan, sampler = mc.Plan(chains=1, warmup=1, samples=1), mc.HMC(max_steps=1)
        posterior = mc.Posterior(model, survey, **laws)
        return mc.sample(posterior, tmp_path, plan, sampler=sampler, progress=False)

    with pytest.raises(mc.InputError, match="inferred as a void"):
        run(model, north)
    with pytest.raises(mc.InputError, match=r"at redshift 0\.5, but"):
        run(model, whole)
    run(model.replace(scale_factor=1.0), north, max_empty_fraction=1)
    assert len(run(model, north).saved()) == 1  # a stored run resumes
