"""A forward model as a JAX function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import extra, require
from manticore.forward import ForwardModel


def as_jax(model: ForwardModel) -> Callable[[Any], Any]:
    """`model` as a JAX function from white noise to the density contrast, both (n, n, n).

    It works under `jit`, `vmap` and `grad`, but has no forward-mode or second derivatives. Arrays
    pass through the host.
    """
    jax, to_host = extra("jax", "jax"), model.device.to_host
    require(
        jax.dtypes.canonicalize_dtype(model.dtype) == model.dtype,
        "A float64 model needs JAX's jax_enable_x64.",
    )
    latest: list[tuple[Array, Any]] = []

    def recorded(noise: Array) -> Array:
        density, pullback = model.vjp(noise := np.array(noise))
        latest[:] = [(noise, pullback)]
        return to_host(density)

    def pulled_back(noise: Array, cotangent: Array) -> Array:
        kept = (pullback for before, pullback in list(latest) if np.array_equal(before, noise))
        return to_host((next(kept, None) or model.vjp(noise)[1])(cotangent))

    def call(function: Callable[..., Array], *fields: Any) -> Any:
        result = jax.ShapeDtypeStruct(model.shape, model.dtype)
        return jax.pure_callback(function, result, *fields, vmap_method="sequential")

    density = jax.custom_vjp(lambda noise: call(lambda x: to_host(model(x)), noise))
    density.defvjp(
        lambda noise: (call(recorded, noise), noise),
        lambda noise, cotangent: (call(pulled_back, noise, cotangent),),
    )

    def checked(noise: Any) -> Any:
        noise = jax.numpy.asarray(noise, model.dtype)
        require(noise.shape == model.shape, f"The noise must have shape {model.shape}.")
        return density(noise)

    return checked
