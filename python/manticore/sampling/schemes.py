"""The moves that make up an iteration, for any sampler."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from manticore.arrays import Array
from manticore.errors import InputError, require, require_choice
from manticore.posterior.posterior import Posterior
from manticore.posterior.target import Target
from manticore.posterior.terms import StiffPrior
from manticore.sampling.field_moves import JointTrajectory, NoiseTrajectory
from manticore.sampling.kernel import Sampler, Transition
from manticore.sampling.move import FIELD, Move, MoveOptions, Moves, Place, Scheme, Turn
from manticore.sampling.parameter_moves import BlockTrajectories, SliceSweep

MAX_RIDGES = 128


def moves_of(sampler: Sampler | Scheme, posterior: Target, options: MoveOptions) -> Moves:
    """A trajectory of the field, and a move of each block of parameters; or a `Scheme`'s own list.

    With a preconditioned sampler, the blocks that need gravity move along with the field, and the
    others have trajectories of their own too. With any other, every block is slice-sampled.
    """
    if isinstance(sampler, Scheme):
        return sampler.moves(posterior, options)
    posterior = _with_gradients(posterior, sampler)
    before = [name for name, block in posterior.blocks.items() if block.needs_gravity]
    after = [name for name in posterior.blocks if name not in before]
    if sampler.preconditioned:
        alone = [name for name in after if posterior.blocks[name].has_trajectories]
        of_blocks = [BlockTrajectories(posterior, name, options) for name in alone]
        return [JointTrajectory(posterior, sampler, options), *of_blocks]
    first, last = ([SliceSweep(posterior, name, options) for name in x] for x in (before, after))
    return [*first, NoiseTrajectory(posterior, sampler), *last]


def ridge_count(posterior: Target, options: MoveOptions) -> int:
    """How many ridges the moves learn. It also checks that they move every parameter."""
    blocks, count = posterior.blocks.values(), 0
    for name in options.ridges:
        require_choice("parameter for a ridge", name, [p.name for b in blocks for p in b.free])
    for block in blocks:
        rows = sum(block.needs_gravity or p.name in options.ridges for p in block.free)
        require(
            (options.parameter_trajectories and block.has_trajectories)
            or len(block.free) - rows <= block.joint_axes,
            "With so many parameters in one block, parameter_trajectories must be at least 1.",
        )
        count += rows * block.columns
    require(count <= MAX_RIDGES, f"That makes {count} ridges; the limit is {MAX_RIDGES}.")
    priors = posterior.priors if isinstance(posterior, Posterior) else ()
    require(
        not (count and any(isinstance(prior, StiffPrior) for prior in priors)),
        "Ridges do not go with the prior on power.",
    )
    return count


@dataclass(frozen=True)
class Replay:
    """Another code's samples of the field in place of a sampler's, with our parameters given those.

    noise(chain, iteration): the field for each iteration.
    source: what identifies those fields.
    """

    noise: Callable[[int, int], Array] = field(compare=False)
    source: str

    def moves(self, posterior: Target, options: MoveOptions) -> Moves:
        """The next field, and then a slice sweep of each block."""
        posterior = _with_gradients(posterior, self)
        sweeps = [SliceSweep(posterior, name, options) for name in posterior.blocks]
        return [_Replayed(posterior, self.noise), *sweeps]


@dataclass(frozen=True)
class _Nothing:
    pass


class _Replayed(Move[_Nothing, None]):
    name = FIELD

    def __init__(self, posterior: Posterior, noise: Callable[[int, int], Array]) -> None:
        self._posterior, self._noise = posterior, noise

    def begin(self, previous: _Nothing | None, previous_n: int) -> _Nothing:
        return _Nothing()

    def __call__(self, place: Place, state: _Nothing, turn: Turn) -> tuple[Place, _Nothing, None]:
        turn.before_gradient()
        draw = self._posterior.at(self._noise(turn.chain, turn.index), place.values)
        require(draw.log_density > -float("inf"), "The log-posterior is not finite at a sample.")
        transition = Transition(1.0, 0.0, False, 0.0, 1)
        return Place(draw.position, place.values, draw, transition), state, None

    def work(self) -> float:
        return self._posterior.work()


def _with_gradients(posterior: Target, sampler: object) -> Posterior:
    if isinstance(posterior, Posterior):
        return posterior
    kinds = (type(x).__name__ for x in (posterior, posterior.default_sampler(), sampler))
    raise InputError("{} goes only with the sampler {}, and not with {}.".format(*kinds))
