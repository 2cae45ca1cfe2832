"""The device "emulated": the GPU back end's C++ on the CPU, under arrays that allow only the array
API and that refuse any hidden copy to NumPy."""

import importlib

import numpy as np

from manticore import devices


class Emulated(devices.Gpu):
    name = "emulated"

    def __init__(self):
        self.core = importlib.import_module("manticore.compiled.emulated_gpu")
        self.xp = importlib.import_module("array_api_strict")
        self.place = self.xp.Device("device1")

    def upload(self, values):
        if self.owns(values):
            return values
        return self.xp.asarray(np.ascontiguousarray(values), device=self.place, copy=True)

    def to_host(self, field):
        return field._array.copy()

    def owns(self, values):
        return getattr(values, "device", None) == self.place

    def expose(self, field):
        return np.ascontiguousarray(field._array)

    def empty(self, shape, dtype):
        return self.xp.full(
            shape, np.nan, dtype=getattr(self.xp, np.dtype(dtype).name), device=self.place
        )


devices.DEVICES["emulated"] = Emulated
