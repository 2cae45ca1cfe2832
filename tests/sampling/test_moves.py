"""Moves, and their typed states."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest

import manticore as mc
from manticore.runs.chain import Chain
from manticore.sampling import Move, MoveOptions, Phase, Place, Turn
from manticore.sampling.move import iterate
from manticore.sampling.schemes import moves_of
from manticore.sampling.states import IN_SLABS, Slab, from_tree, to_tree
from support import COSMOLOGY, masked_survey, noise

LAWS = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson()}


@pytest.fixture(scope="module")
def posterior():
    survey = masked_survey(8, phi_star=0.001)
    return mc.Posterior(mc.ForwardModel(survey.grid, COSMOLOGY, mc.LPT(1)), survey, **LAWS)


@dataclass(frozen=True)
class Tally:
    calls: int = 0
    tunings: int = 0
    total: np.ndarray | None = field(default=None, metadata=IN_SLABS)


class Counting(Move):
    name = "counting"

    def begin(self, previous, previous_n):
        return previous or Tally()

    def __call__(self, place, state, turn):
        total = place.position + (0 if state.total is None else state.total)
        return place, replace(state, calls=state.calls + 1, total=total), None

    def adapt(self, state, info, place, turn):
        return replace(state, tunings=state.tunings + 1)

    def work(self):
        return 0.0


@dataclass(frozen=True)
class OwnScheme:
    def moves(self, posterior, options):
        return [*moves_of(mc.HMC(2), posterior, options), Counting()]


def test_a_users_move_is_tuned_only_in_the_warm_up_and_survives_a_checkpoint(posterior, tmp_path):
    for samples in (2, 5):
        plan = mc.Plan(chains=1, warmup=4, samples=samples)
        run = mc.sample(posterior, tmp_path, plan, sampler=OwnScheme(), progress=False)
    moves = OwnScheme().moves(posterior, MoveOptions())
    tally = Chain.load(run.directory, 0, posterior, moves).states["counting"]
    assert (tally.calls, tally.tunings) == (9, 4)
    assert tally.total.shape == (8, 8, 8)


@pytest.mark.parametrize("sampler", [mc.MCLMC(True, 4), mc.HMC(3)], ids=["mclmc", "hmc"])
def test_sampling_changes_no_setting(posterior, sampler):
    moves = moves_of(sampler, posterior, MoveOptions(parameter_trajectories=1))
    place = Place(0.1 * noise(8).astype(np.float32), posterior.initial_values())
    states, rng = {move.name: move.begin(None, 8) for move in moves}, np.random.default_rng(0)
    trees = []
    for phase in [Phase.SETTLING] * 2 + [Phase.SAMPLING] * 2:
        place, states = iterate(moves, place, states, Turn(rng, phase))
        trees.append(to_tree(states))
    np.testing.assert_equal(trees[3], trees[1])
    for name in states:
        with pytest.raises(AssertionError):
            np.testing.assert_equal(trees[0][name], trees[1][name])


def test_a_state_tells_its_fields_from_its_other_arrays():
    state = Tally(3, 1, noise(2))
    tree = to_tree(state)
    assert [name for name, leaf in tree.items() if isinstance(leaf, Slab)] == ["total"]
    again = from_tree(
        Tally(), tree, lambda leaf, is_field: leaf.array if is_field else np.array(leaf)
    )
    assert (type(again.calls), again.calls, again.total is state.total) == (int, 3, True)
    assert from_tree(state, to_tree(Tally()), lambda leaf, _: leaf) == Tally()


def test_a_sampler_that_does_not_suit_the_posterior_is_refused(posterior, tmp_path):
    with pytest.raises(mc.InputError, match="Messenger goes only with Ares"):
        mc.sample(posterior, tmp_path, sampler=mc.Messenger())
    with pytest.raises(mc.InputError, match="Ares goes only with the sampler Messenger"):
        mc.sample(mc.Ares(posterior.survey), tmp_path, sampler=mc.HMC())
