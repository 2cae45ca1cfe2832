"""Times the forward model's value and gradient, beside the FFT floor and any peers.

The work is white noise → 2LPT → steps → CIC → mean(δ²)/2 and its gradient. A peer is a command
that takes the same --mesh, --box, --steps and --force, works in float32, and whose last line is
JSON with `value_and_grad_s` and `peak_rss_mib`:

    python bench/speed/forward.py --mesh 128 --peer "pmwd=envs/pmwd/bin/python pmwd_driver.py"
"""

import argparse
import json
import resource
import shlex
import statistics
import subprocess
import timeit

import numpy as np
from floors import fft_pair_seconds

import manticore as mc
from manticore.compiled import core


def time_gradient(model: mc.ForwardModel, repeats: int) -> dict[str, float]:
    """The median, after one call that allocates."""
    noise = np.random.default_rng(1).standard_normal(model.grid.shape).astype(model.dtype)
    noise, losses = model.device.upload(noise), []

    def gradient() -> None:
        density, pullback = model.vjp(noise)
        losses.append(0.5 * float((density**2).mean()))
        pullback(density / density.size)
        model.device.synchronise()

    times = timeit.repeat(gradient, repeat=1 + repeats, number=1)
    return {
        "value_and_grad_s": statistics.median(times[1:]),
        "peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "loss": losses[-1],
    }


def time_peers(peers: list[str], **work: float) -> dict[str, dict[str, float]]:
    results = {}
    for name, command in (peer.split("=", 1) for peer in peers):
        arguments = [*shlex.split(command), *(f"--{key}={value}" for key, value in work.items())]
        results[name] = json.loads(subprocess.check_output(arguments, text=True).splitlines()[-1])
    return results


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--mesh", type=int, default=128)
    parser.add_argument("--box", type=float, default=340.5, help="Mpc/h")
    parser.add_argument("--steps", type=int, default=10, help="0 is 2LPT alone")
    parser.add_argument("--force", type=int, default=2)
    parser.add_argument("--particles", type=int, default=1)
    parser.add_argument("--cola", action="store_true", help="for BullFrog; in redshift space")
    parser.add_argument(
        "--light-cone", action="store_true", help="first-order LPT, in redshift space"
    )
    parser.add_argument("--zoom", type=float, default=1.0)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--recompute", action="store_true", help="store no steps")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("--json", action="store_true", help="our own figures alone, as a peer's")
    return parser


def model_of(options: argparse.Namespace) -> mc.ForwardModel:
    gravity = mc.LPT(1, light_cone=True) if options.light_cone else mc.LPT(2)
    if options.steps and not options.light_cone:
        integrator = mc.COLA if options.cola else mc.BullFrog
        gravity = integrator(options.steps, options.force, zoom=options.zoom)
    return mc.ForwardModel(
        mc.Grid(options.mesh, options.box),
        mc.Cosmology.named("des-y3"),
        gravity,
        particle_factor=options.particles,
        rsd=options.light_cone or options.cola,
        dtype=options.dtype,
        memory=0 if options.recompute else None,
    )


def floor_seconds(options: argparse.Namespace, threads: int) -> float:
    """Two pairs of FFTs a step on the whole box's force mesh; or, with no steps, LPT's own."""
    pairs, factor = 2 * options.steps, options.force
    if options.light_cone or not options.steps:
        pairs, factor = 4 if options.light_cone else 14, options.particles
    return pairs * fft_pair_seconds(options.mesh * factor, options.dtype, threads)


def peers_of(options: argparse.Namespace, peers: list[str]) -> dict[str, dict[str, float]]:
    return time_peers(
        peers, **{name: getattr(options, name) for name in ("mesh", "box", "steps", "force")}
    )


def main() -> None:
    options = parser().parse_args()
    ours = time_gradient(model_of(options), options.repeats)
    if options.json:
        return print(json.dumps(ours))
    floor = {"value_and_grad_s": floor_seconds(options, core.thread_count())}
    results = {"manticore": ours, "FFT floor": floor} | peers_of(options, options.peer)
    print(f"{core.thread_count():3} threads {'seconds':>10}{'ratio':>8}{'peak GiB':>10}{'loss':>9}")
    for name, result in results.items():
        seconds, memory = result["value_and_grad_s"], result.get("peak_rss_mib", np.nan) / 1024
        ratio = seconds / ours["value_and_grad_s"]
        print(
            f"{name:12}{seconds:10.3f}{ratio:8.2f}{memory:10.2f}{result.get('loss', np.nan):9.4f}"
        )
    return None


if __name__ == "__main__":
    main()
