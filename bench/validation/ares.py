"""The speed and the calibration of ARES.

python bench/validation/ares.py JOB, where JOB is one of:

cost [N]          a sweep of ares-2mpp, beside a pair of FFTs
mixing N SWEEPS   sweeps for each effective sample, beside the plain method's
coverage [MOCKS]  how often the credible bands hold the truth, on draws of the prior
galaxies FOLDER [MOCKS N BOX]   what it recovers from mocks that break its assumptions
ratios [N]        the real biases' ratios, from the counts alone
exponents         those of borg-2mpp-2016, from the paper's biases
"""

import argparse
import time
import timeit
from pathlib import Path

import numpy as np
import scipy.fft
from scipy import sparse, stats

import manticore as mc
from manticore.ares.power_law_bias import ares_exponents, density_around_galaxies, exponents_for
from manticore.compiled import core
from manticore.config import Job, load_config
from manticore.config.mocks import write_mock
from manticore.fourier import largest_modes
from manticore.randomness import stream, white_noise
from manticore.sampling import MoveOptions, Phase, Place, Turn
from manticore.sampling.diagnostics import rhat_and_ess
from manticore.sampling.move import iterate


def preset(n, *changes):
    return Job(load_config("ares-2mpp", [f"grid.n={n}", *changes]))


def step(ares, sampler, chain, rng, phase=Phase.SAMPLING, sample_parameters=True):
    """`chain` is a place and the moves' states."""
    return iterate(sampler.moves(ares, MoveOptions(sample_parameters)), *chain, Turn(rng, phase))


def warmed_up(ares, rng, iterations):
    sampler, noise = mc.Messenger(), white_noise(rng, ares.model.grid.shape)
    states = {m.name: m.begin(None, len(noise)) for m in sampler.moves(ares, MoveOptions())}
    chain = Place(0.1 * noise, ares.initial_values()), states
    for index in range(iterations):
        chain = step(ares, sampler, chain, rng, Phase.LEARNING, index >= iterations // 5)
    return chain


def seconds(job, repeats):
    return np.median(timeit.repeat(job, repeat=repeats, number=1))


def cost(n=256):
    """Whole iterations are timed, with their rescalings and their set-up."""
    ares, rng = preset(n).ares, stream(0, "cost")
    state, table = warmed_up(ares, rng, 5), ares.model.amplitude
    field, threads = state[0].position, core.thread_count()
    pairs = {
        "our filter": lambda: ares.model.isotropic.filter(field, table),
        "SciPy": lambda: scipy.fft.irfftn(scipy.fft.rfftn(field, workers=threads), workers=threads),
    }
    pair_times = {name: seconds(job, 15) for name, job in pairs.items()}
    print(", ".join(f"{name}: {1e3 * t:.1f} ms a pair" for name, t in pair_times.items()))
    for sampler in (mc.Messenger(), mc.Messenger(accelerated=False)):
        sweep = seconds(lambda s=sampler: step(ares, s, state, rng), 5) / sampler.max_steps
        ratios = ", ".join(f"{sweep / t:.2f} of {name}" for name, t in pair_times.items())
        print(f"accelerated = {sampler.accelerated}: {1e3 * sweep:.1f} ms a sweep, {ratios}")


def mixing(n, sweeps, plain_factor=4):
    """Both chains begin at one warmed-up state. The plain one is `plain_factor` times as long."""
    ares, rng = preset(n).ares, stream(0, "mixing")
    start, observed = warmed_up(ares, rng, 20), ares.survey.observed.ravel()
    inside, outside = (rng.choice(np.flatnonzero(x), 100) for x in (observed, ~observed))
    lengths = {mc.Messenger(): sweeps, mc.Messenger(accelerated=False): plain_factor * sweeps}
    for sampler, length in lengths.items():
        state, rows, began = start, [], time.perf_counter()
        for _ in range(length // sampler.max_steps):
            state = step(ares, sampler, state, rng)
            draw = state[0].draw
            rows.append(
                {
                    "observed voxels": draw.state.density.ravel()[inside],
                    "masked voxels": draw.state.density.ravel()[outside],
                    "largest modes": largest_modes(ares.model.isotropic, draw.state.density),
                    "band powers": draw.checks["power"],
                    "biases": np.delete(draw.values["galaxies"][1], ares.reference),
                    "ln N̄": draw.values["galaxies"][0],
                }
            )
        taken = time.perf_counter() - began
        print(f"accelerated = {sampler.accelerated}: {length} sweeps in {taken:.0f} s")
        for name in rows[0] if rows else ():
            each = length / rhat_and_ess(np.array([[row[name] for row in rows]]))[1]
            print(f"  {name:16} median {np.median(each):7.0f}, worst {each.max():7.0f}")


def galaxies(directory, mocks=6, n=64, box=600):
    """On mocks of the preset, whose Poisson counts follow a power law of a 2LPT field. The
    true spectrum is that field's, on the grid."""
    for free_noise in ("false", "true"):
        rows = []
        for seed in range(mocks):
            mock = write_mock(
                preset(n, f"seed={seed}", f"grid.box={box} Mpc/h"), Path(directory, str(seed))
            )
            changes = [f"ares.free_noise={free_noise}", "sampler.chains=1", "sampler.samples=6"]
            run = Job(load_config(mock, changes)).run(mock.parent / free_noise, progress=False)
            trace, theta = mc.spectrum_trace(run), run.read("truth/theta")
            true = mc.power_spectrum(run.read("truth/density"), run.grid)
            ratios = trace.percentiles()[1] / np.interp(trace.k, true.k, true.power)
            nbar = np.exp(np.median(run.draws("log_nbar"), axis=(0, 1)) - theta[0])
            rows.append(
                {
                    "P in the first shell": ratios[0],
                    "P from 0.05 to 0.3 h/Mpc": ratios[(trace.k > 0.05) & (trace.k < 0.3)].mean(),
                    "N̄": nbar,
                    "bias over exponent": mc.luminosity_bias(run).bias[1] / theta[1],
                    "matching exponent over true one": ares_exponents(run) / theta[1],
                }
            )
        print(f"free_noise = {free_noise}: over the truth")
        for name in rows[0]:
            values = [row[name] for row in rows]
            print(f"  {name}: {np.mean(values, axis=0).round(2)} ± {stats.sem(values).round(2)}")


def ratios(n=64):
    """Each real sub-catalogue's bias over the reference's, with no model: both are correlated with
    a third one, whose shot noise is independent, in the voxels that all three see."""
    survey = preset(n).survey
    response, counts = survey.response.toarray(), survey.counts.toarray()
    octant = (survey.grid.positions(np.arange(survey.grid.size)) > 0) @ [1, 2, 4]

    def ratio(columns, kept):
        own, seen = counts[kept][:, columns], response[kept][:, columns]
        contrast = own / (seen * own.sum(axis=0) / seen.sum(axis=0)) - 1
        first, second = (contrast[:, :2].T * contrast[:, 2] * seen.prod(axis=1)).sum(axis=1)
        return first / second

    for column, third in enumerate([1, 0, 1, 4, 1]):
        columns = [column, 5, third]
        shared = (response[:, columns] > 0.05).all(axis=1)
        if counts[shared, column].sum() > 100:
            others = [ratio(columns, shared & (octant != i)) for i in range(8)]
            print(f"{column + 1}: {ratio(columns, shared):.2f} ± {np.std(others) * 7**0.5:.2f}")


def exponents():
    """The paper's biases are ares-2mpp's `exponents`. A coarse grid gives the survey's density."""
    job, coarse = preset(256), preset(96).ares
    uniform = coarse.survey.active_response @ np.exp(coarse.initial_theta()[0])
    density = density_around_galaxies(uniform, coarse.survey.grid)
    print(exponents_for(job.config.galaxies.exponents, job.cosmology, job.grid, density))


def coverage(mocks=100):
    """The survey is 2M++'s, at 24³. Counts are Gaussian, as the model has it."""
    survey = preset(24, "grid.box=400 Mpc/h").survey.above(0.05)
    priors = mc.Parameter("log_nbar", 2.5, 0.7, -5, 10), mc.Parameter("bias", 1.3, 0.3, 0, 10)
    priors += (mc.Parameter("log_excess_noise", 0.0, 0.3, -5, 5),)
    options = {"reference": 6, "min_response": 0, "prior_modes": 10, "parameters": priors}
    grid, response = survey.grid, survey.response.tocoo()
    voxel, column = response.coords
    z = survey.cosmology.redshift(grid.radii().ravel()[voxel])
    growth, ranks = survey.cosmology.growth.factors(1 / (1 + z))[0], []
    for index in range(mocks):
        rng, blank = stream(index, "coverage"), mc.Ares(survey, **options)
        theta = np.array([rng.normal(p.centre, p.width, response.shape[1]) for p in priors])
        theta[1, blank.reference] = 1
        ratios = stats.invgamma.rvs(5, scale=5, size=len(blank.shells.k), random_state=rng)
        linear = blank.model.initial_density(white_noise(rng, grid.shape))
        density = blank.shells.scaled(linear, np.sqrt(ratios)).ravel()
        uniform = np.exp(theta[0, column]) * response.data
        mean = uniform * (1 + theta[1, column] * growth * density[voxel])
        counts = rng.normal(mean, np.sqrt(uniform * np.exp(theta[2, column])))
        survey.counts = sparse.csc_array((counts, (voxel, column)), response.shape)

        ares, rows = mc.Ares(survey, **options), []
        state = warmed_up(ares, rng, 10)
        for _ in range(79):
            place, states = state = step(ares, mc.Messenger(20), state, rng)
            rows.append([*place.values["galaxies"].ravel(), *states["field"].ratios])
        ranks.append((np.array(rows) < [*theta.ravel(), *ratios]).sum(axis=0))

    ranks, count = np.array(ranks), response.shape[1]
    groups = {
        "band powers": ranks[:, 3 * count :],
        "biases": np.delete(ranks[:, count : 2 * count], blank.reference, axis=1),
        "ln N̄": ranks[:, :count],
        "noise factors": ranks[:, 2 * count : 3 * count],
    }
    for name, rank in groups.items():  # of 80 possible ranks, 76 are 95% and 54 are 67.5%
        shares = [(abs(rank - 39.5) < half).mean(axis=1) for half in (38, 27)]
        print(name, *(f"{100 * s.mean():.1f} ± {100 * stats.sem(s):.1f}%" for s in shares))


JOBS = {job.__name__: job for job in (cost, mixing, coverage, galaxies, ratios, exponents)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    JOBS[options.job](*(int(text) if text.isdecimal() else text for text in options.arguments))
