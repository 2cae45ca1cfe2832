"""Evolves a run's samples, and control boxes, from the initial conditions of `export`."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from manticore.analysis.clusters.haloes import find_haloes
from manticore.errors import require, require_count
from manticore.forward.gravity.nbody import SOFTENING, NBody, Particles
from manticore.grid import Grid
from manticore.interop.formats import InitialConditions, sample_name
from manticore.interop.initial_conditions import SimulationStart, particle_mass
from manticore.machine import require_space
from manticore.parallel import ALONE, Ranks, Teams
from manticore.resimulation.box import LEAST_RESOLUTION, positions_of, write_box
from manticore.resimulation.suite import Resimulations, directory_of, read_manifest, writing
from manticore.runs import Run, files
from manticore.runs.directory import require_unchanged
from manticore.runs.run import SampleIndex, extended
from manticore.runs.stopping import Stop, Stopper
from manticore.runs.watch import Display, next_checkpoint

DEFAULT_SAMPLES, DEFAULT_CONTROLS, MAX_CONTROLS = 10, 2, 1000
_WIDEST_SPACING = 1.4  # Mpc/h, which gives a cluster of 10¹⁴ M☉/h over 400 particles
_BOX_BYTES, _CHECKPOINT_BYTES = 8.2, 24  # on disk, for each particle


def default_resolution(run: Run) -> int:
    """The particles along each side: the least multiple of 32 that spaces them at most 1.4 Mpc/h
    apart, or the run's own n if that is more."""
    return max(32 * -int(-run.grid.box / _WIDEST_SPACING // 32), run.grid.n)


def resimulate(
    run: Run,
    out: str | Path | None = None,
    *,
    samples: int | None = None,
    controls: int | None = None,
    resolution: int | None = None,
    steps: int | None = None,
    softening: float | None = None,
    seed: int | None = None,
    device: str = "cpu",
    max_time: float | None = None,
    progress: bool = True,
    ranks: Ranks = ALONE,
) -> Resimulations:
    """Evolves samples and control boxes to today with the N-body code, and finds their haloes.

    It starts or resumes in `out`, which is by default the run's folder `resimulations`.

    samples: how many of the run's; by default its independent ones, up to 10.
    controls: boxes with random phases; by default 2. A mock's truth is resimulated too.
    resolution, seed: as for `export`. By default, particles start at most 1.4 Mpc/h apart.
    steps, softening: see `NBody`.
    max_time: in seconds. It saves and returns by about then.
    ranks: they share the boxes. Each box is on one rank.

    What is not given stays as it was last time. Only `samples` and `controls` may change.
    """
    run.require_initial_conditions("Resimulating")
    run.grid.require_centred("Resimulating")
    directory, stopper = directory_of(run, out), Stopper(max_time, Teams(ranks, ranks.size))
    given = {"resolution": resolution, "steps": steps, "softening": softening, "seed": seed}
    earlier = read_manifest(run, directory)
    settings = _Settings.resolve(run, directory, earlier.get("settings", {}), given, device)
    controls = earlier.get("controls", DEFAULT_CONTROLS) if controls is None else controls
    require_count("controls", controls, minimum=0)
    require(controls <= MAX_CONTROLS, f"There can be up to {MAX_CONTROLS} controls.")
    which = ranks.on_root(lambda: _choose(run, directory, earlier.get("samples"), samples))
    if jobs := _jobs(run, settings, which, controls, directory):
        needed = settings.resolution**3 * (_BOX_BYTES * len(jobs) + 2 * _CHECKPOINT_BYTES)
        require_space(directory, needed, "Resimulating", "Use fewer samples.")

    with stopper.deferring_signals(), writing(run, directory, ranks) as suite:
        if which:
            suite.require_alike("manticore", settings.resolution)
        ranks.on_root(
            lambda: suite.record(settings=vars(settings), samples=which, controls=controls)
        )

        own, display = ranks.share(jobs), Display(progress and ranks.is_root)
        runner = _Runner(run, settings, device, stopper, display, len(own))
        with display.bars, suppress(Stop):
            for job in own:
                runner.complete(job)
    return Resimulations(run, directory)


def unfinished(suite: Resimulations) -> int:
    """How many of the boxes that were asked for are still to do."""
    asked = suite.manifest
    if "settings" not in asked:
        return 0
    settings, which = _Settings(**asked["settings"]), asked["samples"]
    return len(_jobs(suite.run, settings, which, asked["controls"], suite.directory))


@dataclass(frozen=True)
class _Settings:
    resolution: int
    steps: int
    softening: float
    seed: int

    @classmethod
    def resolve(
        cls, run: Run, directory: Path, stored: dict[str, Any], given: dict[str, Any], device: str
    ) -> _Settings:
        """Refuses a change to the settings in use, and a job too large for the memory."""
        chosen = {name: value for name, value in given.items() if value is not None}
        if stored:
            require_unchanged(stored, stored | chosen, directory, "a suite")
        defaults: dict[str, Any] = {"steps": None, "softening": SOFTENING, "seed": 0}
        settings = cls(**defaults | {"resolution": default_resolution(run)} | stored | chosen)
        require_count("The resolution", settings.resolution, LEAST_RESOLUTION)
        job = f"Resimulating {settings.resolution}³ particles"
        settings.initial_conditions.require_fits(run, job, "Use a lower resolution.")
        simulation = settings.simulation(run, device)
        simulation.device.require_memory(simulation.bytes, job, "Use a lower resolution.")
        return replace(settings, steps=simulation.steps)

    @property
    def initial_conditions(self) -> InitialConditions:
        return InitialConditions("swift", self.resolution, seed=self.seed)

    def simulation(self, run: Run, device: str) -> NBody:
        return NBody(
            Grid(self.resolution, run.grid.box),
            run.cosmology,
            1 / (1 + self.initial_conditions.redshift),
            steps=self.steps,
            softening=self.softening,
            device=device,
        )


@dataclass(frozen=True)
class _Job:
    path: Path
    role: str
    start: Callable[[], SimulationStart]

    @property
    def checkpoint(self) -> Path:
        return self.path.with_suffix(".checkpoint")


def _choose(
    run: Run, directory: Path, planned: list[list[int]] | None, count: int | None
) -> list[SampleIndex]:
    """The samples to resimulate. For a new count, it keeps those that were begun, and adds the ones
    farthest from them."""
    earlier = [(chain, number) for chain, number in planned or ()]
    if planned is not None and count in (None, len(earlier)):
        return earlier
    if count is not None:
        require_count("samples", count, minimum=0)
    saved, chosen = run.saved(), [i for i in earlier if any(directory.glob(f"{sample_name(i)}.*"))]
    run.require_samples(saved or count == 0)
    if count is None:
        return run.independent(DEFAULT_SAMPLES)
    return extended(chosen, saved, count)


def _jobs(
    run: Run, settings: _Settings, which: Sequence[SampleIndex], controls: int, directory: Path
) -> list[_Job]:
    """The boxes still to do. One control comes first, so that an unfinished set can be analysed."""
    starts = settings.initial_conditions

    def job(name: str, role: str, start: Callable[[], SimulationStart]) -> _Job:
        return _Job(directory / f"{name}.h5", role, start)

    random = [
        job(f"control-{i:03d}", "control", partial(starts.control, run, i)) for i in range(controls)
    ]
    truth = [job("truth", "truth", partial(starts.truth, run))] if run.has_truth and which else []
    posterior = [job(sample_name(i), "sample", partial(starts.start, run, i)) for i in which]
    return [job for job in (*random[:1], *truth, *posterior, *random[1:]) if not job.path.exists()]


@dataclass
class _Runner:
    run: Run
    settings: _Settings
    device: str
    stopper: Stopper
    display: Display
    boxes: int
    finished: int = 0
    step_seconds: float = 0.0

    def complete(self, job: _Job) -> None:
        self.stopper.check(self.step_seconds)
        particles, lattice = self._evolve(job), Grid(self.settings.resolution, self.run.grid.box)
        mass = particle_mass(lattice, self.run.cosmology)
        haloes = find_haloes(
            positions_of(particles, lattice), particles["velocity"], lattice.box, mass
        )
        attributes = {"role": job.role, "source": "manticore", **vars(self.settings)}
        write_box(job.path, haloes, particles, attributes)
        job.checkpoint.unlink(missing_ok=True)
        self.finished += 1

    def _evolve(self, job: _Job) -> Particles:
        simulation = self.settings.simulation(self.run, self.device)
        if job.checkpoint.exists():
            with files.reading(job.checkpoint) as file:
                simulation.restore(files.read_tree(file), int(file.attrs["done"]))
        else:
            simulation.start(job.start().particles())

        def checkpoint() -> None:
            files.write(job.checkpoint, simulation.state(), {"done": simulation.done})

        due = next_checkpoint(time.monotonic())
        while simulation.done < simulation.steps:
            started = time.monotonic()
            simulation.advance()
            simulation.device.synchronise()
            self.step_seconds = time.monotonic() - started
            self._show(job, simulation)
            try:
                self.stopper.check(self.step_seconds)
            except Stop:
                checkpoint()
                raise
            if (started := time.monotonic()) >= due:
                checkpoint()
                due = next_checkpoint(started)
        return simulation.particles()

    def _show(self, job: _Job, simulation: NBody) -> None:
        done = self.finished * simulation.steps + simulation.done
        total = self.boxes * simulation.steps
        note = f"{job.path.stem}, step {simulation.done}/{simulation.steps}"
        self.display.show("Resimulating", done / total, note, (total - done) * self.step_seconds)
