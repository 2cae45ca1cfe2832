"""Lavaux & Jasche (2016) without a config: ARES finds the biases of 2M++, for a 2LPT run.

python examples/ares_then_borg.py DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np

import manticore as mc
from manticore.ares.power_law_bias import ares_exponents


def reconstruct(directory: Path, n: int, plan: mc.Plan) -> mc.Run:
    """Runs ARES on a grid of n³, and then BORG's model with the exponents that ARES found."""
    cosmology, grid = mc.Cosmology.named("planck-2013"), mc.Grid(n, 600.0)
    catalogue = mc.Catalogue.read("2mpp:2MPP.txt", mc.Columns(2, 3, 4, 5), angle_unit="rad")
    selection = mc.Selection(
        luminosity_function=mc.Schechter(m_star=-23.28, alpha=-0.94),
        absolute_magnitude_edges=[-25, -23.67, -22.33, -21],
        flux_bins=[
            mc.FluxBin(0, 11.5, mc.Footprint.read("2mpp:completeness_11_5.fits.gz")),
            mc.FluxBin(11.5, 12.5, mc.Footprint.read("2mpp:completeness_12_5.fits.gz")),
        ],
    )
    survey = mc.Survey(catalogue, selection, grid, cosmology)

    ares = mc.sample(mc.Ares(survey, reference=6), directory / "ares", plan)
    exponents = ares_exponents(ares)
    print("Biases:", np.round(mc.luminosity_bias(ares).bias[1], 2), "Exponents:", exponents)

    model = mc.ForwardModel(grid, cosmology, mc.LPT(2), particle_factor=2)
    posterior = mc.Posterior(
        model, survey, bias=mc.PowerLaw(), likelihood=mc.Poisson(), held={"alpha": exponents}
    )
    return mc.sample(posterior, directory / "borg", plan)


if __name__ == "__main__":
    run = reconstruct(Path(sys.argv[1]), 64, mc.Plan(samples=40, thin=4, parameter_trajectories=1))
    mc.plot_slice(run, "void_probability", frame="galactic").savefig(run.directory / "voids.png")
