"""Where fields live: in NumPy arrays on the CPU, or in CuPy arrays on a GPU."""

from __future__ import annotations

import importlib
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from manticore import machine
from manticore.arrays import Array, Field, all_finite, namespace
from manticore.communicator import Communicator
from manticore.compiled import core, kernels
from manticore.errors import InputError, require, require_choice

if TYPE_CHECKING:
    from manticore.compiled.generic import _Vectors

_RESERVED_FIELDS = 120  # on a GPU, for the sampler and its chains


class Device:
    """The CPU, and the base of other devices.

    A device has its own build of the compiled `core`, its own array namespace `xp`, and its own way
    to copy arrays to and from the host.
    """

    name = "cpu"

    def __init__(self) -> None:
        self.core: Any = core
        self.xp: Any = np

    def total_memory(self) -> int:
        """The bytes of this device's memory that this process may count on."""
        return machine.total_memory()

    def gradient_memory(self, field_bytes: int) -> float:
        """The bytes that a model's gradient may use by default, if its fields have that size."""
        return 0.5 * self.total_memory()

    def require_memory(self, size: float, job: str, advice: str = machine.SHRINK) -> None:
        """Raises an `InputError` that names `job` if `size` bytes do not fit on this device."""
        machine.require_memory(size, job, advice=advice)

    def upload(self, values: Array | Field) -> Field:
        """`values` as a contiguous array on this device. It is a copy only if it has to be."""
        return np.ascontiguousarray(values)

    def to_host(self, field: Field) -> Array:
        """`field` as a NumPy array. On the CPU, that shares its memory."""
        return np.asarray(field)

    def owns(self, values: object) -> bool:
        """Whether `values` is an array in memory that only this device can read."""
        return False

    def expose(self, field: Field) -> object:
        """What the compiled core takes for `field`: the same memory, if that is contiguous."""
        return self.xp.ascontiguousarray(field)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Field:
        """An array on this device whose values are not set."""
        return self.xp.empty(shape, dtype=dtype)

    def compiled(self, name: str, dtype: DTypeLike) -> Any:
        """The core's class of that name, such as "Histogram", for this device and precision."""
        return getattr(self.core, f"{name}{8 * np.dtype(dtype).itemsize}")

    def dot(self, first: Field, second: Field) -> float:
        """Σ first·second, summed in float64. It avoids BLAS, whose rounding depends on
        its threads."""
        return kernels(np.result_type(first, second)).dot(first, second)

    def matvec(self, matrix: Field, vector: Field) -> Field:
        """The product of a matrix and a vector. Like `dot`, it avoids the host's BLAS."""
        return np.einsum("ij,j->i", matrix, vector)

    def normals(self, key: list[int], first: int, like: Field) -> Field:
        """Unit normal values, with the shape and precision of `like`.

        The two 32-bit words of `key` stand for an endless list of such values, and these are its
        items from number `first` on. Every device has the same list, up to rounding.
        """
        values = self.empty(like.shape, self._precision(like))
        self._vectors[self._precision(like)].normals(key, first, self.expose(values), values.size)
        return values

    def synchronise(self) -> None:
        """Waits until the device has done all its queued work, as a timing needs."""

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
        return self.upload(field)

    def _precision(self, field: Field) -> str:
        return "float32" if field.dtype == self.xp.float32 else "float64"

    @cached_property
    def _vectors(self) -> dict[str, _Vectors]:
        alone = Communicator()
        return {name: self.compiled("Vectors", name)(alone) for name in ("float32", "float64")}


class Gpu(Device):
    """A device whose arrays the host cannot read."""

    def dot(self, first: Field, second: Field) -> float:
        """Σ first·second, summed in float64 on the device. The two may differ in precision."""
        if first.dtype != second.dtype:
            first, second = (namespace(x).astype(x, self.xp.float64) for x in (first, second))
        vectors = self._vectors[self._precision(first)]
        return vectors.dot(self.expose(first), self.expose(second), first.size)

    def matvec(self, matrix: Field, vector: Field) -> Field:
        """The product of a matrix and a vector, by the device's own array library."""
        return matrix @ vector


class Cuda(Gpu):
    """CuPy's current GPU."""

    name = "cuda"

    def __init__(self) -> None:
        try:
            self.core = importlib.import_module("manticore.compiled.cuda")
        except ModuleNotFoundError:
            raise _no_gpu("this build has no CUDA. Reinstall where nvcc and cuFFT are") from None
        except ImportError as error:
            raise _no_gpu(f"the CUDA build cannot be loaded ({error})") from None
        try:
            free, total = self.core.memory()
        except RuntimeError as error:
            raise _no_gpu(f"there is no usable GPU ({error})") from None
        try:
            self.xp = importlib.import_module("cupy")
        except ImportError:
            raise _no_gpu("CuPy is missing: pip install cupy-cuda13x, or cupy-cuda12x") from None
        self._share = int(min(free, total // machine.gpu_sharers()))
        self._pool = self.xp.get_default_memory_pool()
        self.core.set_reclaim(self._pool.free_all_blocks)

    def total_memory(self) -> int:
        """The bytes that were free when this process opened the card, up to this rank's share."""
        return self._share

    def gradient_memory(self, field_bytes: int) -> float:
        """95% of the bytes that are free now, less room for the fields of the sampler."""
        free = min(self.core.memory()[0] + self._pool.free_bytes(), self._share)
        return float(max(0.95 * free - _RESERVED_FIELDS * field_bytes, 0))

    def require_memory(self, size: float, job: str, advice: str = machine.SHRINK) -> None:
        """Raises an `InputError` that names `job` if `size` bytes exceed `total_memory`."""
        machine.require_memory(size, job, self._share, "the GPU has only {} free", advice)

    def upload(self, values: Array | Field) -> Field:
        """`values` as a contiguous CuPy array. It is a copy only if it has to be."""
        return self.xp.asarray(values, order="C")

    def to_host(self, field: Field) -> Array:
        """A copy of `field` in a NumPy array."""
        return np.asarray(self.xp.asnumpy(field))

    def owns(self, values: object) -> bool:
        """Whether `values` is a CuPy array."""
        return isinstance(values, self.xp.ndarray)

    def expose(self, field: Field) -> object:
        """What the core takes for `field`. It refuses any CUDA stream but the default one, on which
        the core works."""
        on_default_stream = self.xp.cuda.get_current_stream().ptr == 0
        require(on_default_stream, "Manticore works on CUDA's default stream, and no other.")
        return super().expose(field)

    def synchronise(self) -> None:
        """Waits until the card has finished every kernel that was launched."""
        self.xp.cuda.runtime.deviceSynchronize()


DEVICES: dict[str, type[Device]] = {"cpu": Device, "cuda": Cuda}
_OPENED: dict[str, Device] = {}


def get_device(name: str) -> Device:
    """The one `Device` called "cpu" or "cuda", which is opened on first use.

    If it cannot be opened, an `InputError` says why. It never falls back to another device.
    """
    require_choice("device", name, DEVICES)
    if name not in _OPENED:
        _OPENED[name] = DEVICES[name]()
    return _OPENED[name]


def device_of(field: Field) -> Device:
    """The device whose memory holds `field`. Anything that no GPU owns is the CPU's."""
    for device in _OPENED.values():
        if device.owns(field):
            return device
    return get_device("cpu")


def on_host(field: Field) -> Array:
    """`field` as a NumPy array, from whichever device holds it."""
    return device_of(field).to_host(field)


def beside(field: Field, values: Array | Field) -> Field:
    """`values` on the device that holds `field`."""
    return device_of(field).upload(values)


def dot(first: Field, second: Field) -> float:
    """Σ first·second in float64, on the device that holds both. `Ranks.dot` sums it over slabs."""
    return device_of(first).dot(first, second)


def _no_gpu(reason: str) -> InputError:
    return InputError(f"The device 'cuda' was asked for, but {reason}.")
