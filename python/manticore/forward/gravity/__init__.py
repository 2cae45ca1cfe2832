"""The models of gravity, each of which makes a solver."""

from typing import Any

from manticore.forward.gravity.integrators import COLA, LPT, BullFrog, Leapfrog
from manticore.forward.gravity.linear import Linear

GRAVITY_MODELS: dict[str, type[Any]] = {
    kind.__name__: kind for kind in (BullFrog, COLA, Leapfrog, LPT, Linear)
}
"""The built-in dataclasses, by the names that runs store. A config has them in lower case."""
