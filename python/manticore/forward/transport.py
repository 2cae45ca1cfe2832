"""Moves white noise along a smooth displacement, so that it stays white."""

from __future__ import annotations

from itertools import count

import numpy as np
from scipy.special import jv

from manticore.arrays import Field, namespace
from manticore.fourier import Isotropic, wavenumbers

_SMALLEST_TERM = 1e-7


def transported(isotropic: Isotropic, noise: Field, shift: Field) -> Field:
    """exp(½ (u·∇ + ∇·u)) w, for the `noise` w and the `shift` u [voxels] of shape (3, ...).

    The result at q is about w(q + u). The operator is orthogonal, whatever u is.
    """
    xp, ones = namespace(noise), np.ones_like(wavenumbers(isotropic.n))
    longest = max(isotropic.slabs.gather(float(xp.max(xp.sum(abs(shift), axis=0)))))
    bound = max(np.pi * longest, 1.0)
    scaled = shift / bound

    def twice_generator(field: Field) -> Field:
        along = xp.sum(scaled * isotropic.gradient(field, ones), axis=0)
        return along + isotropic.divergence(scaled * field, ones)

    # This is the Jacobi-Anger series, in Chebyshev polynomials of an antisymmetric operator.
    older, newer = noise, twice_generator(noise) / 2
    total = float(jv(0, bound)) * noise
    for order in count(1):
        weight = 2 * float(jv(order, bound))
        total += weight * newer
        if order > bound and abs(weight) < _SMALLEST_TERM:
            break
        older, newer = newer, older + twice_generator(newer)
    return total
