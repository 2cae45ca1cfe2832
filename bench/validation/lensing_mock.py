"""CMB lensing of a mock run: against a κ made from its true field, and against the real Planck map.

python bench/validation/lensing_mock.py RUN TRUTH NOISE_TABLE PLANCK_MAP

TRUTH is the mock's truth.h5. NOISE_TABLE has L, noise, and signal plus noise. PLANCK_MAP is
Galactic, has a mask, and is good from L = 20.
"""

import argparse

import h5py
import healpy
import numpy as np
from scipy.signal import resample

import manticore as mc
from manticore.analysis.statistics.spectra import deconvolved


def box_convergence(run, linear, nside):
    """That of all the linear matter within the box, with no window up to the Nyquist frequency."""
    for axis in range(3):
        linear = resample(linear, 2 * run.grid.n, axis=axis)
    fine = mc.Grid(2 * run.grid.n, run.grid.box)
    return mc.Convergence(
        grid=fine,
        cosmology=run.cosmology,
        near=0,
        far=fine.box / 2,
        nside=nside,
        frame="galactic",
        epoch=1,
    )(deconvolved(linear, fine, "cic"))


def main(directory, truth_file, noise_table, planck_map):
    run, planck = mc.open_run(directory), mc.CmbLensing.read(planck_map, frame="galactic")
    with h5py.File(truth_file) as file:
        linear, density = file["initial_density"][...], file["density"][...]
    nside = mc.Convergence.of(run).nside
    inside = healpy.map2alm(box_convergence(run, linear, nside), iter=1)
    lmax = 3 * nside - 1
    rest = np.maximum(np.loadtxt(noise_table)[: lmax + 1, 2] - healpy.alm2cl(inside), 0)

    def mock_cmb(seed):
        white = healpy.map2alm(np.random.default_rng(seed).standard_normal(12 * nside**2), iter=0)
        added = healpy.almxfl(white, np.sqrt(rest * 12 * nside**2 / (4 * np.pi)))
        return mc.CmbLensing(inside + added, "galactic", planck.mask)

    print("Posterior, mock CMB:", mc.cross_correlate(run, mock_cmb(0)).description())
    print(
        "Truth, mock CMB:", mc.cross_correlate(run, mock_cmb(0), densities=[density]).description()
    )
    quiet = mc.CmbLensing(inside, "galactic", planck.mask)
    print(
        "Truth, no noise:",
        mc.cross_correlate(run, quiet, densities=[density], rotations=100).description(),
    )
    print("Posterior, Planck:", mc.cross_correlate(run, planck, lmin=20).description())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("directory", "truth_file", "noise_table", "planck_map"):
        parser.add_argument(name)
    main(**vars(parser.parse_args()))
