"""The term in examples/radial_velocities.py, with made-up data."""

import runpy
from pathlib import Path

import numpy as np

EXAMPLE = runpy.run_path(Path(__file__).parent.parent / "examples" / "radial_velocities.py")


def velocity_term(model, objects=200, seed=0, **options):
    """Its objects fill the box, right up to the faces."""
    rng, grid = np.random.default_rng(seed), model.grid
    positions = rng.uniform(-grid.box / 2, grid.box / 2, (objects, 3)) + grid.centre
    velocities, errors = rng.normal(0, 300, objects), rng.uniform(30, 200, objects)
    return EXAMPLE["RadialVelocities"](model, positions, velocities, errors, **options)
