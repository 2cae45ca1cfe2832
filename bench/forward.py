"""Times the forward model's value and gradient, beside any peers, one after another.

The work is white noise → 2LPT → steps → CIC → mean(δ²)/2 and its gradient, in float32. A peer is a
command that takes the same --mesh, --box, --steps and --force, and whose last line is JSON with
`value_and_grad_s` and `peak_rss_mib`:

    python bench/forward.py --mesh 128 --peer "pmwd=envs/pmwd/bin/python pmwd_driver.py"
"""

import argparse
import json
import resource
import shlex
import statistics
import subprocess
import time

import numpy as np

import manticore as mc
from manticore.compiled import core


def time_gradient(model: mc.ForwardModel, repeats: int) -> dict[str, float]:
    """The median, after one call that allocates."""
    noise = np.random.default_rng(1).standard_normal(model.grid.shape).astype(np.float32)
    noise, times = model.device.upload(noise), []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        density, pullback = model.vjp(noise)
        loss = 0.5 * float((density**2).mean())
        pullback(density / density.size)
        model.device.synchronise()
        times.append(time.perf_counter() - start)
    return {
        "value_and_grad_s": statistics.median(times[1:]),
        "peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "loss": loss,
    }


def time_peers(peers: list[str], **work: float) -> dict[str, dict[str, float]]:
    results = {}
    for name, command in (peer.split("=", 1) for peer in peers):
        arguments = [*shlex.split(command), *(f"--{key}={value}" for key, value in work.items())]
        results[name] = json.loads(subprocess.check_output(arguments, text=True).splitlines()[-1])
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--mesh", type=int, default=128)
    parser.add_argument("--box", type=float, default=340.5, help="Mpc/h")
    parser.add_argument("--steps", type=int, default=10, help="0 is 2LPT alone")
    parser.add_argument(
        "--light-cone", action="store_true", help="first-order LPT, in redshift space"
    )
    parser.add_argument("--force", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--recompute", action="store_true", help="store no steps")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    options = parser.parse_args()
    work = {name: getattr(options, name) for name in ("mesh", "box", "steps", "force")}

    gravity = mc.BullFrog(options.steps, options.force) if options.steps else mc.LPT(2)
    gravity = mc.LPT(1, light_cone=True) if options.light_cone else gravity
    grid, cosmology = mc.Grid(options.mesh, options.box), mc.Cosmology.named("des-y3")
    model = mc.ForwardModel(
        grid, cosmology, gravity, rsd=options.light_cone, memory=0 if options.recompute else None
    )
    results = {"manticore": time_gradient(model, options.repeats)}
    model.release()
    results |= time_peers(options.peer, **work)

    print(work, f"on {core.thread_count()} threads")
    print(f"{'':12}{'seconds':>10}{'ratio':>8}{'peak GiB':>10}{'loss':>9}")
    for name, result in results.items():
        seconds, memory = result["value_and_grad_s"], result["peak_rss_mib"] / 1024
        ratio = seconds / results["manticore"]["value_and_grad_s"]
        print(
            f"{name:12}{seconds:10.3f}{ratio:8.1f}{memory:10.2f}{result.get('loss', np.nan):9.4f}"
        )


if __name__ == "__main__":
    main()
