"""Another code's samples of the field, in place of a sampler's."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from manticore.arrays import Array, Field
from manticore.parallel import ALONE, Ranks
from manticore.sampling.kernel import Memory, P, Phase, Transition


@dataclass(frozen=True)
class Replay:
    """A run puts each iteration's field at `noise(chain, iteration)`, and this leaves it there.

    source: what identifies those fields.
    """

    noise: Callable[[int, int], Array] = field(compare=False)
    source: str
    preconditioned = False

    def begin(self, previous: Memory | None) -> Memory:
        return {}

    def step(
        self,
        target: Callable[[Field], P],
        start: P,
        memory: Memory,
        rng: np.random.Generator,
        phase: Phase,
        ranks: Ranks = ALONE,
    ) -> tuple[P, Transition, Memory]:
        return start, Transition(1.0, 0.0, False, 0.0, 0), memory
