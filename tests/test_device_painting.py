"""Painted fields and their gradients on other devices, against the CPU. "cuda" needs a GPU."""

import numpy as np
import pytest

import manticore as mc
from manticore import devices
from manticore.forward import Painted
from manticore.fourier import Isotropic, wavenumbers
from painting_support import EVERY_FIELD, fields_and_gradients
from support import COSMOLOGY, noise, relative_error
from threaded import on_ranks

CASES = {
    "zeldovich": (mc.LPT(1), 8, {}),
    "light-cone": (mc.LPT(2, light_cone=True), 7, {"assignment": "tsc"}),
    "bullfrog": (mc.BullFrog(2), 5, {"particle_factor": 2, "assignment": "tsc"}),
    "recomputed": (mc.COLA(2), 6, {"memory": 0, "lattice": "node"}),
    "zoom": (mc.COLA(2, 2, zoom=0.8), 10, {"particle_factor": 2}),
}
TOLERANCES = {"float64": 1e-12, "float32": 2e-5}
pytestmark = pytest.mark.parametrize("dtype", TOLERANCES)


def model_of(gravity, n, options, dtype):
    return mc.ForwardModel(mc.Grid(n, 9.0 * n), COSMOLOGY, gravity, dtype=dtype, **options)


def assert_same_as_cpu(model, device, wanted):
    white = noise(model.grid.n)
    found = fields_and_gradients(model.replace(device=device), white, wanted)
    for ours, expected in zip(found, fields_and_gradients(model, white, wanted), strict=True):
        assert ours.dtype == expected.dtype == model.dtype
        assert relative_error(ours, expected) < TOLERANCES[model.dtype.name]


@pytest.mark.parametrize("case", CASES)
def test_every_field_in_both_spaces(device, case, dtype):
    assert_same_as_cpu(model_of(*CASES[case], dtype), device, EVERY_FIELD)


@pytest.mark.parametrize("gravity", [mc.Linear(), mc.LPT(2)], ids=str)
def test_blurred_vectors_and_linear_gravity(device, gravity, dtype):
    wanted = [Painted(quantity, "observed") for quantity in ("velocity", "momentum", "density")]
    assert_same_as_cpu(model_of(gravity, 8, {"redshift_error": 0.002}, dtype), device, wanted)


def test_three_slabs(device, dtype):
    model, white = model_of(mc.COLA(2), 14, {"assignment": "tsc"}, dtype), noise(14)
    found = on_ranks(
        3, lambda slabs: fields_and_gradients(model.replace(device=device, slabs=slabs), white)
    )
    for *parts, whole in zip(*found, fields_and_gradients(model, white), strict=True):
        assert relative_error(np.concatenate(parts, axis=-3), whole) < TOLERANCES[dtype]


def test_second_derivatives(device, dtype):
    def on(name):
        isotropic = Isotropic(6, dtype, devices.get_device(name))
        field = isotropic.device.upload(noise(6).astype(dtype))
        return devices.on_host(isotropic.second_derivatives(field, 1 / (1 + wavenumbers(6))))

    assert relative_error(on(device), on("cpu")) < TOLERANCES[dtype]
