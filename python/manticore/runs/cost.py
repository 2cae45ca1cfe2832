"""The memory, disk and time that a run needs."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

import numpy as np

from manticore.ares.messenger import Messenger
from manticore.compiled import core
from manticore.devices import get_device
from manticore.forward import ForwardModel
from manticore.forward.cost import gradient_work
from manticore.grid import Grid
from manticore.parallel import ONE_TEAM, Teams
from manticore.posterior import Posterior, Target
from manticore.randomness import stream, white_noise
from manticore.runs.plan import Plan
from manticore.sampling import Sampler

_INTERPRETER_BYTES = 400 * 2**20
_MOMENT_BYTES = 7 * 2 * 8  # for each voxel: a float64 mean and variance of seven fields
_STATE_FIELDS = 7  # the position, the momentum, and the preconditioner with its record
_WORKING_FIELDS = 40
_PROBE_GRID = 48
_PROBE_ZOOM = 10  # voxels
_SWEEP_OVERHEAD = 1e7


def memory_bytes(
    models: Sequence[ForwardModel], plan: Plan, ridges: int = 0, teams: Teams = ONE_TEAM
) -> dict[str, int]:
    """What a run needs on each of this rank's devices, by name.

    One model is live at a time. A chain's state is on the model's device, and its running moments
    are on the host.
    """
    real, voxels = models[0].dtype.itemsize, max(math.prod(model.shape) for model in models)
    chains = len(teams.share(range(plan.chains)))
    needs = {"cpu": _INTERPRETER_BYTES + (60 + chains * _MOMENT_BYTES) * voxels}
    fields = _WORKING_FIELDS + 5 * ridges + chains * (_STATE_FIELDS + ridges)
    working = max(model.bytes for model in models) + (fields * real + 32) * voxels
    return needs | {models[0].device.name: needs.get(models[0].device.name, 0) + working}


def require_memory(
    models: Sequence[ForwardModel], plan: Plan, ridges: int = 0, teams: Teams = ONE_TEAM
) -> None:
    for name, size in memory_bytes(models, plan, ridges, teams).items():
        get_device(name).require_memory(size, "The run")


def sample_bytes(model: ForwardModel) -> int:
    """On disk: noise, density and three components of velocity."""
    return 5 * model.dtype.itemsize * model.grid.size


def disk_bytes(model: ForwardModel, plan: Plan, ridges: int = 0) -> int:
    checkpoint = ((_STATE_FIELDS + ridges) * model.dtype.itemsize + _MOMENT_BYTES) * model.grid.size
    return plan.chains * plan.samples * sample_bytes(model) + (2 * plan.chains + 1) * checkpoint


def iteration_work(posterior: Target, sampler: Sampler | Messenger, plan: Plan) -> float:
    """In the same units: a trajectory of typical length, and the galaxy parameters' update."""
    if isinstance(sampler, Messenger):
        return (sampler.max_steps + 4) * (gradient_work(posterior.model) + _SWEEP_OVERHEAD)
    gradients = 0.75 * getattr(sampler, "max_steps", 24) + 2
    evaluations = 50 * plan.parameter_trajectories if sampler.preconditioned else 60
    is_direct = isinstance(posterior, Posterior) and posterior.is_direct
    terms = posterior.survey.active_response.nnz if is_direct else posterior.survey.counts.nnz / 4
    steering = terms if is_direct or not sampler.preconditioned else 0
    of_terms = 60 * (gradients * (terms + 6000) + evaluations * (steering + 6000))
    return float(gradients * gradient_work(posterior.model) + of_terms)


def seconds_per_work(model: ForwardModel) -> float:
    """Times a smaller model of the same kind on this machine."""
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
