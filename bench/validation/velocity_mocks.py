"""Checks `query`'s intervals and the velocity evidence, on mocks with known velocities.

python bench/validation/velocity_mocks.py DIRECTORY {model,wide} [MOCKS]

A "model" mock comes from the model that infers it. The "wide" ones are cut from one simulation that
is four times wider and four times finer, and their galaxies are its particles. The script resumes,
and prints what it has after each mock.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from particle_mocks import COSMOLOGY, Universe, galaxies, gridded, observe

import manticore as mc
from manticore.analysis.cosmography import interpolate
from manticore.analysis.statistics.unresolved import voxel_dispersion
from manticore.defaults import GALAXY_DISPERSION
from manticore.randomness import stream, white_noise
from manticore.survey.sky import unit_vectors

GRID, FINER, REACH = mc.Grid(24, 192.0), 4, 75.0
SELECTION = mc.Selection(
    luminosity_function=mc.Schechter(-23.28, -0.94),
    absolute_magnitude_edges=[-25, -23, -21],
    flux_bins=[mc.FluxBin(5, 12.5)],
    max_distance=REACH,
)
MODEL = mc.ForwardModel(GRID, COSMOLOGY, mc.BullFrog(4), assignment="tsc", rsd=True)
PLAN = mc.Plan(chains=2, warmup=100, samples=32, thin=2, parameter_trajectories=1)
OBJECTS, TRACERS, MODULUS_ERROR = 20_000, 3000, 0.15


def model_mock(index: int) -> dict[str, np.ndarray]:
    rng, laws = (
        stream(index, "objects"),
        {"bias": mc.SigmoidDoublePowerLaw(), "likelihood": mc.GeneralisedPoisson()},
    )
    mock = mc.make_mock(MODEL, SELECTION, seed=index, **laws)
    contrast, flow = mock.truth["density"], mock.truth["velocity"]
    points = rng.uniform(-0.5, 0.5, (50 * OBJECTS, 3)) * GRID.box
    density = np.maximum(1 + interpolate(contrast, GRID, points), 0)
    chosen = rng.choice(len(points), 4 * OBJECTS, p=density / density.sum())
    velocities = np.transpose([interpolate(v, GRID, points[chosen]) for v in flow])
    velocities += voxel_dispersion(density[chosen], GRID.spacing)[:, None] * rng.standard_normal(
        velocities.shape
    )
    objects = observe(points[chosen], velocities, rng, GALAXY_DISPERSION)
    return packed(mock.catalogue, mc.GriddedField(GRID, contrast, flow), objects, rng)


@cache
def wide_universe() -> Universe:
    noise = white_noise(stream(0, "wide universe"), (4 * FINER * GRID.n,) * 3)
    return Universe(noise, 4 * GRID.box, steps=12)


def wide_mock(index: int) -> dict[str, np.ndarray]:
    """The first eight observers are two boxes apart."""
    rng, universe = stream(index, "wide"), wide_universe()
    place = 2 * np.array(np.unravel_index(index % 8, (2, 2, 2))) + index // 8
    positions, velocities = universe.around(place * GRID.box, GRID.box / 2)
    objects = observe(positions, velocities, rng, GALAXY_DISPERSION)
    catalogue = galaxies(objects, universe.grid.spacing**-3, SELECTION, rng)
    return packed(
        catalogue, gridded(positions, velocities, universe.grid.spacing, GRID.box), objects, rng
    )


def packed(
    catalogue: mc.Catalogue,
    truth: mc.GriddedField,
    objects: dict[str, np.ndarray],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    chosen = rng.choice(np.flatnonzero(objects["distance"] < GRID.box / 2), OBJECTS, replace=False)
    fields = {
        "catalogue": np.array([catalogue.ra, catalogue.dec, catalogue.z, catalogue.magnitude]),
        "density": truth.density,
        "flow": truth.velocity,
    }
    return fields | {name: values[chosen] for name, values in objects.items()}


def infer(mock: np.lib.npyio.NpzFile, directory: Path) -> mc.Run:
    survey = mc.Survey(mc.Catalogue(*mock["catalogue"]), SELECTION, GRID, COSMOLOGY)
    early, posterior = (mc.Posterior(m, survey) for m in (MODEL.replace(gravity=mc.LPT(2)), MODEL))
    stages = [mc.Stage(early, 0.1, sample_parameters=False), mc.Stage(early, 0.4)]
    return mc.sample(posterior, directory, PLAN, stages=stages, progress=False)


def coverage(run: mc.Run, mock: np.lib.npyio.NpzFile, kind: str) -> dict[str, float]:
    scores, sky = {}, (mock["ra"], mock["dec"])
    cases = {
        "redshifts": mc.query(run, *sky, mock["z"], outer_flow=kind == "wide"),
        "distances": mc.query(run, *sky, distance=mock["distance"], outer_flow=kind == "wide"),
    }
    if kind == "wide":
        cases["redshifts, with no outer flow"] = mc.query(run, *sky, mock["z"], outer_flow=False)
    for name, found in cases.items():
        kept = found["constrained"]
        truth = mock["velocity"][kept]
        for level in (68, 95):
            low, high = (found[f"velocity_{end}{level}"][kept] for end in ("low", "high"))
            scores[f"{level}% coverage, {name}"] = np.mean((low < truth) & (truth < high))
        scores[f"rms miss [km/s], {name}"] = np.sqrt(
            np.mean((found["velocity"][kept] - truth) ** 2)
        )
    return scores


def amplitude(run: mc.Run, mock: np.lib.npyio.NpzFile) -> dict[str, float]:
    """The slope of the true velocities on the mean field's, with a uniform flow and expansion."""
    near = mock["distance"] < 0.8 * REACH
    outward, distance = unit_vectors(mock["ra"], mock["dec"])[near], mock["distance"][near]
    mean = [interpolate(v, GRID, outward * distance[:, None]) for v in run.mean("velocity")]
    design = np.c_[(np.transpose(mean) * outward).sum(axis=1), outward, distance]
    return {"true velocity over predicted": np.linalg.lstsq(design, mock["velocity"][near])[0][0]}


def evidence(run: mc.Run, mock: np.lib.npyio.NpzFile, index: int, given: str) -> dict[str, float]:
    columns = {name: mock[name][:TRACERS] for name in ("ra", "dec", "z", "mu")}
    columns["mu"] = columns["mu"] + stream(index, "moduli").normal(0, MODULUS_ERROR, TRACERS)
    tracers = mc.Tracers.of("modulus", **columns, e_mu=np.full(TRACERS, MODULUS_ERROR))
    truth = mc.GriddedField(mc.Grid(len(mock["density"]), GRID.box), mock["density"], mock["flow"])
    result = mc.velocity_evidence(
        run,
        tracers,
        max_distance=REACH - GRID.spacing,
        given=given,
        samples=8,
        fields={"truth": truth},
    )
    values = {name: fit.log_evidence for name, fit in result.fits.items()}
    values["score by tracer"] = result.score_by_tracer
    baseline = values.pop("linear theory")
    ranked = values["truth"] > values["posterior"] > baseline
    scores = {f"gain, {name}": value - baseline for name, value in values.items()}
    scores |= {"truth > posterior > linear": float(ranked), "tracers": result.tracers}
    return {f"given {given}: {name}": value for name, value in scores.items()}


def main(directory: Path, kind: str, count: int) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        if not (path := directory / f"{kind}-{index}.npz").exists():
            np.savez(path, **{"model": model_mock, "wide": wide_mock}[kind](index))
    wide_universe.cache_clear()
    rows = []
    for index in range(count):
        mock = np.load(directory / f"{kind}-{index}.npz")
        run = infer(mock, directory / f"{kind}-{index}")
        rows.append(
            coverage(run, mock, kind)
            | amplitude(run, mock)
            | evidence(run, mock, index, "indicator")
            | evidence(run, mock, index, "redshift")
        )
        print(f"\n{len(rows)} mocks: mean ± its error (least, most)")
        for name in rows[0]:
            x = np.array([row[name] for row in rows])
            error = x.std() / np.sqrt(max(len(x) - 1, 1))
            print(
                f"{name:64}{x.mean():9.3f} ± {error:.3f} ({x.min():.3f}, {x.max():.3f})", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("kind", choices=["model", "wide"])
    parser.add_argument("count", type=int, nargs="?", default=8)
    main(**vars(parser.parse_args()))
