"""The start of a simulation: white noise, and the particles that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template

from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.cosmology import CRITICAL_DENSITY
from manticore.forward import LPT, ForwardModel
from manticore.grid import Grid


@dataclass(frozen=True)
class Start:
    """`noise` lies on `grid`, with one particle for each node. `seed` is for any finer modes."""

    noise: Array
    grid: Grid
    cosmology: Cosmology
    redshift: float
    order: int
    seed: int

    @property
    def scale_factor(self) -> float:
        return 1 / (1 + self.redshift)

    @property
    def particle_mass(self) -> float:
        return particle_mass(self.grid, self.cosmology)

    def particles(self) -> dict[str, Array]:
        """Each one's `displacement` [Mpc/h] and peculiar `velocity` [km/s], shape (3, n, n, n)."""
        return starting_model(self.grid, self.cosmology, self.redshift, self.order).particles(
            self.noise
        )

    def write_config(self, path: Path, template: str, **more: Any) -> None:
        """Another code's settings for this start, from a template in this package."""
        source = (files(__package__) / f"{template}.jinja").read_text(encoding="utf-8")
        form = Template(source, undefined=StrictUndefined, keep_trailing_newline=True)
        path.write_text(form.render(start=self, cosmology=self.cosmology, **more), encoding="utf-8")


def particle_mass(lattice: Grid, cosmology: Cosmology) -> float:
    """In M☉/h."""
    return cosmology.omega_m * CRITICAL_DENSITY * lattice.spacing**3


def starting_model(grid: Grid, cosmology: Cosmology, redshift: float, order: int) -> ForwardModel:
    return ForwardModel(grid, cosmology, LPT(order), scale_factor=1 / (1 + redshift))
