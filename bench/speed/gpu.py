"""The GPU's speed, by kernel and beside cuFFT's and any peers', and its agreement with the CPU.

python bench/speed/gpu.py [NAME=COMMAND ...]     with peers as in bench/speed/forward.py
"""

import argparse
import time
from collections import Counter

import numpy as np
from floors import best_seconds
from kernel_names import kind_of

import manticore as mc
from forward import time_gradient, time_peers
from manticore.devices import get_device
from manticore.interop.initial_conditions import SimulationStart
from manticore.randomness import stream, white_noise

COSMOLOGY = mc.Cosmology.named("des-y3")


def print_agreement(device: str, n: int = 64) -> None:
    print(f"\nRelative L2 difference from the CPU at {n}³: value, gradient")
    noise, cotangent = np.random.default_rng(0).standard_normal((2, n, n, n))
    for gravity in (mc.LPT(1), mc.LPT(2), mc.BullFrog(), mc.COLA(), mc.Leapfrog()):
        for rsd in (False, True):
            line = f"{gravity!s:52}{'redshift' if rsd else 'real':9}"
            for dtype in ("float64", "float32"):
                results = []
                for name in ("cpu", device):
                    options = {"rsd": rsd, "dtype": dtype, "device": name}
                    model = mc.ForwardModel(mc.Grid(n, 5.3 * n), COSMOLOGY, gravity, **options)
                    density, pullback = model.vjp(noise)
                    results.append(
                        [model.device.to_host(x) for x in (density, pullback(cotangent))]
                    )
                errors = (
                    np.linalg.norm(b - a) / np.linalg.norm(a) for a, b in zip(*results, strict=True)
                )
                line += f"  {dtype} " + " ".join(f"{error:.0e}" for error in errors)
            print(line)


def fft_pair_seconds(n: int) -> float:
    """cuFFT alone, through CuPy's plans, with no normalisation and no copy."""
    from cupy.cuda import cufft
    from cupyx.scipy.fft import get_fft_plan

    device = get_device("cuda")
    real = device.xp.zeros((n, n, n), "float32")
    modes = device.xp.zeros((n, n, n // 2 + 1), "complex64")
    forward = get_fft_plan(real, axes=(0, 1, 2), value_type="R2C")
    inverse = get_fft_plan(modes, shape=(n, n, n), axes=(0, 1, 2), value_type="C2R")

    def pair() -> None:
        forward.fft(real, modes, cufft.CUFFT_FORWARD)
        inverse.fft(modes, real, cufft.CUFFT_INVERSE)
        device.synchronise()

    return best_seconds(pair, 6)


def kernel_seconds(model: mc.ForwardModel) -> Counter[str]:
    """In one value and gradient."""
    noise = model.device.upload(model.white_noise(stream(0, "bench")))
    model.device.core.start_clock()
    density, pullback = model.vjp(noise)
    pullback(density)
    seconds: Counter[str] = Counter()
    for name, (_, total) in model.device.core.stop_clock().items():
        seconds[kind_of(name)] += total
    return seconds


def print_speed(peers: list[str]) -> None:
    standard = {"grid": mc.Grid(256, 681.0), "gravity": mc.BullFrog(10, 2)}
    paper = standard | {"gravity": mc.COLA(20, 4), "particle_factor": 2, "rsd": True}
    quick = {"grid": mc.Grid(64, 340.5), "gravity": mc.BullFrog(5, 2), "assignment": "tsc"}
    cases = {
        "256³, 512³ mesh, 10 steps": standard,
        "manticore-local": paper,
        "manticore-local, storing no steps": paper | {"memory": 0},
        "manticore-local, zoom = 0.5": paper | {"gravity": mc.COLA(20, 4, zoom=0.5)},
        "192³, 384³ mesh, 10 steps": standard | {"grid": mc.Grid(192, 510.75)},
        "2mpp-quick": quick | {"rsd": True},
    }
    device, seconds, kernels = get_device("cuda"), {}, []
    print(f"{'Value and gradient':36}{'seconds':>9}{'GiB used':>10}{'times cuFFT':>13}")
    for name, options in cases.items():
        gravity, n = options["gravity"], options["grid"].n
        floor = 2 * gravity.steps * fft_pair_seconds(n * gravity.force_factor)
        device.xp.fft.config.clear_plan_cache()
        device.xp.get_default_memory_pool().free_all_blocks()
        free = device.core.memory()[0]
        model = mc.ForwardModel(cosmology=COSMOLOGY, device="cuda", **options)
        seconds[name] = time_gradient(model, repeats=3)["value_and_grad_s"]
        kernels += [kernel_seconds(model)] if len(kernels) < 2 else []
        used, ratio = (free - device.core.memory()[0]) / 2**30, seconds[name] / floor
        model.release()
        print(f"{name:36}{seconds[name]:9.4f}{used:10.1f}{ratio:13.1f}")

    print(f"\n{'Milliseconds, in the first two rows':50}")
    for kind, _ in sum(kernels, Counter()).most_common():
        print(f"{kind:50}" + "".join(f"{1e3 * of_case[kind]:9.1f}" for of_case in kernels))

    device.xp.get_default_memory_pool().free_all_blocks()
    ours = next(iter(seconds.values()))
    for name, result in time_peers(peers, mesh=256, box=681.0, steps=10, force=2).items():
        theirs = result["value_and_grad_s"]
        print(f"{name:36}{theirs:9.4f}   {theirs / ours:.1f} times the first row")


def print_resimulation() -> None:
    grid = mc.Grid(256, 340.5)
    start = SimulationStart(
        white_noise(stream(0, "bench"), grid.shape), grid, COSMOLOGY, 69.0, 2, 0
    )
    particles, began = start.particles(), time.perf_counter()
    mc.NBody(grid, COSMOLOGY, start.scale_factor, device="cuda").evolve(particles)
    print(f"\nThe steps of a 256³ resimulation: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("peers", nargs="*", metavar="NAME=COMMAND")
    peers = parser.parse_args().peers
    print(get_device("cuda").xp.cuda.runtime.getDeviceProperties(0)["name"].decode())
    print_speed(peers)
    print_resimulation()
    print_agreement("cuda")
