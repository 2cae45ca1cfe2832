"""BORG's `mcmc_N.h5` files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import fft

from manticore.analysis.agreement import correlation
from manticore.arrays import Array
from manticore.cosmology.spectra import sigma8
from manticore.errors import InputError, require, require_file
from manticore.grid import Grid
from manticore.hdf5 import create_hdf5, open_hdf5
from manticore.runs import Run
from manticore.runs.run import SampleIndex

_NAME = re.compile(r"mcmc_(\d+)\.h5")
_RESTART = "restart.h5_0"  # each of BORG's ranks writes one, and its tools read the first
_CLEAR_SIGN = 5  # deviations of the correlation between unrelated fields


@dataclass(frozen=True)
class BorgSample:
    """The white `noise` and the final `density` contrast of one of BORG's samples.

    Both have shape (n, n, n). The noise is in our convention. The density is BORG's own, so it is
    in redshift space if BORG's run was.
    """

    noise: Array
    density: Array

    @classmethod
    def read(cls, path: Path) -> BorgSample:
        """Reads one `mcmc_N.h5`. BORG's options can flip the noise, so its sign is chosen to
        correlate positively with the density."""
        require_file(path)
        try:
            with open_hdf5(path) as file:
                for name in ("s_hat_field", "BORG_final_density"):
                    require(
                        f"scalars/{name}" in file,
                        f"{path} has no scalars/{name}, so it is not a sample of BORG's initial "
                        "conditions. ARES's and HADES's chains cannot be read.",
                    )
                modes, density = (
                    file["scalars"][x][...] for x in ("s_hat_field", "BORG_final_density")
                )
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error}") from error
        n = len(modes)
        require(
            modes.shape == (n, n, n // 2 + 1) and density.shape == (n, n, n),
            f"{path} must have its noise and its density on one cubic grid.",
        )
        noise = fft.irfftn(modes, (n, n, n), norm="ortho")
        require(
            0.5 < noise.var() < 2,
            f"The noise in {path} has a variance of {noise.var():.3g}, not 1. "
            "Leave out the burn-in.",
        )
        agreement = correlation(noise, density) * n**1.5
        require(
            abs(agreement) > _CLEAR_SIGN, f"The density in {path} does not come from its noise."
        )
        return cls(noise * np.sign(agreement), density)


def sample_files(directory: Path, first: int = 0, every: int = 1) -> list[Path]:
    """The `mcmc_N.h5` files in `directory`, in order of N: one in `every`, from N = `first` on."""
    require(directory.is_dir(), f"There is no directory {directory}.")
    found = {int(m[1]): path for path in directory.iterdir() if (m := _NAME.fullmatch(path.name))}
    paths = [found[number] for number in sorted(found) if number >= first][::every]
    require(paths, f"{directory} has no file mcmc_N.h5 with N of at least {first}.")
    return paths


def require_same_box(directory: Path, grid: Grid) -> None:
    """Refuses a chain whose restart file has another box than `grid`.

    Only that file has the box, and chains are often shared without one. Those pass.
    """
    if not (path := directory / _RESTART).is_file():
        return
    ours = _geometry(grid)
    try:
        with open_hdf5(path) as file:
            theirs = {k: file["scalars"][k][...].item() for k in ours if f"scalars/{k}" in file}
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    for key, value in theirs.items():
        require(
            abs(value - ours[key]) <= (0 if key.startswith("N") else grid.spacing / 100),
            f"{path} has {key} = {value:g}, but the config's grid has {ours[key]:g}.",
        )


def _geometry(grid: Grid) -> dict[str, float]:
    return {
        f"{name}{i}": value
        for i, axis in enumerate(grid.axes)
        for name, value in {"N": grid.n, "L": float(grid.box), "corner": axis[0]}.items()
    }


def write_chain(folder: Path, run: Run, which: Sequence[SampleIndex]) -> None:
    """Writes the samples `which` of one chain as `mcmc_N.h5` files, numbered from 0.

    It adds a restart file with what BORG's tools ask of one: the box, and the number of catalogues.
    """
    grid, model, cosmology = run.grid, run.model(redshift_error=0, memory=0), run.cosmology
    count = 1 if run.is_pooled else len(run.subcatalogues)
    layout = _geometry(grid) | {"NCAT": count} | {f"galaxy_bias_ref_{c}": 0 for c in range(count)}
    with create_hdf5(folder / _RESTART) as file:
        file.create_group("scalars").update({key: [value] for key, value in layout.items()})

    values = dict.fromkeys(("omega_r", "omega_k"), 0.0) | {
        "omega_m": cosmology.omega_m,
        "omega_b": cosmology.omega_b,
        "omega_q": 1 - cosmology.omega_m,
        "w": cosmology.w0,
        "n_s": cosmology.n_s,
        "fnl": 0.0,
        "wprime": 0.0,
        "sigma8": sigma8(cosmology.tabulated_power()(cosmology)),
        "rsmooth": 0.0,
        "h": cosmology.h,
        "beta": 0.0,
        "z0": 0.0,
        "a0": 1.0,
    }
    record = np.array([tuple(values.values())], [(name, "f8") for name in values])
    likelihoods, thin = run.draws("log_likelihood"), run.plan.thin
    samples = zip(which, run.samples("noise", which), run.samples("theta", which), strict=True)
    for number, ((chain, index), single, theta) in enumerate(samples):
        noise, iteration = single.astype(np.float64), (index + 1) * thin - 1
        is_traced = iteration < likelihoods.shape[1]
        scalars = {
            "s_hat_field": fft.rfftn(noise, norm="ortho"),
            "s_field": noise * grid.size**0.5 / grid.box**3,
            "BORG_final_density": model(noise).astype(np.float64),
            "hmc_Elh": [-likelihoods[chain, iteration] if is_traced else np.nan],
            "hmc_Eprior": [0.5 * np.square(noise).sum()],
            "cosmology": record,
        }
        for c, column in enumerate(theta.T):
            scalars |= {f"galaxy_nmean_{c}": np.exp(column[:1]), f"galaxy_bias_{c}": column[1:]}
        with create_hdf5(folder / f"mcmc_{number}.h5") as file:
            file.create_group("scalars").update(scalars)
