"""The objects that a config describes, and what the commands do with them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from manticore.ares.posterior import Ares
from manticore.ares.sweeps import Messenger
from manticore.arrays import Array
from manticore.config.derived import COARSEST_GRID
from manticore.config.exponents import holds_linear_biases, read_exponents
from manticore.config.laws import Laws, collapses_groups, has_surroundings
from manticore.config.loading import config_text, config_values
from manticore.config.quantities import coordinate, length
from manticore.config.resuming import as_stored, require_same_spectrum
from manticore.config.schema import Config, GravitySection, PriorsSection
from manticore.config.surveys import Surveys
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import SOLVERS
from manticore.devices import get_device
from manticore.errors import require, require_choice, require_count, require_file
from manticore.forward import ForwardModel, Gravity
from manticore.forward.cost import gradient_work
from manticore.forward.gravity import GRAVITY_MODELS
from manticore.grid import Grid
from manticore.interop.borg_chains import BorgSample
from manticore.interop.borg_import import import_borg
from manticore.parallel import ALONE, Ranks, Teams
from manticore.posterior import MomentPrior, Posterior, PowerPrior, PriorTerm, Surroundings, Target
from manticore.runs import Plan, Run, Stage, cost, files, sample
from manticore.runs.directory import require_same_run
from manticore.sampling import HMC, MCLMC
from manticore.storage import describe, file_digest
from manticore.survey import Survey
from manticore.survey.cuts import describe_cuts
from manticore.survey.datasets import locate
from manticore.survey.selection_function import AnySelection

SAMPLERS: dict[str, HMC | MCLMC | Messenger] = {
    "mclmc": MCLMC(),
    "mclmc-adjusted": MCLMC(adjusted=True, target_acceptance=0.7),
    "hmc": HMC(),
    "ares": Messenger(),
}
_WARMUP_SIMULATIONS = 100
"""At most this many simulations calibrate a warm-up stage whose model is not the final one."""


class Job:
    """Checks all that is cheap to check at once. The survey is read when it is first needed, which
    is at once if its epoch depends on a file.

    Several `ranks` can only `run`.
    """

    def __init__(self, config: Config, ranks: Ranks = ALONE) -> None:
        self.config, sampler = config, config.sampler
        self._config_text = config_text(config_values(config))
        self._converts_biases = True
        changes = config.cosmology.given()
        self.cosmology = Cosmology.named(changes.pop("name", config.cosmology.name), **changes)
        centre = [coordinate(text, self.cosmology.h) for text in config.grid.centre]
        self.grid = Grid(config.grid.n, length(config.grid.box, self.cosmology.h), centre)

        self.laws = Laws(config)

        require_choice("sampler", sampler.kind, SAMPLERS)
        default = SAMPLERS[sampler.kind]
        self.sampler = replace(
            default, **sampler.model_dump(include=set(vars(default)), exclude_none=True)
        )
        self._is_ares = isinstance(default, Messenger)
        if self._is_ares:
            _require_only_ares(config)
        self.plan = Plan(seed=config.seed, **sampler.model_dump(include=set(vars(Plan()))))
        self._stage_ends = self.plan.stage_ends([stage.fraction for stage in sampler.stages])
        self.teams = Teams.for_chains(ranks, self.plan.chains, config.parallel.ranks_per_chain)

        self._models: dict[tuple[Grid, Gravity], ForwardModel] = {}
        survey = config.survey.model_copy(update={"collapse_groups": collapses_groups(config)})
        self._surveys = Surveys(survey, self.cosmology, self.teams.slabs)
        gravity = GravitySection(kind="linear") if self._is_ares else config.gravity
        self.model = self._model(gravity)
        self._stage_models = [
            self._model(gravity.model_copy(update=stage.gravity.given()), stage.coarsening)
            for stage in sampler.stages
        ]

    @property
    def selection(self) -> AnySelection:
        """Which galaxies the survey can see, and its sub-catalogues."""
        return self._surveys.selection

    @property
    def mock_model(self) -> ForwardModel:
        """That of `gravity` and `forward`, which ARES uses for nothing else."""
        return self._model(self.config.gravity)

    @property
    def survey(self) -> Survey:
        """The catalogue's counts and responses on the final grid."""
        return self._surveys.on(self.grid)

    @property
    def least_memory(self) -> int:
        """The bytes that its models and chains need on the host, before any survey is read."""
        return cost.memory_bytes(list(self._models.values()), self.plan, teams=self.teams)["cpu"]

    @cached_property
    def posterior(self) -> Target:
        """The final posterior, which the run samples after its warm-up."""
        return self.ares if self._is_ares else self._posterior(self.model, self.config.priors)

    @cached_property
    def ares(self) -> Ares:
        """ARES's posterior for this survey, whichever sampler the config names."""
        config = self.config
        options = config.ares.model_dump(exclude_none=True)
        return Ares(self.survey, device=config.device, dtype=config.dtype, **options)

    def held(self, subcatalogues: Array) -> dict[str, Array]:
        """The galaxy parameters that the config fixes, for those of the selection's."""
        source = self.config.galaxies.exponents
        if source is None:
            return {}
        return {
            "alpha": read_exponents(source, self.selection, subcatalogues, self._converts_biases)
        }

    @cached_property
    def stages(self) -> list[Stage]:
        """The first parts of the warm-up, each with its own posterior."""
        stages = []
        for stage, model in zip(self.config.sampler.stages, self._stage_models, strict=True):
            priors = self.config.priors.model_copy(update=stage.priors.given())
            posterior = self.ares if self._is_ares else self._posterior(model, priors)
            stages.append(Stage(posterior, stage.fraction, stage.sample_parameters))
        return stages

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The SHA-256 hash of each input file."""
        spectrum = self.config.cosmology.spectrum
        locations = self._surveys.locations + self.laws.locations
        locations += [] if spectrum in SOLVERS else [spectrum]
        return self.teams.everyone.on_root(lambda: {x: file_digest(locate(x)) for x in locations})

    def check(self) -> dict[str, Any]:
        """What was read, cut and kept, and what the run would need; ready for JSON."""
        posteriors = [*(stage.posterior for stage in self.stages), self.posterior]
        work = np.array([gradient_work(posterior.model) for posterior in posteriors])
        stages = [*self.stages, Stage(self.posterior, 1.0)]
        per_iteration = [cost.iteration_work(stage, self.sampler, self.plan) for stage in stages]
        ends = [0, *self._stage_ends[:-1], self.plan.warmup + self.plan.first_goal * self.plan.thin]
        sampling = self.plan.chains * np.diff(ends) @ per_iteration
        simulations = [
            max(
                (
                    p.simulations
                    for p in getattr(posterior, "priors", ())
                    if isinstance(p, MomentPrior)
                ),
                default=0,
            )
            for posterior in posteriors
        ]
        model, ridges = self.posterior.model, self.plan.ridge_count(self.posterior)
        models = [posterior.model for posterior in posteriors]
        memory = cost.memory_bytes(models, self.plan, ridges, wanted=self.posterior.needs)
        available = {name: get_device(name).total_memory() for name in memory}
        rate = cost.seconds_per_work(model)
        box, centre = self.survey.fitting_box
        schechter = getattr(self.selection, "luminosity_function", None)
        return self.posterior.survey.summary() | {
            "suggested_grid": {
                "box": f"{box:.0f} Mpc/h",
                "centre": [f"{x:z.0f} Mpc/h" for x in centre],
            },
            "scale_factor": model.scale_factor,
            "schechter": schechter and asdict(schechter),
            "memory_bytes": memory,
            "total_memory_bytes": available,
            "fits_in_memory": all(memory[name] <= available[name] for name in memory),
            "disk_bytes": cost.disk_bytes(self.posterior, self.plan, ridges),
            "work": "sweep" if self._is_ares else "gradient",
            "seconds_per_gradient": rate * work[-1],
            "estimated_seconds": rate * float(sampling + 0.45 * work @ simulations),
        }

    def run(
        self, directory: str | Path, *, max_time: float | None = None, progress: bool = True
    ) -> Run:
        """Starts or resumes the run. With `progress`, it first says which galaxies it left out."""
        return self._for_run(Path(directory))._run(Path(directory), max_time, progress)

    def _for_run(self, directory: Path) -> Job:
        """This job; or, if `directory` holds a run, one that keeps what that run decided."""
        everyone = self.teams.everyone
        if not everyone.on_root(files.header_path(Path(directory)).exists):
            return self
        run = Run(Path(directory))
        require_same_spectrum(self.cosmology, run)
        job = type(self)(as_stored(self.config, run), everyone)
        job._config_text = self._config_text
        job._converts_biases = not holds_linear_biases(run, self.config.galaxies.exponents)
        return job

    def _run(self, directory: Path, max_time: float | None, progress: bool) -> Run:
        started = time.monotonic()
        cost.require_memory(list(self._models.values()), self.plan, teams=self.teams)
        settings = describe({**self.model.describe(), "plan": self.plan})
        self.teams.everyone.on_root(lambda: require_same_run(directory, settings))
        inputs = self.inputs  # first, so that only one rank downloads them
        summary = self.posterior.survey.summary() | {"scale_factor": self.model.scale_factor}
        if progress and self.teams.everyone.is_root:
            print(*describe_cuts(summary), sep="\n", flush=True)
        return sample(
            self.posterior,
            directory,
            self.plan,
            sampler=self.sampler,
            stages=self.stages,
            starts=[BorgSample.read(Path(path)).noise for path in self.config.sampler.start],
            progress=progress,
            truth=self._truth(),
            config=self._config_text,
            inputs=inputs,
            teams=self.teams,
            max_time=None if max_time is None else max_time - (time.monotonic() - started),
        )

    def import_borg(self, chains: Sequence[Path], directory: Path, first: int, every: int) -> Run:
        """The priors on the field play no part."""
        job = self._for_run(directory)
        posterior = job.ares if job._is_ares else job._posterior(job.model, PriorsSection())
        provenance: dict[str, Any] = {"config": job._config_text, "inputs": job.inputs}
        return import_borg(posterior, chains, directory, first=first, every=every, **provenance)

    def wiener(self) -> dict[str, Array]:
        """The Wiener mean's `density` and `velocity`. The biases are the exponents, if there are
        any."""
        ares, theta = self.ares, self.ares.initial_theta()
        if (source := self.config.galaxies.exponents) is not None:
            theta[1] = read_exponents(source, self.selection, ares.survey.active, convert=False)
        model = ares.model
        noise = model.isotropic.filter(
            ares.wiener_mean(theta), np.append(0, 1 / model.amplitude[1:])
        )
        return {name: model.device.to_host(field) for name, field in model.fields(noise).items()}

    @cached_property
    def _epoch(self) -> float:
        if (given := self.config.forward.scale_factor) is not None:
            return given
        return self.teams.everyone.on_root(lambda: self._surveys.scale_factor(self.grid))

    def _model(self, section: GravitySection, coarsening: int = 1) -> ForwardModel:
        require_count("coarsening", coarsening)
        n = max(self.grid.n // coarsening, min(self.grid.n, COARSEST_GRID))
        grid = replace(self.grid, n=n)
        kinds = {name.lower(): kind for name, kind in GRAVITY_MODELS.items()}
        require_choice("gravity", section.kind, kinds)
        require(section.kind == "lpt" or not section.light_cone, 'A light cone needs kind = "lpt".')
        kind = kinds[section.kind]
        gravity: Gravity = kind(**section.model_dump(include={x.name for x in fields(kind)}))
        if (grid, gravity) not in self._models:
            config = self.config
            options = config.forward.model_dump(exclude_none=True)
            options |= config.model_dump(include={"device", "dtype"})
            gibibytes = options.pop("memory_gib", None)
            if self._is_ares and section.kind == "linear":
                options = {name: options[name] for name in ("device", "dtype")}
            elif not config.gravity.light_cone:
                options["scale_factor"] = 1.0 if section.light_cone else self._epoch
            options["memory"] = None if gibibytes is None else gibibytes * 2**30
            options["slabs"] = self.teams.slabs
            self._models[grid, gravity] = ForwardModel(grid, self.cosmology, gravity, **options)
        return self._models[grid, gravity]

    def _posterior(self, model: ForwardModel, section: PriorsSection) -> Posterior:
        survey = self._surveys.on(model.grid)
        priors: list[PriorTerm] = (
            [PowerPrior(model, section.power_strength)] if section.power else []
        )
        if section.moments:
            size = section.moment_simulations
            size = size if model is self.model else min(size, _WARMUP_SIMULATIONS)
            priors.append(MomentPrior(model, survey, gamma=section.moment_gamma, simulations=size))
        laws: dict[str, Any] = self.laws.of_galaxies | {"primordial": self.laws.primordial}
        laws |= {"held": self.held(survey.active), "surroundings": self._surroundings}
        return Posterior(model, survey, **laws, priors=priors)

    @cached_property
    def _surroundings(self) -> Surroundings | None:
        if not has_surroundings(self.config):
            return None
        return Surroundings(self.survey, beyond_box=self.config.surroundings.beyond_box)

    def _truth(self) -> dict[str, Any] | None:
        """A mock's fields, as long as the config still has the mock's catalogue and grid."""
        survey = self.config.survey
        if not survey.truth:
            return None
        require_file(Path(survey.truth))
        with files.reading(Path(survey.truth)) as file:
            truth, catalogue = (
                files.read_tree(file, self.teams.slabs),
                file.attrs["catalogue_sha256"],
            )
        same_grid = (
            Grid(truth["noise"].shape[-1], truth.pop("box"), truth.pop("centre")) == self.grid
        )
        return truth if same_grid and catalogue == self.inputs[survey.catalogue] else None


def _require_only_ares(config: Config) -> None:
    require(
        not (config.priors.power or config.priors.moments),
        "ARES samples the spectrum, so priors.power and priors.moments must be false.",
    )
    require(
        all(s.given().keys() <= {"fraction", "sample_parameters"} for s in config.sampler.stages),
        "With ARES, a stage has only the keys fraction and sample_parameters.",
    )
    primordial = config.primordial.f_nl or config.primordial.sigma8
    require(
        not (primordial or config.galaxies.foregrounds or config.forward.redshift_error),
        "ARES has no model of f_nl, sigma8, foregrounds or redshift errors.",
    )
