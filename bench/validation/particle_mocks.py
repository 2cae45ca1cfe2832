"""Mock surveys whose galaxies are the particles of a fine simulation."""

import numpy as np
from scipy.ndimage import gaussian_filter

import manticore as mc
from manticore.cosmology.spectra import SPEED_OF_LIGHT
from manticore.survey.sky import angles

COSMOLOGY = mc.Cosmology.named("des-y3")


class Universe:
    def __init__(self, noise: np.ndarray, box: float, steps: int) -> None:
        self.grid = mc.Grid(len(noise), box)
        particles = mc.ForwardModel(self.grid, COSMOLOGY, mc.BullFrog(steps), memory=0).particles(
            noise
        )
        self.positions, self.velocities = particles["displacement"], particles["velocity"]
        for axis in range(3):
            np.moveaxis(self.positions[axis], axis, -1)[...] += (
                self.grid.axis + self.grid.spacing / 2
            )

    def around(self, observer: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Positions from the observer, and velocities, shape (particles, 3), within a cube."""
        box, kept, offsets = self.grid.box, slice(None), []
        index = np.arange(self.grid.size)
        for axis in range(3):
            x = (
                self.positions[axis].ravel()[kept] - np.float32(observer[axis] - box / 2)
            ) % box - box / 2
            inside = abs(x) <= reach
            offsets = [*(previous[inside] for previous in offsets), x[inside]]
            kept = index = index[inside]
        return np.transpose(offsets).astype(float), self.velocities.reshape(3, -1)[
            :, kept
        ].T.astype(float)


def observe(
    positions: np.ndarray, velocities: np.ndarray, rng: np.random.Generator, dispersion: float
) -> dict[str, np.ndarray]:
    """Each object also gets a normal velocity of its own, with a deviation of `dispersion`."""
    distance = np.linalg.norm(positions, axis=1)
    radial = (positions * velocities).sum(axis=1) / distance + rng.normal(
        0, dispersion, len(distance)
    )
    ra, dec = angles(positions)
    z_cosmological = COSMOLOGY.redshift(distance)
    z = (1 + z_cosmological) * (1 + radial / SPEED_OF_LIGHT) - 1
    mu = COSMOLOGY.distance_modulus(z_cosmological)
    return {"ra": ra, "dec": dec, "z": z, "distance": distance, "velocity": radial, "mu": mu}


def galaxies(
    objects: dict[str, np.ndarray],
    density: float,
    selection: mc.Selection,
    rng: np.random.Generator,
) -> mc.Catalogue:
    """From objects of a mean `density` [(h/Mpc)³], with Φ* = 0.011 and no flux limit yet."""
    edges = np.array(selection.absolute_magnitude_edges)[[0, -1], None]
    wanted = 0.011 * selection.luminosity_function.integral(*edges).item()
    kept = (rng.random(len(objects["z"])) < wanted / density) & (objects["z"] > 0)
    absolute = selection.luminosity_function.draw(rng, *np.repeat(edges, kept.sum(), axis=1))
    ra, dec, z, mu = (objects[name][kept] for name in ("ra", "dec", "z", "mu"))
    return mc.Catalogue(ra, dec, z, absolute + mu)


def gridded(
    positions: np.ndarray, velocities: np.ndarray, spacing: float, box: float
) -> mc.GriddedField:
    """The particles' own density and mean velocity, lightly smoothed."""
    grid = mc.Grid(round(box / spacing), box)
    voxels = grid.voxels(positions)
    mass, *momentum = (
        gaussian_filter(
            np.bincount(voxels[voxels >= 0], w[voxels >= 0], grid.size).reshape(grid.shape),
            0.7,
            mode="wrap",
        )
        for w in (np.ones(len(voxels)), *velocities.T)
    )
    return mc.GriddedField(grid, mass / mass.mean() - 1, momentum / np.maximum(mass, 1e-9))
