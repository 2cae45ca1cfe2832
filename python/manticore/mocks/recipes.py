"""Recipes that fill a simulation's haloes with central and satellite galaxies.

Each galaxy stands for a halo or a subhalo of some mass. Ranked by that mass, with scatter, the
galaxies take luminosities from any luminosity function: this is abundance matching. Haloes too
light for the simulation to resolve are drawn from the mass function of Tinker et al. (2008), and
are put on particles that lie in no resolved halo.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial import KDTree
from scipy.special import lambertw

from manticore.analysis.clusters.haloes import COLUMNS, FEWEST_MEMBERS, Haloes, nearest_image
from manticore.analysis.cosmography import interpolate
from manticore.analysis.smoothing import smoothed
from manticore.arrays import Array
from manticore.cosmology import Cosmology
from manticore.cosmology.halo_model import concentration, tinker_abundance, velocity_dispersion
from manticore.errors import require
from manticore.mocks.universe import Universe

_MASSES = np.geomspace(1e10, 1e16, 241)  # M☉/h
_ENVIRONMENT = 5.0  # Mpc/h: the deviation of the Gaussian that defines a halo's surroundings
_SOFTENING, _FIELD_JITTER = 0.1, 0.25  # in particle spacings, so that no two galaxies coincide


@dataclass(frozen=True)
class Recipe:
    """How galaxies occupy haloes.

    scatter: the deviation [dex] of the mass by which a galaxy is ranked, about its true one.
    satellite_ratio: a halo of mass M has (M/m − 1)/satellite_ratio subhaloes above a mass m.
    satellite_scatter: the deviation [dex] of that mean from halo to halo, beyond Poisson's.
    on_particles: whether the satellites of resolved haloes take the places and velocities of their
        particles. Otherwise they follow a spherical NFW profile, with Gaussian velocities.
    central_motion: the deviation of a central galaxy's own velocity, over its halo's dispersion.
    environment: what one standard deviation of ln ρ around a halo adds to its galaxies' ranking
        mass [dex]. This is assembly bias.
    """

    scatter: float = 0.2
    satellite_ratio: float = 17.0
    satellite_scatter: float = 0.0
    on_particles: bool = False
    central_motion: float = 0.0
    environment: float = 0.0

    def __post_init__(self) -> None:
        require(3 <= self.satellite_ratio <= np.inf, "satellite_ratio must be at least 3.")
        for name in ("scatter", "satellite_scatter", "central_motion"):
            require(0 <= getattr(self, name) <= 1, f"{name} must lie from 0 to 1.")
        require(abs(self.environment) <= 1, "environment must lie from −1 to 1.")


RECIPES = {
    "spherical": Recipe(),
    "assembly": Recipe(
        scatter=0.3,
        satellite_ratio=14.0,
        satellite_scatter=0.1,
        on_particles=True,
        central_motion=0.3,
        environment=0.05,
    ),
}


@dataclass(frozen=True)
class Galaxies:
    """Galaxies in real space, with a row for each in every array.

    position [Mpc/h], velocity [km/s]: shape (galaxies, 3), along the ICRS axes.
    host_mass: the M200c of the halo in which it lies [M☉/h].
    """

    position: Array
    velocity: Array
    host_mass: Array
    is_satellite: Array

    def __len__(self) -> int:
        return len(self.host_mass)

    def __getitem__(self, rows: Array | slice) -> Galaxies:
        return Galaxies(*(getattr(self, column.name)[rows] for column in fields(self)))


def populate(universe: Universe, count: int, recipe: Recipe, rng: np.random.Generator) -> Galaxies:
    """The `count` brightest galaxies of the box, brightest first. Positions are from its centre."""
    haloes = universe.haloes
    lightest_resolved = FEWEST_MEMBERS * universe.particle_mass
    resolved = haloes[haloes.m200c >= lightest_resolved]
    members, owners = _members(universe, resolved)
    above = tinker_abundance(universe.cosmology, _MASSES) * universe.box**3
    require(
        count <= above[0],
        "The mock needs more galaxies than there are haloes above 10¹⁰ M☉/h. Leave out the "
        "faintest magnitudes, or lower mock.phi_star.",
    )
    # A few more haloes than are needed, because galaxies scatter up from lighter ones.
    lightest = max(float(_mass_at(above, max(2 * count, 100))) / 10**recipe.scatter, _MASSES[0])
    light = _unresolved(universe, members, above, lightest, lightest_resolved, rng)
    columns = (np.concatenate([getattr(resolved, x), getattr(light, x)]) for x in COLUMNS)
    hosts = Haloes(universe.box, *columns)

    mean = np.maximum(hosts.m200c / lightest - 1, 0) / recipe.satellite_ratio
    spread = recipe.satellite_scatter * np.log(10)
    counts = rng.poisson(mean * rng.lognormal(-(spread**2) / 2, spread, len(hosts)))
    host = np.append(np.arange(len(hosts)), np.repeat(np.arange(len(hosts)), counts))
    is_satellite, mass = np.arange(len(host)) >= len(hosts), hosts.m200c[host]
    shares = 1 + is_satellite * rng.random(len(host)) * (mass / lightest - 1)
    ranking = np.log10(mass / shares) + rng.normal(0, recipe.scatter, len(host))
    if recipe.environment:
        ranking += recipe.environment * _surroundings(universe, hosts.position)[host]
    brightest = np.argsort(-ranking, kind="stable")[:count]
    host, is_satellite = host[brightest], is_satellite[brightest]

    position, velocity = _orbits(hosts[host], is_satellite, recipe, universe.cosmology, rng)
    if recipe.on_particles:
        sizes = np.bincount(owners, minlength=len(hosts))
        riders = is_satellite & (sizes[host] > 0)
        first = (np.cumsum(sizes) - sizes)[host[riders]]
        particle = members[first + rng.integers(sizes[host[riders]])]
        jitter = rng.normal(0, _SOFTENING * universe.lattice.spacing, (len(particle), 3))
        position[riders] = universe.positions[particle] + jitter
        velocity[riders] = universe.velocities[particle]
    return Galaxies(
        nearest_image(position, universe.box), velocity, hosts.m200c[host], is_satellite
    )


def _mass_at(above: Array, number: Array | float) -> Array:
    """The mass above which there are so many haloes."""
    return np.asarray(np.exp(np.interp(-np.log(number), -np.log(above), np.log(_MASSES))))


def _members(universe: Universe, haloes: Haloes) -> tuple[Array, Array]:
    """The particles within each halo's R200c, and the halo of each, in the haloes' order."""
    box = universe.box
    wrapped = universe.positions % box
    quickly = {"leafsize": 64, "compact_nodes": False, "balanced_tree": False}
    tree = KDTree(np.where(wrapped < box, wrapped, 0), boxsize=box, **quickly)
    lists = tree.query_ball_point(haloes.position, haloes.r200c, return_sorted=True)
    members = np.concatenate([np.zeros(0, np.intp), *(np.array(x, np.intp) for x in lists)])
    return members, np.repeat(np.arange(len(lists)), [len(x) for x in lists])


def _unresolved(
    universe: Universe,
    members: Array,
    above: Array,
    lightest: float,
    heaviest: float,
    rng: np.random.Generator,
) -> Haloes:
    """The haloes between two masses, on particles that are not among the `members` of any other."""
    fewest, most = np.exp(np.interp(np.log([heaviest, lightest]), np.log(_MASSES), np.log(above)))
    count = rng.poisson(max(most - fewest, 0))
    masses = _mass_at(above, fewest + (most - fewest) * rng.random(count))
    is_free = np.ones(len(universe.positions), bool)
    is_free[members] = False
    particle = rng.choice(np.flatnonzero(is_free), count)
    jitter = rng.normal(0, _FIELD_JITTER * universe.lattice.spacing, (count, 3))
    position, velocity = universe.positions[particle] + jitter, universe.velocities[particle]
    return Haloes(universe.box, position, velocity, masses, np.zeros(count))


def _surroundings(universe: Universe, positions: Array) -> Array:
    """ln ρ around each position, in standard deviations from its mean over those positions."""
    grid = universe.matter_grid
    contrast = interpolate(
        smoothed(universe.matter["density"], grid, _ENVIRONMENT), grid, positions
    )
    log_rho = np.log(np.maximum(1 + contrast, 0.01))
    return np.asarray((log_rho - log_rho.mean()) / log_rho.std())


def _orbits(
    hosts: Haloes,
    is_satellite: Array,
    recipe: Recipe,
    cosmology: Cosmology,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """A position and a velocity for one galaxy in each of `hosts`, in a spherical NFW halo."""
    c = concentration(cosmology, hosts.m200c[is_satellite])
    enclosed = rng.random(len(c)) * (np.log1p(c) - c / (1 + c))
    radius = np.zeros(len(hosts))
    radius[is_satellite] = -(1 + 1 / lambertw(-np.exp(-1 - enclosed)).real) / c
    direction = rng.standard_normal((len(hosts), 3))
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    dispersion = velocity_dispersion(hosts.m200c) * np.where(is_satellite, 1, recipe.central_motion)
    return (
        hosts.position + (radius * hosts.r200c)[:, None] * direction,
        hosts.velocity + dispersion[:, None] * rng.standard_normal((len(hosts), 3)),
    )
