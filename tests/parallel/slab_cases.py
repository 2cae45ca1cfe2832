"""Under mpiexec -n 4: does each case on 2, 3 and 4 slabs, and prints its error against one rank."""

import json
import sys
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np

import emulated  # noqa: F401
import manticore as mc
from manticore.parallel import ALONE
from manticore.runs import files
from manticore.survey.sky_map import pixel_directions
from painting_support import fields_and_gradients
from support import COSMOLOGY, noise, small_mock, small_selection
from velocity_example import velocity_term

GRAVITIES = {
    "linear": mc.Linear(),
    "lpt": mc.LPT(1),
    "2lpt": mc.LPT(2),
    "light-cone": mc.LPT(2, light_cone=True),
    "bullfrog": mc.BullFrog(3),
    "cola": mc.COLA(3, 3),
    "leapfrog": mc.Leapfrog(3, 1),
}
BOX, VIOLENT = 140.0, 50
catalogue = cache(lambda: small_mock(phi_star=0.002)[1].catalogue)


def model_on(slabs, n=14, gravity=GRAVITIES["bullfrog"], **options):
    options = {"rsd": gravity != mc.Linear(), "dtype": "float64", **options}
    return mc.ForwardModel(
        mc.Grid(n, BOX, options.pop("centre", (0, 0, 0))),
        COSMOLOGY,
        gravity,
        slabs=slabs,
        **options,
    )


@cache
def survey_on(slabs, n=14, trim=0):
    selection = small_selection(max_distance=None if trim else 45.0)
    return mc.Survey(catalogue(), selection, mc.Grid(n, BOX), COSMOLOGY, trim=trim, slabs=slabs)


def whole(slabs, field):
    return np.concatenate(slabs.gather(field), axis=-3)


def evaluated(posterior, amplitude, primordial=()):
    model, theta = posterior.model, posterior.initial_theta() + 0.02
    found = posterior(amplitude * noise(model.grid.n)[model.planes], theta, primordial)
    assert np.isfinite(found.log_density)
    gradient = whole(model.slabs, model.device.to_host(found.gradient))
    conditional = posterior.conditional(found)
    values = conditional(theta[:, 1:], np.arange(1, theta.shape[1]))
    by_parameters = np.append(found.theta_gradient, found.primordial_gradient)
    return [
        found.log_density,
        gradient,
        by_parameters,
        values,
        conditional.approximation().gradient(theta),
    ]


def posterior_case(gravity, slabs):
    """The violent field throws particles over half of the box."""
    model, survey = model_on(slabs, gravity=gravity), survey_on(slabs)
    priors = [mc.PowerPrior(model), mc.MomentPrior(model, survey, simulations=10)]
    posterior = mc.Posterior(model, survey, priors=priors)
    if gravity != mc.Linear():
        moved = model.particles(VIOLENT * noise(14)[model.planes])["displacement"][0]
        assert abs(whole(slabs, moved)).max() > BOX / 2
    return [x for amplitude in (1, 4, VIOLENT, 0.5) for x in evaluated(posterior, amplitude)]


def extensions_case(slabs):
    posterior = mc.Posterior(
        model_on(slabs, gravity=mc.LPT(2), redshift_error=0.003, assignment="tsc"),
        survey_on(slabs, trim=2),
        foregrounds=[mc.Foreground("dust", mc.SkyMap(3 + pixel_directions(8)[:, 0]))],
        primordial=mc.Primordial(f_nl=True, sigma8=True),
    )
    return evaluated(posterior, 1, [50.0, 0.7])


def velocities_case(device, slabs):
    model = model_on(slabs, device=device, assignment="tsc")
    posterior = mc.Posterior(model, survey_on(slabs), data=[velocity_term(model)])
    found = posterior.at(noise(14)[model.planes], posterior.initial_values())
    gradient = whole(slabs, model.device.to_host(found.gradient))
    return [found.log_density, gradient, *found.by_values.values()]


def forward_case(options, slabs):
    model = model_on(slabs, **options)
    w, cotangent = (noise(model.grid.n, seed)[model.planes] for seed in (1, 2))
    fields = []
    for amplitude in (1, 4, VIOLENT):
        density, pullback = model.vjp(amplitude * w)
        fields += [density, pullback(cotangent), *model.fields(amplitude * w).values()]
    return [whole(slabs, model.device.to_host(field)) for field in fields]


def painting_case(slabs):
    """Particles reach other planes in redshift space than in real space."""
    model = model_on(slabs, 26, mc.COLA(2), assignment="tsc")
    return [whole(slabs, x) for x in fields_and_gradients(model, 3 * noise(26))]


def run_case(name, sampler, slabs):
    """It is stopped and resumed."""
    directory = Path(sys.argv[1], f"{name}-{slabs.size}-{slabs.broadcast(mc.world().rank)}")
    for samples in (1, 2):
        # Ridges and parameter trajectories together magnify rounding errors, on one rank too.
        ridges, trajectories = (["alpha"], 0) if name == "ridges" else ([], 1)
        plan = mc.Plan(
            chains=1, warmup=7, samples=samples, ridges=ridges, parameter_trajectories=trajectories
        )
        if name == "ares":
            posterior, stages = mc.Ares(survey_on(slabs), dtype="float64"), []
        else:
            laws = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()}
            coarse, model = (model_on(slabs, n, mc.LPT(2), assignment="tsc") for n in (9, 14))
            stages = [mc.Stage(mc.Posterior(coarse, survey_on(slabs, 9), **laws), 0.2, False)]
            priors = [] if plan.ridges else [mc.PowerPrior(model)]
            posterior = mc.Posterior(model, survey_on(slabs), priors=priors, **laws)
        run = mc.sample(posterior, directory, plan, sampler=sampler, stages=stages, progress=False)
    trace = run.iterations()
    return [
        *(np.array(list(run.samples(field))) for field in (*files.FIELDS, "expected_totals")),
        *(run.mean(field) for field in (*files.FIELDS, "expected_counts")),
        *(run.read(f"survey/{x}") for x in ("counts", "uniform_counts", "probe_voxels")),
        *(trace[x][:, 2:] for x in ("log_posterior", "voxel_density", "largest_modes")),
    ]


SHAPES = {
    "empty-slabs": {"n": 3},
    "finer-particles": {"n": 7, "particle_factor": 2, "lattice": "node", "assignment": "tsc"},
    "recomputed": {"n": 10, "memory": 0, "centre": (30, -9, 4), "redshift_error": 0.003},
    "narrow-windows": {"n": 41, "gravity": mc.BullFrog(2, 2)},
}
SAMPLERS = {
    "mclmc": mc.MCLMC(max_steps=8),
    "plain-mclmc": mc.MCLMC(max_steps=4, preconditioned=False),
    "ridges": mc.MCLMC(max_steps=8),
    "hmc": mc.HMC(4),
    "ares": mc.Messenger(max_steps=2),
}


def large_gather_case(slabs):
    """With a limit on a message's size that some ranks' items pass, as 2 GiB would."""
    with mock.patch("manticore.parallel.mpi._LARGEST_MESSAGE", 4000):
        parts = slabs.gather(
            np.array_split(np.arange(900.0), [890, 895, 897][: slabs.size - 1])[slabs.rank]
        )
    return [np.concatenate(parts)]


CASES = {
    "large-gather": large_gather_case,
    **{name: partial(posterior_case, gravity) for name, gravity in GRAVITIES.items()},
    "extensions": extensions_case,
    "painting": painting_case,
    **{f"velocities-{x}": partial(velocities_case, x) for x in ("cpu", "emulated")},
    **{
        f"{name}-{device}": partial(forward_case, options | {"device": device})
        for name, options in SHAPES.items()
        for device in ("cpu", "emulated")
    },
    **{name: partial(run_case, name, sampler) for name, sampler in SAMPLERS.items()},
}


def main():
    world, errors = mc.world(), defaultdict(dict)
    groups = [world.split(world.rank < size) for size in (2, 3, 4)]
    groups[0].reads_devices = True
    names = sys.argv[2:] or list(CASES)
    expected = world.map(lambda name: CASES[name](ALONE), names)
    for slabs in (group for group in groups if group.size > 1):
        cases = list(zip(names, expected, strict=True))
        # There are two pairs of ranks, so each takes half of the cases.
        for name, serial in cases[world.rank // 2 :: 2] if slabs.size == 2 else cases:
            pairs = zip(CASES[name](slabs), serial, strict=True)
            error = np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs])
            errors[name][slabs.size] = float(error)
    of_other_pair = world.broadcast(errors, source=2)
    if world.is_root:
        print(json.dumps({name: of_other_pair[name] | errors[name] for name in names}))


if __name__ == "__main__":
    main()
