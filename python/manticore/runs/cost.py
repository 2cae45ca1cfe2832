"""The memory, disk and time that a run needs."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence, Set

import numpy as np

from manticore.compiled import core
from manticore.devices import get_device
from manticore.forward import OBSERVED_DENSITY, ForwardModel, Painted
from manticore.forward.cost import gradient_work
from manticore.grid import Grid
from manticore.parallel import ONE_TEAM, Teams
from manticore.posterior import Target
from manticore.randomness import stream, white_noise
from manticore.runs.plan import Plan, Stage
from manticore.sampling import Sampler, Scheme
from manticore.sampling.schemes import moves_of

_INTERPRETER_BYTES = 400 * 2**20
_MOMENT_BYTES = 7 * 2 * 8  # for each voxel: a float64 mean and variance of seven fields
_STATE_FIELDS = 7  # the position, the momentum, and the preconditioner with its record
_WORKING_FIELDS = 40
_FIELDS_PER_PAINTED = 14  # for each further component: what terms and surroundings work with
_PROBE_GRID = 48
_PROBE_ZOOM = 10  # voxels


def memory_bytes(
    models: Sequence[ForwardModel],
    plan: Plan,
    ridges: int = 0,
    teams: Teams = ONE_TEAM,
    wanted: Set[Painted] = frozenset(),
) -> dict[str, int]:
    """What a run needs on each of this rank's devices, by name.

    One model is live at a time, and paints the `wanted` fields as well as the density. A chain's
    state is on the model's device, and its running moments are on the host.
    """
    real, voxels = models[0].dtype.itemsize, max(math.prod(model.shape) for model in models)
    chains = len(teams.share(range(plan.chains)))
    needs = {"cpu": _INTERPRETER_BYTES + (60 + chains * _MOMENT_BYTES) * voxels}
    fields = _WORKING_FIELDS + 5 * ridges + chains * (_STATE_FIELDS + ridges)
    fields += _FIELDS_PER_PAINTED * sum(
        math.prod(x.components) for x in wanted - {OBSERVED_DENSITY}
    )
    working = (
        max(model.bytes_for({OBSERVED_DENSITY, *wanted}) + model.map_bytes for model in models)
        + (fields * real + 32) * voxels
    )
    return needs | {models[0].device.name: needs.get(models[0].device.name, 0) + working}


def require_memory(
    models: Sequence[ForwardModel],
    plan: Plan,
    ridges: int = 0,
    teams: Teams = ONE_TEAM,
    wanted: Set[Painted] = frozenset(),
) -> None:
    """Raises unless `memory_bytes` fits on each device."""
    for name, size in memory_bytes(models, plan, ridges, teams, wanted).items():
        get_device(name).require_memory(size, "The run")


def disk_bytes(posterior: Target, plan: Plan, ridges: int = 0) -> int:
    """The size of a finished run, with room to write one more checkpoint.

    A sample holds the noise, the density, three velocities, and perhaps the initial density.
    """
    model = posterior.model
    sample = (5 if posterior.is_periodic else 6) * model.dtype.itemsize * model.grid.size
    checkpoint = ((_STATE_FIELDS + ridges) * model.dtype.itemsize + _MOMENT_BYTES) * model.grid.size
    return plan.chains * plan.first_goal * sample + (2 * plan.chains + 1) * checkpoint


def iteration_work(stage: Stage, sampler: Sampler | Scheme, plan: Plan) -> float:
    """The typical cost of an iteration, in the units of `gradient_work`."""
    return sum(move.work() for move in moves_of(sampler, stage.posterior, plan.move_options(stage)))


def seconds_per_work(model: ForwardModel) -> float:
    """The time of one unit of `gradient_work`, from timing a smaller model of the same kind."""
    particles = max(_PROBE_GRID, 2 * core.thread_count()) if model.device.name == "cpu" else 128
    least = math.ceil(_PROBE_ZOOM / getattr(model.gravity, "zoom", 1))
    n = min(model.grid.n, max(particles // model.particle_factor, least))
    probe = model.replace(grid=Grid(n, n * model.grid.spacing))
    noise, times = white_noise(stream(0, "probe"), probe.grid.shape), []
    for _ in range(3):
        start = time.perf_counter()
        density, pullback = probe.vjp(noise)
        pullback(density)
        model.device.synchronise()
        times.append(time.perf_counter() - start)
    return float(np.min(times)) / gradient_work(probe)
