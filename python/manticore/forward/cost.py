"""How much work a model's gradient is, for estimates of a run's time."""

from manticore.forward.gravity.integrators import ParticleGravity
from manticore.forward.gravity.particles import Zoom
from manticore.forward.model import ForwardModel


def gradient_work(model: ForwardModel) -> float:
    """The cost of one gradient of the log-posterior, in arbitrary units.

    It is a sum over voxels, particles and force cells, weighted as in the kernel benchmark.
    """
    per_voxel = 50.0
    if isinstance(model.gravity, ParticleGravity):
        schedule = model.gravity.schedule(model.cosmology.growth, model.scale_factor)
        particles, zoom = model.particle_factor**3, Zoom.of(model.setup, schedule)
        per_step = 50.0 * particles + 4 * schedule.force_factor**3
        if zoom.side:
            per_step *= (zoom.side / model.grid.n) ** 3
            per_step += 60 + 5 * zoom.outer_force_factor**3
        per_voxel += 50 * particles + len(schedule.steps) * per_step
    return per_voxel * model.grid.size
