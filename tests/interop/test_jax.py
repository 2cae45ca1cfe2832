import jax
import numpy as np
import pytest

import manticore as mc
from manticore.interop.jax import as_jax
from support import COSMOLOGY, noise, relative_error


def test_a_model_is_a_differentiable_jax_function():
    model = mc.ForwardModel(mc.Grid(8, 100.0), COSMOLOGY, mc.BullFrog(2), rsd=True)
    forward, fields = as_jax(model), np.array([noise(8, 0), noise(8, 1)])
    gradients = jax.jit(jax.vmap(jax.grad(lambda w: (forward(2 * w) ** 2).sum() / 2)))(fields)
    for w, found in zip(fields, gradients, strict=True):
        density, pullback = model.vjp(2 * w)
        assert relative_error(np.asarray(found), 2 * pullback(density)) < 1e-5
        np.testing.assert_allclose(forward(2 * w), density, atol=1e-5)
    with pytest.raises(mc.InputError, match="x64"):
        as_jax(model.replace(dtype="float64"))
