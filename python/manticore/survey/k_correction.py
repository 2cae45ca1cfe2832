"""K-corrections, and any evolution in luminosity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manticore.arrays import Array
from manticore.errors import require
from manticore.tables import read_columns


@dataclass(frozen=True)
class KCorrection:
    """K(z) in m = M + μ + K. It is a polynomial's `coefficients`, from the constant up, plus a
    table, which is linear between its rows and constant beyond them."""

    coefficients: Sequence[float] = (0.0,)
    z: Sequence[float] = (0.0,)
    values: Sequence[float] = (0.0,)

    @classmethod
    def read(cls, path: str | Path) -> KCorrection:
        """From a table whose first two columns are z and K."""
        z, values = read_columns(Path(path), [1, 2])
        require(np.isfinite(z + values).all(), f"{path} has a missing or infinite value.")
        order = np.argsort(z)
        require(
            z.min() >= 0 and (np.diff(z[order]) > 0).all(),
            f"The first column of {path} must be z, with no value twice.",
        )
        return cls(z=z[order].tolist(), values=values[order].tolist())

    def __call__(self, z: Array) -> Array:
        polynomial = np.polyval(self.coefficients[::-1], z)
        return np.asarray(polynomial + np.interp(z, self.z, self.values))
