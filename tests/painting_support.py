"""What the tests of painted fields share, on the CPU, on other devices and on slabs."""

import numpy as np

from manticore.forward import Painted
from manticore.forward.painted import QUANTITIES

EVERY_FIELD = [Painted(q, space) for space in ("real", "redshift") for q in QUANTITIES]
_TYPICAL = {"momentum": 300.0, "velocity": 300.0, "linear_density_laplacian": 0.1}


def random_cotangents(model, wanted):
    """This rank's slabs of them, scaled so that each field has a like share in the gradient."""
    rng = np.random.default_rng(2)
    return {
        field: rng.standard_normal(field.components + model.grid.shape)[..., model.planes, :, :]
        / _TYPICAL.get(field.quantity, 1)
        for field in wanted
    }


def fields_and_gradients(model, white, wanted=EVERY_FIELD):
    """On the host: the fields, their joint gradient, and the gradient of the first one alone."""
    fields, pullback = model.paint(white[model.planes], wanted)
    cotangents = random_cotangents(model, wanted)
    gradients = pullback(cotangents), pullback({wanted[0]: cotangents[wanted[0]]})
    return [model.device.to_host(x) for x in (*fields.values(), *gradients)]
