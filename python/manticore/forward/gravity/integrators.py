"""Lagrangian perturbation theory and the time integrators, as coefficients for one stepper."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from manticore.arrays import Array
from manticore.cosmology import Growth
from manticore.errors import require, require_count
from manticore.forward.gravity.particles import ParticleSolver, Schedule
from manticore.forward.light_cone import LightCone
from manticore.forward.solver import Setup

MAX_STEPS = 10_000


class ParticleGravity(ABC):
    """Gravity that moves particles. A new integrator needs only a `schedule`."""

    @abstractmethod
    def schedule(self, growth: Growth, a_end: float) -> Schedule:
        """The coefficients that take particles to the scale factor `a_end`."""

    def solver(self, setup: Setup) -> ParticleSolver:
        """The solver that follows the `schedule` to the set-up's scale factor."""
        return ParticleSolver(setup, self.schedule(setup.cosmology.growth, setup.scale_factor))


@dataclass(frozen=True)
class LPT(ParticleGravity):
    """The Zel'dovich approximation (`order` 1), or 2LPT.

    light_cone: whether each particle is at the epoch at which its lattice site is seen.
    """

    order: int = 2
    light_cone: bool = False

    def __post_init__(self) -> None:
        require(self.order in (1, 2), f"The order of LPT must be 1 or 2, not {self.order!r}.")

    def schedule(self, growth: Growth, a_end: float) -> Schedule:
        """The displacement D₁ψ₁ + D₂ψ₂ at `a_end`, or its first term alone, with no steps."""
        kept = np.array([1, self.order == 2])
        return Schedule(
            position=kept * growth.factors(a_end),
            move=np.zeros(2),
            steps=np.empty((0, 4)),
            velocity_per_move=0.0,
            velocity=kept * growth.rates(a_end),
        )

    def solver(self, setup: Setup) -> ParticleSolver:
        """The solver for one epoch, or else for the light cone."""
        if not self.light_cone:
            return super().solver(setup)
        require(setup.scale_factor == 1, "A light cone ends today, so scale_factor must be 1.")
        today = self.schedule(setup.cosmology.growth, 1.0)
        cone = LightCone.of(setup.grid, setup.cosmology)
        return ParticleSolver(
            setup, replace(today, velocity_per_move=1.0, velocity=np.zeros(2), light_cone=cone)
        )


@dataclass(frozen=True)
class _ParticleMesh(ParticleGravity):
    """Drift–kick–drift steps from 2LPT at `a_start`, with one force in each.

    The force mesh has `force_factor` cells along each side of a voxel.

    zoom: the side of a central cube, over the box's. Below 1, only that cube has the full force
        mesh and particles. The rest has a mesh half as fine, and one particle for each voxel.
    """

    steps: int = 10
    force_factor: int = 2
    a_start: float = 0.05
    zoom: float = 1.0

    def __post_init__(self) -> None:
        require_count("steps", self.steps)
        require(self.steps <= MAX_STEPS, f"steps cannot be more than {MAX_STEPS}.")
        require_count("force_factor", self.force_factor)
        require(1e-4 <= self.a_start < 1, f"a_start must lie in [1e-4, 1), not {self.a_start}.")
        require(0 < self.zoom <= 1, f"zoom must lie in (0, 1], not {self.zoom}.")

    def schedule(self, growth: Growth, a_end: float) -> Schedule:
        """The coefficients of the steps from `a_start` to the scale factor `a_end`."""
        require(self.a_start < a_end, f"a_start must come before the final scale factor, {a_end}.")
        return replace(
            self._schedule(growth, a_end), force_factor=self.force_factor, zoom=self.zoom
        )

    @abstractmethod
    def _schedule(self, growth: Growth, a_end: float) -> Schedule: ...


class BullFrog(_ParticleMesh):
    """Steps uniform in D₁, each of which agrees with 2LPT (Rampf, List & Hahn 2024)."""

    def edges(self, growth: Growth, a_end: float) -> Array:
        """The growth factor D₁ at the ends of the steps, from `a_start` to `a_end`."""
        return np.linspace(
            growth.factors(self.a_start)[0], growth.factors(a_end)[0], self.steps + 1
        )

    def _schedule(self, growth: Growth, a_end: float) -> Schedule:
        edges = self.edges(growth, a_end)
        a = growth.scale_factor(edges)
        second_order, rates = growth.factors(a)[1], growth.rates(a)
        slope = rates[1] / rates[0]  # dD₂/dD₁
        width, middle = np.diff(edges), (edges[:-1] + edges[1:]) / 2

        # With v = dx/dD₁, a kick is v ← α v + (1 − α) A / D₁; and u is v times the next drift.
        force_slope = (second_order[:-1] + slope[:-1] * width / 2) / middle - middle
        alpha = (slope[1:] - force_slope) / (slope[:-1] - force_slope)
        drift = np.diff(np.append(middle, edges[-1]))
        steps = np.zeros((self.steps, 4))
        steps[:, 0] = alpha * drift / np.append(width[0], drift[:-1])
        steps[:, 1] = (1 - alpha) / middle * drift

        move = width[0] * np.array([1, slope[0]])
        return Schedule(
            position=growth.factors(self.a_start) + move / 2,
            move=move,
            steps=steps,
            velocity_per_move=rates[0, -1] / drift[-1],
            velocity=np.zeros(2),
        )


class Leapfrog(_ParticleMesh):
    """The plain symplectic integrator, with steps uniform in a. It needs many steps."""

    def _schedule(self, growth: Growth, a_end: float) -> Schedule:
        """With p = a² dx/d(H₀t): dx = p H₀dt/a², and dp = (3/2) Ω_m A H₀dt/a."""
        kicks, drifts = _uniform_in_a(self.a_start, a_end, self.steps)
        drift = np.array(
            [growth.time_integral(lambda a: a**-2, *span) for span in pairwise(drifts)]
        )
        kick = np.array([growth.time_integral(lambda a: 1 / a, *span) for span in pairwise(kicks)])
        steps = np.zeros((self.steps, 4))
        steps[:, 0], steps[:, 1] = drift[1:] / drift[:-1], 1.5 * growth.omega_m * kick * drift[1:]

        move = drift[0] * _momentum_per_rate(growth, self.a_start) * growth.rates(self.a_start)
        return Schedule(
            position=growth.factors(self.a_start) + move,
            move=move,
            steps=steps,
            velocity_per_move=1 / (drift[-1] * _momentum_per_rate(growth, a_end)),
            velocity=np.zeros(2),
        )


class COLA(_ParticleMesh):
    """Leapfrog for the departure from 2LPT (Tassev et al. 2013), with steps uniform in a."""

    def _schedule(self, growth: Growth, a_end: float) -> Schedule:
        plain = Leapfrog(self.steps, self.force_factor, self.a_start).schedule(growth, a_end)
        keep, kick = plain.steps[:, :1], plain.steps[:, 1:2]
        _, drifts = _uniform_in_a(self.a_start, a_end, self.steps)
        trajectory = growth.factors(drifts).T
        moves, at_kicks = np.diff(trajectory, axis=0), trajectory[1:-1]

        # Along the 2LPT trajectory, A = D₁ψ₁ + (D₂ − D₁²)ψ₂. These terms make it an exact solution.
        force = at_kicks - at_kicks[:, :1] ** 2 * [0, 1]
        corrections = moves[1:] - keep * moves[:-1] - kick * force
        return Schedule(
            position=trajectory[1],
            move=moves[0],
            steps=np.hstack([keep, kick, corrections]),
            velocity_per_move=plain.velocity_per_move,
            velocity=growth.rates(a_end) - plain.velocity_per_move * moves[-1],
        )


def _uniform_in_a(a_start: float, a_end: float, steps: int) -> tuple[Array, Array]:
    """The scale factors that bound the kicks, and those that bound the drifts."""
    edges = np.linspace(a_start, a_end, steps + 1)
    return edges, np.concatenate([[a_start], (edges[:-1] + edges[1:]) / 2, [a_end]])


def _momentum_per_rate(growth: Growth, a: float) -> float:
    return float(a**2 * growth.expansion_rate(a))
