"""White noise for monofonIC and MUSIC, each with a config and the run's spectrum."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import FortranFile

from manticore.arrays import Array
from manticore.cosmology import Cosmology, spectra
from manticore.forward.resolution import at_cell_centres
from manticore.hdf5 import create_hdf5
from manticore.interop.start import Start

_TRANSFER_COLUMNS = 12  # after k, in a CAMB transfer file


def write_monofonic(folder: Path, start: Start) -> None:
    with create_hdf5(folder / "noise.h5") as file:
        file["noise"] = start.noise
    _write_config(folder, "monofonic.conf", start)


def write_music(folder: Path, start: Start) -> None:
    """MUSIC's values lie at the centres of its cells, with x fastest."""
    noise, n = at_cell_centres(start.noise), start.grid.n
    with FortranFile(folder / "noise.bin", "w") as file:
        file.write_record(np.array([n, n, n, 0], np.int32))
        for z in range(n):
            file.write_record(np.ascontiguousarray(noise[:, :, z].T, np.float32))
    _write_config(folder, "music.conf", start, level=n.bit_length() - 1)


def _write_config(folder: Path, name: str, start: Start, **more: Any) -> None:
    cosmology = start.cosmology
    np.savetxt(
        folder / "transfer.txt",
        _transfer_table(cosmology),
        "%.9e",
        header="k [h/Mpc], and T(k) for each species",
    )
    start.write_config(folder / name, name, sigma8=spectra.sigma8(cosmology.linear_power), **more)


def _transfer_table(cosmology: Cosmology) -> Array:
    """Both codes take P = T² kⁿ, and scale it to σ₈. Every species follows the total matter."""
    table = cosmology.tabulated_power()
    transfer = np.sqrt(table.power / table.k**cosmology.n_s)
    return np.column_stack([table.k, *[transfer / transfer[0]] * _TRANSFER_COLUMNS])
