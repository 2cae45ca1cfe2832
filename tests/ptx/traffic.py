"""Counts what the kernels ask of memory in one step of value and gradient, for each particle. That
leaves out cuFFT, and knows nothing of caches."""

import ctypes

import numpy as np

import manticore as mc
from ptx.plugin import machine
from support import COSMOLOGY, noise

N = 32
NAMES = "bytes loaded", "bytes stored", "global atomics", "shared atomics"


def of_gradient(steps):
    counters = (ctypes.c_uint64 * len(NAMES)).in_dll(machine, "traffic")
    model = mc.ForwardModel(mc.Grid(N, 2.66 * N), COSMOLOGY, mc.BullFrog(steps, 2), device="cuda")
    before = np.array(counters)
    density, pullback = model.vjp(noise(N))
    pullback(density)
    return (np.array(counters) - before) / N**3


if __name__ == "__main__":
    for name, count in zip(NAMES, (of_gradient(10) - of_gradient(5)) / 5, strict=True):
        print(f"{name:16}{count:8.2f}")
