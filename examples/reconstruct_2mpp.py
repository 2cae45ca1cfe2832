"""The local Universe from 2M++, as `manticore run 2mpp-quick` infers it, without the CLI.

python examples/reconstruct_2mpp.py runs/quick
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np

import manticore as mc

PLAN = mc.Plan(seed=1, chains=2, warmup=200, samples=90, thin=3)


def reconstruct(directory: Path, n: int = 64, plan: mc.Plan = PLAN) -> mc.Run:
    """Samples 2M++ on a grid of n³."""
    cosmology = mc.Cosmology.named("des-y3")
    catalogue = mc.Catalogue.read(
        "2mpp:2MPP.txt", mc.Columns(ra=2, dec=3, z=4, magnitude=5), angle_unit="rad"
    )
    selection = mc.Selection(
        luminosity_function=mc.Schechter(m_star=-23.28, alpha=-0.94),
        absolute_magnitude_edges=np.linspace(-26, -18, 17).tolist(),
        flux_bins=[
            mc.FluxBin(0.0, 11.5, mc.Footprint.read("2mpp:completeness_11_5.fits.gz")),
            mc.FluxBin(11.5, 12.5, mc.Footprint.read("2mpp:completeness_12_5.fits.gz")),
        ],
        redshift_edges=[0.0, 0.1],
        max_distance=200 * cosmology.h,
    )
    catalogue = mc.collapse_groups(catalogue, selection, cosmology)
    survey_on = cache(lambda grid: mc.Survey(catalogue, selection, grid, cosmology))
    surroundings = mc.Surroundings(survey_on(mc.Grid(n=n, box=500 * cosmology.h)))

    def posterior(n: int, gravity: mc.forward.Gravity) -> mc.Posterior:
        grid = mc.Grid(n=n, box=500 * cosmology.h)
        model = mc.ForwardModel(
            grid, cosmology, gravity, assignment="tsc", map_assignment="cic", rsd=True
        )
        survey, pooled = survey_on(grid), mc.PooledModel()
        return mc.Posterior(model, survey, pooled=pooled, surroundings=surroundings)

    gravity, coarse = mc.BullFrog(steps=3), max(n // 2, min(n, 32))
    stages = [
        mc.Stage(posterior(coarse, mc.LPT()), fraction=0.05, sample_parameters=False),
        mc.Stage(posterior(coarse, gravity), fraction=0.35),
    ]
    return mc.sample(posterior(n, gravity), directory, plan, stages=stages)


if __name__ == "__main__":
    run = reconstruct(Path(sys.argv[1]))
    print(mc.run_status(run)["verdict"])
    print(f"Report: {mc.write_report(run)}")
