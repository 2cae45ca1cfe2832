"""Directions on the sky."""

from functools import cache

import numpy as np

from manticore.arrays import Array


def unit_vectors(longitude: Array, latitude: Array) -> Array:
    """The unit vectors, shape (..., 3), at a `longitude` and `latitude` in degrees, in
    their frame."""
    lon, lat = np.radians(longitude), np.radians(latitude)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def angles(vectors: Array) -> tuple[Array, Array]:
    """Longitude in [0, 360) and latitude, in degrees, of vectors with shape (..., 3)."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


@cache
def rotation_to(frame: str) -> Array:
    """The matrix that takes ICRS vectors to an astropy frame: in_frame = matrix @ icrs."""
    from astropy.coordinates import SkyCoord

    axes = SkyCoord([0, 90, 0], [0, 0, 90], unit="deg", frame="icrs")
    return np.asarray(axes.transform_to(frame).cartesian.xyz.value)
