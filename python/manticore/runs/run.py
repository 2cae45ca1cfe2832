"""Reading a run, whether or not it is still being written."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.spectra import Tabulated
from manticore.errors import require, require_choice, require_count
from manticore.forward import ForwardModel, Linear
from manticore.forward.gravity import GRAVITY_MODELS
from manticore.forward.model import OPTIONS
from manticore.galaxies.model import GALAXIES
from manticore.grid import Grid
from manticore.posterior import Parameter
from manticore.posterior.priors.moments import NAMES as MOMENTS
from manticore.runs import files, migration
from manticore.runs.plan import Plan
from manticore.runs.running import RunningMoments
from manticore.runs.sphere_means import RADII
from manticore.sampling import Transition
from manticore.sampling.diagnostics import MIN_DRAWS, for_arviz, remembered_rhat_and_ess
from manticore.terms.primordial import PRIMORDIAL

SampleIndex = tuple[int, int]
"""A chain, and a sample's number in it."""

_Item = TypeVar("_Item")
_SUMMARIES = ("theta", "expected_totals", "bias_curves")
_ARVIZ_NAMES = {"acceptance": "acceptance_rate", "gradients": "n_steps"}


@dataclass(frozen=True)
class ChainProgress:
    """A chain's iterations and samples so far, the time that they took, and the time left."""

    iteration: int = 0
    samples: int = 0
    planned_samples: int = 0
    seconds: float = 0.0
    seconds_left: float | None = None


def evenly_spread(samples: list[_Item], most: int | None) -> list[_Item]:
    """Up to `most` of the samples, at equal intervals; or with None, all of them."""
    if most is None:
        return samples
    require_count("The number of samples", most)
    count = min(most, len(samples))
    return [samples[(2 * i + 1) * len(samples) // (2 * count)] for i in range(count)]


def extended(
    chosen: Iterable[SampleIndex], saved: list[SampleIndex], count: int
) -> list[SampleIndex]:
    """Keeps those `chosen`, and adds the saved samples farthest from them, up to `count`."""
    chosen = list(chosen)
    if count and not chosen:
        return evenly_spread(saved, count)

    def isolation(index: SampleIndex) -> int:
        return min((abs(index[1] - i) for chain, i in chosen if chain == index[0]), default=10**9)

    while len(chosen) < count and (others := sorted(set(saved) - set(chosen))):
        chosen.append(max(others, key=isolation))
    return chosen


def open_run(directory: str | Path) -> Run:
    """Opens the run in `directory`. That reads little, and is safe while the run goes on."""
    return Run(Path(directory))


class Run:
    """A run on disk. Each call reads the chains as of their latest checkpoints, and only `samples`
    reads the samples' files.

    settings: all that defines the run.
    blocks: the priors of the sampled parameters, by the name of their block.
    pinned: the columns in which a parameter never moves, by the parameter's name.
    has_initial_conditions: whether its noise is the start of a simulation, and not today's density.
    config, inputs: the config's text and the input files' SHA-256 hashes, for a run that had them.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        require(files.header_path(directory).is_file(), f"There is no run in {directory}.")
        with files.reading(files.header_path(directory)) as header:
            attributes = migration.header_attributes(header)
            self.grid = Grid(**files.read_tree(header["grid"]))
            self.has_truth = "truth" in header
        self.settings: dict[str, Any] = json.loads(attributes["settings"])
        self._survey: str = attributes.get("survey", "")
        self.blocks = {
            name: [Parameter(**prior) for prior in priors]
            for name, priors in json.loads(attributes["blocks"]).items()
        }
        self.pinned: dict[str, list[int]] = json.loads(attributes["pinned"])
        self.has_initial_conditions = bool(attributes["has_initial_conditions"])
        self.config: str = attributes["config"]
        self.inputs: dict[str, str] = json.loads(attributes["input_sha256"])
        self._said_missing = False
        self._first_plan = Plan(**self.settings["plan"], samples=int(attributes["planned_samples"]))

    @property
    def plan(self) -> Plan:
        """The run's plan, with the number of samples that was last asked for."""
        extended = max(chain.planned_samples for chain in self.progress())
        return replace(self._first_plan, samples=extended or self._first_plan.samples)

    @cached_property
    def survey(self) -> dict[str, Any]:
        """What was read, cut and kept of the galaxy catalogue. It raises if the run has none."""
        require(self._survey, f"The run in {self.directory} has no galaxy survey.")
        summary: dict[str, Any] = json.loads(self._survey)
        return summary

    @property
    def parameters(self) -> list[Parameter]:
        """The priors of the sampled galaxy parameters. `draws` has their values."""
        return self.blocks.get(GALAXIES, [])

    @property
    def is_pooled(self) -> bool:
        """Whether its galaxy model is `PooledModel`, whose parameters have one column in all."""
        return "pooled" in self.settings

    @property
    def is_periodic(self) -> bool:
        """Whether its fields lack the flows and the density that come from beyond the box."""
        return not self.settings.get("surroundings", {}).get("beyond_box")

    @property
    def primordial(self) -> list[Parameter]:
        """The priors of f_NL and σ₈, where those are sampled. `draws` has their values."""
        return self.blocks.get(PRIMORDIAL, [])

    def require_samples(self, found: object) -> None:
        """Raises if `found`, a list or a count of this run's samples, is empty."""
        require(found, f"The run in {self.directory} has no samples yet.")

    def require_initial_conditions(self, job: str) -> None:
        """Raises unless the run `has_initial_conditions`, which the named `job` needs."""
        require(
            self.has_initial_conditions,
            f"{job} needs initial conditions, but an ARES run samples only today's density.",
        )

    @cached_property
    def subcatalogues(self) -> list[dict[str, Any]]:
        """The sub-catalogues in the posterior, in the order of every per-sub-catalogue array."""
        return [entry for entry in self.survey["subcatalogues"] if entry["status"] == "used"]

    def progress(self) -> list[ChainProgress]:
        """How far each chain has come."""
        chains = [ChainProgress()] * self._first_plan.chains
        for index, file in self._checkpoints():
            chains[index] = ChainProgress(
                *(file.attrs[f.name].item() for f in fields(ChainProgress))
            )
        return chains

    def mean(self, field: str) -> Array:
        """The mean of a field over the saved samples of all chains. The fields are the four of
        `samples`, and "expected_counts" [galaxies per voxel]."""
        return self._moments(field).mean

    def std(self, field: str) -> Array:
        """The sample standard deviation, over the saved samples of all chains."""
        return self._moments(field).std

    @cached_property
    def cosmology(self) -> Cosmology:
        """The run's cosmology. It has the stored spectrum, so needs no Boltzmann code or table."""
        spectrum = Tabulated(self.read("spectrum/k"), self.read("spectrum/power"))
        return Cosmology(
            **self.settings["cosmology"] | {"spectrum": spectrum, "sigma8": None, "a_s": None}
        )

    def model(self, **changes: Any) -> ForwardModel:
        """The run's forward model, on the CPU unless `changes` to its arguments say otherwise."""
        arguments = {name: self.settings[name] for name in OPTIONS if name in self.settings}
        if "gravity" not in changes:
            gravity = dict(self.settings["gravity"])
            kind = gravity.pop("kind")
            require(
                kind in GRAVITY_MODELS,
                f"The run has its own gravity, {kind}. Pass it as `gravity`.",
            )
            arguments["gravity"] = GRAVITY_MODELS[kind](**gravity)
        arguments |= {"grid": self.grid, "cosmology": self.cosmology, **changes}
        return ForwardModel(**arguments)

    def saved(self, most: int | None = None) -> list[SampleIndex]:
        """The chain and number of each saved sample, or of `most` of them, evenly spread. Those
        whose files have been deleted are left out, which it says once."""
        present, missing = self._inventory()
        if missing and not self._said_missing:
            self._said_missing = True
            first = files.sample_path(self.directory, *missing[0])
            print(
                f"The files of {len(missing)} of the run's {len(present) + len(missing)} samples "
                f"are missing, such as {first}. The others are used. Raise sampler.samples to "
                "draw more.",
                file=sys.stderr,
            )
        return evenly_spread(present, most)

    def missing(self) -> list[SampleIndex]:
        """The samples whose files have been deleted. `mean` and `std` still include them."""
        return self._inventory()[1]

    def independent(self, most: int | None = None) -> list[SampleIndex]:
        """As many saved samples as the median observed voxel has effective ones, up to `most`."""
        draws = self.draws("voxel_density")
        ess = np.median(remembered_rhat_and_ess(draws)[1]) if draws.shape[1] >= MIN_DRAWS else 1
        count = max(int(ess), 1)
        return self.saved(count if most is None else min(count, most))

    def samples(self, field: str, which: Iterable[SampleIndex] | None = None) -> Iterator[Array]:
        """Yields one array of each saved sample, chain after chain, or of those in `which`.

        `field` is "noise", "initial_density", "density" or "velocity" [km/s, shape (3, n, n, n)],
        or else one of the terms' records, such as "theta".
        """
        if field not in files.FIELDS:
            require_choice("field", field, dict.fromkeys([*files.FIELDS, *self._records()]))
        if field != "initial_density" or not self.is_periodic:
            return self._stored_samples(field, which)
        if not self.has_initial_conditions:
            return self._stored_samples("density", which)
        model = self.model(gravity=Linear(), rsd=False)
        return map(model.initial_density, self._stored_samples("noise", which))

    def has(self, name: str) -> bool:
        """Whether run.h5 has that dataset or group."""
        with files.reading(files.header_path(self.directory)) as header:
            return name in header

    def read(self, name: str) -> Array:
        """A dataset of run.h5, such as "survey/counts" or "truth/density"."""
        with files.reading(files.header_path(self.directory)) as header:
            lacking = "galaxy survey" if "survey/" in name and not self._survey else f"'{name}'"
            require(name in header, f"The run has no {lacking}.")
            return np.asarray(header[name])

    def iterations(self) -> dict[str, Array]:
        """What each iteration recorded, warm-up included, with shape (chains, iterations, ...).

        It ends where the shortest chain does.
        """
        traces = [files.read_tree(file["trace"]) for _, file in self._checkpoints()]
        if len(traces) < self._first_plan.chains:
            return {}
        length = min(len(trace["log_posterior"]) for trace in traces)
        names = [name for name in traces[0] if all(name in trace for trace in traces)]
        return {name: np.stack([trace[name][:length] for trace in traces]) for name in names}

    def draws(self, name: str) -> Array:
        """One entry of `iterations` after the warm-up. It is empty until every chain has begun."""
        return self.iterations().get(name, np.empty((0, 0)))[:, self._first_plan.warmup :]

    def trace(self) -> Any:
        """Every iteration after the warm-up, thinned or not, for ArviZ: an `InferenceData`, or from
        ArviZ 1.0 a `DataTree`."""
        draws = {name: x[:, self._first_plan.warmup :] for name, x in self.iterations().items()}
        require(draws and draws["log_posterior"].size, "The run has not finished its warm-up.")
        statistics = {
            _ARVIZ_NAMES.get(f.name, f.name): draws.pop(f.name) for f in fields(Transition)
        }
        statistics["diverging"] = statistics["diverging"].astype(bool)
        statistics["lp"] = draws.pop("log_posterior")
        # ArviZ keeps the name `log_likelihood` for pointwise values.
        draws["total_log_likelihood"] = draws.pop("log_likelihood")
        dims = {parameter.name: ["subcatalogue"] for parameter in self.parameters}
        dims |= {"noise_power": ["k"], "voxel_density": ["voxel"], "largest_modes": ["mode"]}
        dims |= {"power": ["k"], "moment_scores": ["moment", "subcatalogue"]}
        dims |= {"bulk_flow": ["radius", "axis"], "mean_density": ["radius"]}
        coords = {
            "radius": self.grid.box * np.array(RADII),
            "axis": list("xyz"),
            "subcatalogue": [entry["name"] for entry in self.subcatalogues] if self._survey else [],
            "k": self.read("shells/k"),
            "voxel": self.read("survey/probe_voxels"),
            "moment": list(MOMENTS),
        }
        return for_arviz({"posterior": draws, "sample_stats": statistics}, dims, coords)

    def _checkpoints(self) -> Iterator[tuple[int, Any]]:
        for index in range(self._first_plan.chains):
            with files.open_checkpoint(self.directory, index) as file:
                if file:
                    yield index, file

    def _inventory(self) -> tuple[list[SampleIndex], list[SampleIndex]]:
        drawn = [(chain, i) for chain, p in enumerate(self.progress()) for i in range(p.samples)]
        found = set(self.directory.glob("chain-*/sample-*.h5"))
        lost = {index for index in drawn if files.sample_path(self.directory, *index) not in found}
        return [index for index in drawn if index not in lost], sorted(lost)

    def _records(self) -> list[str]:
        for index in self.saved(1):
            with files.reading(files.sample_path(self.directory, *index)) as file:
                return list(file)
        return list(_SUMMARIES)

    def _stored_samples(self, name: str, which: Iterable[SampleIndex] | None) -> Iterator[Array]:
        for chain, index in self.saved() if which is None else which:
            with files.reading(files.sample_path(self.directory, chain, index)) as file:
                values = file[name][...]
            yield values

    def _moments(self, field: str) -> RunningMoments:
        averaged = [name for _, file in self._checkpoints() for name in file["moments"]]
        require_choice("field", field, dict.fromkeys([*files.FIELDS, *(averaged or [field])]))
        chains = (
            RunningMoments(int(file.attrs["samples"]), **files.read_tree(file["moments"][field]))
            for _, file in self._checkpoints()
            if file.attrs["samples"]
        )
        pooled = next(chains, None)
        self.require_samples(pooled)
        assert pooled
        for chain in chains:
            pooled.merge(chain)
        return pooled
