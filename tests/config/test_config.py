import tomllib

import pytest

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.loading import config_text, config_values, validated
from manticore.config.quantities import length, seconds
from manticore.presets import PRESETS
from support import SMALL_CONFIG


def test_quantities_carry_their_units():
    assert length("1000 Mpc", 0.681) == length("1 gpc", 0.681) == pytest.approx(681)
    assert (
        length("681 Mpc/h", 0.5)
        == length("6.81e2 h^-1 Mpc", 0.5)
        == length("681Mpc / h", 0.5)
        == 681
    )
    assert [seconds(text) for text in ("90s", "2h", "1h 30min", "0.5d")] == [90, 7200, 5400, 43200]
    with pytest.raises(mc.InputError, match="needs its unit"):
        seconds("30")


def test_the_yardstick_has_its_fixed_model():
    job = Job(load_config("manticore-quick"))
    assert job.grid == mc.Grid(64, 500 * 0.681)
    assert job.model.gravity == mc.BullFrog(steps=5, force_factor=2)
    assert (job.model.particle_factor, job.model.assignment, job.model.rsd) == (1, "tsc", True)
    assert (job.laws.of_galaxies["bias"], job.laws.of_galaxies["likelihood"]) == (
        mc.SigmoidDoublePowerLaw(),
        mc.GeneralisedPoisson(),
    )
    assert (job.plan.chains, job.config.survey.max_distance) == (2, "200 Mpc")
    priors = job.config.priors
    assert (priors.power, priors.power_strength, priors.moments, priors.moment_gamma) == (
        True,
        100,
        True,
        0.5,
    )


@pytest.mark.parametrize(
    ("name", "n", "voxel"),
    [("manticore-local", 256, 3.9), ("manticore-local-lo", 128, 7.8), ("manticore-mini", 128, 3.9)],
)
def test_the_papers_presets(name, n, voxel):
    job = Job(load_config(name))
    assert (job.grid.n, round(job.grid.spacing / 0.681, 1)) == (n, voxel)
    assert job.model.gravity == mc.COLA(steps=20, force_factor=4)
    assert (job.plan.chains, job.plan.samples) == (5, 48)


@pytest.mark.parametrize("name", PRESETS)
def test_a_stored_config_loads_as_itself(name):
    config = load_config(name)
    again = validated(tomllib.loads(config_text(config_values(config))))
    assert again.model_dump() == config.model_dump()
    assert [s.gravity.given() for s in again.sampler.stages] == [
        s.gravity.given() for s in config.sampler.stages
    ]


@pytest.mark.slow
def test_stages_change_only_what_they_name(data_folder):
    changes = ["grid.n=72", "sampler.stages.2.priors.moment_gamma=2.0"]
    stages = Job(load_config("manticore-local", changes)).stages
    models = [stage.posterior.model for stage in stages]
    assert [model.gravity for model in models] == [mc.LPT(2)] + [mc.COLA(20, 2)] * 3
    assert [model.grid.n for model in models] == [32, 32, 36, 72]
    assert [stage.posterior.priors[1].gamma for stage in stages[1:]] == [0.5, 2, 0.5]


def test_each_kind_of_sampler_has_its_own_defaults():
    def sampler(*changes):
        return Job(load_config("2mpp-quick", changes)).sampler

    assert sampler() == mc.MCLMC()
    assert sampler("sampler.kind=HMC", "sampler.max_steps=9") == mc.HMC(9)
    assert sampler("sampler.kind=mclmc-adjusted") == mc.MCLMC(adjusted=True, target_acceptance=0.7)
    assert not sampler("sampler.preconditioned=false").preconditioned


def test_the_memory_budget_limits_the_stored_steps():
    lean, limited, roomy = (
        Job(
            load_config("2mpp-quick", ["gravity.steps=5", f"forward.memory_gib={size}"])
        ).model.bytes
        for size in (0, 0.08, 1)
    )
    assert lean < limited <= 0.08 * 2**30 < roomy


def test_paths_follow_the_file_or_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs" / "a.toml").write_text("\ufeff" + SMALL_CONFIG)
    monkeypatch.chdir(tmp_path)
    assert load_config("configs/a.toml").survey.catalogue == str(
        tmp_path / "configs" / "galaxies.csv"
    )
    changes = [
        "survey.catalogue=my file.csv",
        "survey.flux_bins.0.faint=12",
        "survey.max_distance=none",
    ]
    survey = load_config("configs/a.toml", changes).survey
    assert (survey.catalogue, survey.flux_bins[0].faint) == (str(tmp_path / "my file.csv"), 12)
    assert survey.max_distance is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("grid.box=500", "grid.box: A length needs its unit"),
        ("grid.size=5", "Unknown key 'size'"),
        ("sampler.warmpu=5", "Did you mean 'warmup'"),
        ("gravity.kind=bulfrog", "Did you mean 'bullfrog'"),
        ("sampler.chains=0", "chains must be a whole number of at least 1"),
        ("sampler.chains=two", "sampler.chains: Input should be a valid integer"),
        ("grid=none", "grid is missing"),
        ("grid.n.x=3", "no 'grid.n.x'"),
        ("grid.n", "key=value"),
        ("sampler.kind=mclcm", "mclmc"),
        ("sampler.target_ess=0", "target_ess must be positive"),
        ("sampler.stages.0.coarsening=0", "coarsening"),
        ("sampler.stages.0.fraction=0.9", "a tenth of the warm-up"),
        ("grid.n=50000", "GiB of memory"),
    ],
)
def test_a_bad_setting_names_its_cause(change, message):
    with pytest.raises(mc.InputError, match=message):
        Job(load_config("2mpp-quick", [change]))
