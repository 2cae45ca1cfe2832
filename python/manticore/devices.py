"""Where fields live: in NumPy arrays on the CPU, or in CuPy arrays on a GPU."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from manticore import machine
from manticore.arrays import Array, Field, all_finite, namespace
from manticore.compiled import core
from manticore.errors import InputError, require, require_choice


class Device:
    """The CPU. Another device has its own build of the core, array namespace and copies."""

    name = "cpu"
    tape_share = 0.5
    """The share of `total_memory` that a gradient uses, by default, to store its steps."""

    def __init__(self) -> None:
        self.core: Any = core
        self.xp: Any = np

    def total_memory(self) -> int:
        return machine.total_memory()

    def require_memory(self, size: float, job: str, advice: str = machine.SHRINK) -> None:
        machine.require_memory(size, job, advice=advice)

    def upload(self, values: Array) -> Field:
        """A contiguous array of native numbers on this device; a copy only if it has to be."""
        return np.ascontiguousarray(values)

    def to_host(self, field: Field) -> Array:
        return np.asarray(field)

    def owns(self, values: object) -> bool:
        """Whether `values` is an array in memory that only this device can read."""
        return False

    def expose(self, field: Field) -> object:
        """What the compiled core takes for `field`: the same memory, if that is contiguous."""
        return self.xp.ascontiguousarray(field)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Field:
        return self.xp.empty(shape, dtype=dtype)

    def compiled(self, name: str, dtype: DTypeLike) -> Any:
        """A class of the core, such as "Histogram", in one precision."""
        return getattr(self.core, f"{name}{8 * np.dtype(dtype).itemsize}")

    def synchronise(self) -> None:
        """Waits for queued work, for timing."""

    def as_field(self, name: str, values: Any, shape: tuple[int, ...], dtype: DTypeLike) -> Field:
        """`values` on this device, once it is known to be real, finite and of `shape`."""
        values = values if self.owns(values) else np.asarray(values)
        require(values.shape == shape, f"{name} must have shape {shape}, not {values.shape}.")
        xp, field = namespace(values), values
        if values.dtype != (wanted := getattr(xp, np.dtype(dtype).type.__name__)):
            is_real = xp.isdtype(values.dtype, ("real floating", "integral", "bool"))
            require(is_real, f"{name} must be real, not {values.dtype}.")
            with np.errstate(over="ignore"):
                field = xp.astype(values, wanted)
        require(all_finite(field), f"{name} holds NaN or infinite values.")
        return field if self.owns(field) else self.upload(field)


class Cuda(Device):
    """CuPy's current GPU."""

    name = "cuda"
    tape_share = 0.7

    def __init__(self) -> None:
        try:
            self.core = importlib.import_module("manticore.compiled.cuda")
        except ModuleNotFoundError:
            raise _no_gpu("this build has no CUDA. Reinstall where nvcc and cuFFT are") from None
        except ImportError as error:
            raise _no_gpu(f"the CUDA build cannot be loaded ({error})") from None
        try:
            self._free, self._total = self.core.memory()
        except RuntimeError as error:
            raise _no_gpu(f"there is no usable GPU ({error})") from None
        try:
            self.xp = importlib.import_module("cupy")
        except ImportError:
            raise _no_gpu("CuPy is missing: pip install cupy-cuda13x, or cupy-cuda12x") from None

    def total_memory(self) -> int:
        return int(self._total)

    def require_memory(self, size: float, job: str, advice: str = machine.SHRINK) -> None:
        machine.require_memory(size, job, self._free, "the GPU has only {} free", advice)

    def upload(self, values: Array) -> Field:
        return self.xp.asarray(values, order="C")

    def to_host(self, field: Field) -> Array:
        return np.asarray(self.xp.asnumpy(field))

    def owns(self, values: object) -> bool:
        return isinstance(values, self.xp.ndarray)

    def expose(self, field: Field) -> object:
        on_default_stream = self.xp.cuda.get_current_stream().ptr == 0
        require(on_default_stream, "Manticore works on CUDA's default stream, and no other.")
        return super().expose(field)

    def synchronise(self) -> None:
        self.xp.cuda.runtime.deviceSynchronize()


DEVICES: dict[str, type[Device]] = {"cpu": Device, "cuda": Cuda}
_OPENED: dict[str, Device] = {}


def get_device(name: str) -> Device:
    """It never falls back to another device."""
    require_choice("device", name, DEVICES)
    if name not in _OPENED:
        _OPENED[name] = DEVICES[name]()
    return _OPENED[name]


def on_host(field: Field) -> Array:
    """For code that has a field but not its device."""
    owners = (device for device in _OPENED.values() if device.owns(field))
    return next(owners, get_device("cpu")).to_host(field)


def _no_gpu(reason: str) -> InputError:
    return InputError(f"The device 'cuda' was asked for, but {reason}.")
