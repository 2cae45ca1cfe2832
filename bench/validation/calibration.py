"""Infers mocks whose truths are drawn from the prior, and checks that their ranks are uniform.

python bench/validation/calibration.py DIRECTORY [MOCKS] [--laws]

Finished runs in the directory are reused. ln N̄, whose prior is flat for any survey, is not drawn.
The galaxy model is the pooled one, or with --laws Manticore-Local's.
"""

import argparse
from pathlib import Path

import healpy
import numpy as np
from scipy import stats

import manticore as mc
from manticore.galaxies.model import GalaxyModel
from manticore.randomness import stream
from manticore.terms.parameter import NormalScores

BINS = 5


def ranks(directory: Path, seed: int, has_laws: bool) -> dict[str, np.ndarray]:
    """How many of one chain's 39 thinned draws lie below each true value."""
    cosmology, grid = mc.Cosmology.named("des-y3"), mc.Grid(16, 160.0)
    model = mc.ForwardModel(
        grid, cosmology, mc.BullFrog(5 if has_laws else 3), assignment="tsc", rsd=True
    )
    height = healpy.pix2vec(8, np.arange(768))[2]
    selection = mc.Selection(
        luminosity_function=mc.Schechter(m_star=-23.28, alpha=-0.94),
        absolute_magnitude_edges=[-25, -23, -21],
        flux_bins=[mc.FluxBin(8, 12.5, mc.Footprint(np.where(abs(height) > 0.2, 1.0, 0.0)))],
        max_distance=70.0,
    )
    separate = GalaxyModel(mc.SigmoidDoublePowerLaw(), mc.GeneralisedPoisson())
    galaxies = separate if has_laws else mc.PooledModel()
    laws, drawn = vars(galaxies) if has_laws else {"pooled": galaxies}, galaxies.parameters[1:]
    scores = stream(seed, "truth").standard_normal((len(drawn), 2 if has_laws else 1))
    values = NormalScores(drawn).values(scores)[0]
    parameters = {p.name: row for p, row in zip(drawn, values, strict=True)}
    mock = mc.make_mock(model, selection, seed=seed, phi_star=0.004, parameters=parameters, **laws)
    survey = mc.Survey(mock.catalogue, selection, grid, cosmology)

    plan = mc.Plan(seed=seed, chains=1, warmup=120, samples=39, thin=6, parameter_trajectories=2)
    surroundings = None if has_laws else mc.Surroundings(survey, beyond_box=False)
    posterior = mc.Posterior(model, survey, **laws, surroundings=surroundings)
    run = mc.sample(posterior, directory / str(seed), plan, progress=False)
    below = {
        name: sum(x < mock.truth[name] for x in run.samples(name))
        for name in ("density", "initial_density")
    }
    true = mock.truth["theta"][:, survey.active if has_laws else [0]]
    theta = sum(x < true for x in run.samples("theta"))
    of_fields = {name: counts[survey.observed] for name, counts in below.items()}
    end = 6 if has_laws else 9  # the pooled model's next parameter is the error of a fit
    return (
        of_fields
        | {
            **({"ln N̄": theta[0]} if has_laws else {}),  # with surroundings, it is the survey's own
            "bias": theta[1:end],
            "dispersion": theta[end + (not has_laws) :],
        }
    )


def main(directory: Path, count: int, laws: bool) -> None:
    mocks = [ranks(directory, seed, laws) for seed in range(count)]
    print(f"Share of the ranks in each fifth, with its error across {count} mocks; Hotelling's p")
    for name in mocks[0]:
        shares = np.array(
            [
                np.bincount(m[name].ravel() * BINS // 40, minlength=BINS) / m[name].size
                for m in mocks
            ]
        )
        excess, free = shares.mean(axis=0)[1:] - 1 / BINS, BINS - 1
        squared = count * excess @ np.linalg.solve(np.cov(shares[:, 1:].T), excess)
        p = stats.f.sf(squared * (count - free) / (free * (count - 1)), free, count - free)
        cells = (
            f"{m:.3f} ± {e:.3f}" for m, e in zip(shares.mean(0), stats.sem(shares), strict=True)
        )
        print(f"{name:16}", *cells, f"p = {p:.2f}", sep="   ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=20)
    parser.add_argument("--laws", action="store_true")
    main(**vars(parser.parse_args()))
