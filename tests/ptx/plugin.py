"""Makes the device "cuda" nvcc's build of the core, with its PTX run on the CPU."""

import ctypes
import importlib.util
import os
import weakref
from collections import Counter
from threading import RLock

import numpy as np

from emulated import Emulated
from manticore import devices

BUILD = os.environ["PTX_BUILD"]
machine = ctypes.CDLL(f"{BUILD}/libmachine.so", ctypes.RTLD_GLOBAL)
machine.lend.argtypes, machine.lend.restype = [ctypes.c_void_p, ctypes.c_size_t], ctypes.c_uint64
machine.take_back.argtypes = [ctypes.c_void_p]
_loans, _lock = Counter(), RLock()


class Lent:
    """An array that the machine may use for as long as this lives."""

    def __init__(self, array):
        self.array, address = array, array.ctypes.data
        with _lock:
            _loans[address] += 1
            data = machine.lend(address, array.nbytes), False
        self.__cuda_array_interface__ = array.__array_interface__ | {"data": data}
        weakref.finalize(self, _take_back, address)


def _take_back(address):
    with _lock:
        _loans[address] -= 1
        if not _loans[address]:
            machine.take_back(address)


class Ptx(Emulated):
    name = "cuda"

    def __init__(self):
        super().__init__()
        self.place = self.xp.Device("device2")
        spec = importlib.util.spec_from_file_location("cuda", f"{BUILD}/cuda.so")
        self.core = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.core)

    def expose(self, field):
        return Lent(np.ascontiguousarray(field._array))


devices.DEVICES["cuda"] = Ptx
