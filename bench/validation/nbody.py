"""The accuracy of resimulations.

python bench/validation/nbody.py JOB, where JOB is one of:

convergence   halo masses and power, against shorter steps and less softening
pair          a fixed-amplitude, phase-inverted pair against CAMB's HMcode
tinker RUN    a resimulated run's controls against Tinker's mass function
mock RUN      a resimulated mock's clusters against its truth
"""

import argparse
import sys
import time

import numpy as np

import manticore as mc
from manticore.analysis.clusters import abundance
from manticore.cosmology import spectra
from manticore.cosmology.halo_model import tinker_abundance
from manticore.forward.gravity.nbody import Painting, default_steps
from manticore.forward.resolution import at_resolution
from manticore.fourier import mode_counts, wavenumbers
from manticore.interop.initial_conditions import SimulationStart
from manticore.randomness import stream, white_noise
from manticore.resimulation.box import positions_of

COSMOLOGY = mc.Cosmology.named("des-y3")
GRID = mc.Grid(256, 500 * COSMOLOGY.h)


def simulate(noise, box, cosmology=COSMOLOGY, **options):
    """The haloes, and the power on a grid twice as fine as the lattice."""
    began, grid = time.perf_counter(), mc.Grid(len(noise), box)
    start = SimulationStart(noise.astype(np.float32), grid, cosmology, 69.0, 2, 0)
    today = mc.NBody(grid, cosmology, start.scale_factor, **options).evolve(start.particles())
    haloes = mc.find_haloes(positions_of(today, grid), today["velocity"], box, start.particle_mass)
    fine = mc.Grid(2 * grid.n, box)
    power = mc.power_spectrum(Painting(today, grid).density(fine.n), fine, deconvolve="tsc")
    print(f"{grid.n}³, {options}: {time.perf_counter() - began:.0f} s", file=sys.stderr)
    return haloes, power


def convergence():
    noise, box = white_noise(stream(0, "convergence"), (96,) * 3), 96 * GRID.spacing
    steps = default_steps(GRID)
    cases = {
        "three times the steps, half the softening": (
            noise,
            {"steps": 3 * steps, "softening": 0.05},
        ),
        "eight times the particles": (at_resolution(noise, 192, stream(0, "finer")), {}),
    }
    haloes, power = simulate(noise, box)
    for name, (other_noise, options) in cases.items():
        other, other_power = simulate(other_noise, box, **options)
        heavy = other[other.m200c > 2e14 * COSMOLOGY.h]
        large = haloes[haloes.m200c > 0.5e14 * COSMOLOGY.h]
        apart, rows = large.tree().query(heavy.position)
        same = apart < heavy.r200c
        print(f"The default over {name}: {same.sum()} of {len(heavy)} haloes above 2e14 M☉")
        for mass in ("m200c", "m500c"):
            ratios = (getattr(large, mass)[rows] / getattr(heavy, mass))[same]
            print(f"  {mass}: {np.percentile(ratios, [16, 50, 84]).round(3)}")
        ratio = power.power[:90] / other_power.power[:90]
        print(f"  P at k = 0.1, 0.5, 1: {np.interp([0.1, 0.5, 1], power.k[:90], ratio).round(3)}")


def pair():
    cosmology = mc.Cosmology.named("des-y3", spectrum="camb")
    modes = np.fft.rfftn(white_noise(stream(0, "pair"), GRID.shape), norm="ortho")
    fixed = np.fft.irfftn(modes / abs(modes), norm="ortho", axes=(0, 1, 2))
    results = [simulate(sign * fixed, GRID.box, cosmology) for sign in (1, -1)]

    a_s = 2e-9 * (cosmology.sigma8 / spectra.sigma8(spectra.camb(cosmology, 2e-9))) ** 2
    hmcode = spectra.camb(cosmology, a_s, nonlinear=True)
    k, counts = wavenumbers(GRID.n)[1:], mode_counts(GRID.n)[1:]
    expected = np.bincount(k.astype(int), counts * hmcode(k * GRID.fundamental))[1:]
    shells = results[0][1]
    kept = np.flatnonzero((shells.k > 0.1) & (shells.k < 1))
    measured = np.mean([power.power[kept] for _, power in results], axis=0)
    ratios = measured * shells.modes[kept] / expected[kept]
    for wavenumber, ratio in zip(shells.k[kept], ratios, strict=True):
        print(f"k = {wavenumber:.3f}: {ratio:.3f}")
    print(f"Over HMcode: from {ratios.min():.3f} to {ratios.max():.3f}")
    against_tinker([haloes for haloes, _ in results], cosmology)


def against_tinker(boxes, cosmology):
    edges = np.array([0.5e14, 1e14, 2e14, 3e14, 5e14, 1e15, 1e16])
    counts = abundance.in_boxes(boxes, edges * cosmology.h).sum(axis=0)
    volume = sum(haloes.box**3 for haloes in boxes)
    expected = -np.diff(tinker_abundance(cosmology, edges * cosmology.h)) * volume
    rows = [
        *zip(edges, counts, expected, strict=False),
        (2e14, counts[2:].sum(), expected[2:].sum()),
    ]
    print(f"{len(boxes)} boxes. The last row is cumulative.")
    for edge, count, mean in rows:
        print(f"from {edge:.0e} M☉: {count} for {mean:.0f}, {count / mean:.3f} ± {mean**-0.5:.3f}")


def tinker(directory):
    suite = mc.open_resimulations(mc.open_run(directory))
    against_tinker([box.haloes for box in suite.controls], suite.run.cosmology)


def mock(directory):
    """Then each sample stands in for the truth, which shows the errors of a right posterior."""
    suite = mc.open_resimulations(mc.open_run(directory))
    report_recovery("The truth", [mc.weigh_clusters(suite)])
    samples, results = suite.posterior, []
    for suite.truth in samples:
        suite.posterior = [box for box in samples if box is not suite.truth]
        results.append(mc.weigh_clusters(suite))
    report_recovery("Samples as the truth", results)


def report_recovery(title, results):
    truth = np.array([x.m200c for found in results for x in found.clusters.masses])
    medians = np.concatenate([found.percentiles("m200c")[:, 1] for found in results])
    errors, detected = np.log10(medians / truth), np.hstack([found.detected for found in results])
    print(f"{title}: {len(truth)} clusters, {len(detected)} samples")
    print(f"  found in most samples: {(detected.mean(axis=0) > 0.5).sum()}")
    print(f"  detections: {detected.mean():.0%}, and by chance {results[0].chance_rates()[0]:.0%}")
    print(f"  median |error| of the median mass: {np.nanmedian(abs(errors)):.2f} dex")
    print(f"  with misses counted as the worst: {np.median(np.nan_to_num(abs(errors), nan=9)):.2f}")
    print(f"  median error, with its sign: {np.nanmedian(errors):+.2f} dex")


JOBS = {job.__name__: job for job in (convergence, pair, tinker, mock)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    JOBS[options.job](*options.arguments)
