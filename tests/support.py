"""Small problems, and independent calculations, that several test modules use."""

import itertools

import h5py
import healpy
import numpy as np

import manticore as mc
from manticore.config import Job, load_config
from manticore.config.mocks import write_mock
from manticore.runs import files

COSMOLOGY = mc.Cosmology.named("des-y3")
SCHECHTER = mc.Schechter(m_star=-23.28, alpha=-0.94)

SMALL_CONFIG = """
seed = 3
[grid]
n = 12
box = "120 Mpc/h"
[gravity]
steps = 2
[forward]
assignment = "tsc"
[survey]
catalogue = "galaxies.csv"
schechter = { m_star = -23.28, alpha = -0.94 }
max_distance = "50 Mpc/h"
absolute_magnitude_edges = [-25, -23, -21]
flux_bins = [{ bright = 8, faint = 12.5 }]
[priors]
power = true
moments = true
moment_simulations = 20
[sampler]
warmup = 10
samples = 8
max_steps = 6
parameter_trajectories = 1
stages = [{ fraction = 0.4, gravity = { kind = "lpt" }, priors = { moments = false } }]
"""


def small_config(folder):
    """Writes a mock of `SMALL_CONFIG` into `folder`/mock, and returns the path of its config."""
    (folder / "template.toml").write_text(SMALL_CONFIG)
    return write_mock(Job(load_config(folder / "template.toml")), folder / "mock")


def noise(n, seed=0):
    return np.random.default_rng(seed).standard_normal((n, n, n))


def relative_error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def slope_along(function, position, direction, step=1e-6):
    return (function(position + step * direction) - function(position - step * direction)) / (
        2 * step
    )


def wavevectors(grid):
    k = 2 * np.pi * np.fft.fftfreq(grid.n, grid.spacing)
    return np.array(np.meshgrid(k, k, k, indexing="ij"))


def noise_for(linear_density, grid, cosmology=COSMOLOGY):
    """The white noise that gives a linear field."""
    power = cosmology.linear_power(np.linalg.norm(wavevectors(grid), axis=0))
    power[0, 0, 0] = np.inf
    return np.fft.ifftn(np.fft.fftn(linear_density) / np.sqrt(power / grid.spacing**3)).real


def stencil(cells, n, assignment="cic"):
    """Yields (nodes, weights) for positions (3, ...) in cells, from the kernel's definition."""
    for offset in itertools.product((-1, 0, 1), repeat=3):
        nodes = np.rint(cells) + np.reshape(offset, (3,) + (1,) * (cells.ndim - 1))
        distance = abs(cells - nodes)
        weights = np.maximum(1 - distance, 0)
        if assignment == "tsc":
            weights = np.where(distance < 0.5, 0.75 - distance**2, 0.5 * (1.5 - distance) ** 2)
        yield tuple(nodes.astype(int) % n), weights.prod(axis=0)


def paint(cells, n, assignment="cic", mass=1.0):
    """1 + δ, by a direct sum over particles."""
    mesh = np.zeros((n, n, n))
    for nodes, weights in stencil(cells, n, assignment):
        np.add.at(mesh, nodes, weights * mass)
    return mesh * n**3 / cells[0].size


def northern_footprint(nside=8):
    """Full in the north, 60% in a southern band, and empty around the south pole."""
    z = healpy.pix2vec(nside, np.arange(12 * nside**2))[2]
    return mc.Footprint(np.select([z > 0.01, z > -0.5], [1.0, 0.6], 0.0))


def small_selection(**changes):
    settings = {
        "luminosity_function": SCHECHTER,
        "absolute_magnitude_edges": [-25, -23, -21],
        "flux_bins": [mc.FluxBin(8, 11.5), mc.FluxBin(11.5, 12.5, northern_footprint())],
        "max_distance": 60.0,
    }
    return mc.Selection(**settings | changes)


def small_mock(bias=None, likelihood=None, parameters=None, seed=1, phi_star=0.011):
    grid, selection = mc.Grid(16, 140.0), small_selection()
    model = mc.ForwardModel(
        grid, COSMOLOGY, mc.BullFrog(3), assignment="tsc", rsd=True, dtype="float64"
    )
    mock = mc.make_mock(
        model,
        selection,
        bias=bias or mc.SigmoidDoublePowerLaw(),
        likelihood=likelihood or mc.GeneralisedPoisson(),
        seed=seed,
        phi_star=phi_star,
        parameters=parameters,
    )
    return model, mock, mc.Survey(mock.catalogue, selection, grid, COSMOLOGY)


def planted_run(
    directory, grid, noises, gravity=None, cosmology=COSMOLOGY, rsd=True, selection=None, total=None
):
    """A real run of one chain, whose samples are then replaced by the fields of `noises`."""
    model = mc.ForwardModel(grid, cosmology, gravity or mc.LPT(2), assignment="tsc", rsd=rsd)
    selection = selection or small_selection(
        max_distance=0.4 * grid.box, flux_bins=[mc.FluxBin(5, 11.5)]
    )
    laws = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()}
    catalogue = mc.make_mock(
        model, selection, seed=0, phi_star=0.003, total=total, **laws
    ).catalogue
    posterior = mc.Posterior(model, mc.Survey(catalogue, selection, grid, cosmology), **laws)
    plan = mc.Plan(chains=1, warmup=1, samples=len(noises), thin=1)
    run = mc.sample(
        posterior, directory, plan, sampler=mc.HMC(max_steps=2), stages=[], progress=False
    )

    samples = [
        {"noise": w, "initial_density": model.initial_density(w), **model.fields(w)} for w in noises
    ]
    for index, fields in enumerate(samples):
        with h5py.File(files.sample_path(directory, 0, index), "r+") as file:
            for name in ("noise", "density", "velocity"):
                file[name][...] = fields[name]
    with h5py.File(files.checkpoint_path(directory, 0), "r+") as file:
        for name in files.FIELDS:
            values = np.array([fields[name] for fields in samples], float)
            file[f"moments/{name}/mean"][...] = values.mean(axis=0)
            file[f"moments/{name}/squares"][...] = len(values) * values.var(axis=0)
    return run


def random_sky(rng, count):
    return rng.uniform(0, 360, count), np.degrees(np.arcsin(rng.uniform(-1, 1, count)))


def random_haloes(count, box, seed):
    """Unclustered and at rest, with n(≥M) falling as 1/M² from 10¹⁴ M☉/h."""
    rng = np.random.default_rng(seed)
    position, mass = rng.uniform(-box / 2, box / 2, (count, 3)), 1e14 / np.sqrt(rng.random(count))
    return mc.Haloes(box, position, 0 * position, mass, 0.7 * mass)


def masked_survey(n, box=140.0, phi_star=0.002):
    grid = mc.Grid(n, box)
    selection = small_selection(flux_bins=[mc.FluxBin(5, 12.5, northern_footprint())])
    model = mc.ForwardModel(grid, COSMOLOGY, mc.LPT(1))
    laws = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()}
    mock = mc.make_mock(model, selection, seed=1, phi_star=phi_star, **laws)
    return mc.Survey(mock.catalogue, selection, grid, COSMOLOGY)
