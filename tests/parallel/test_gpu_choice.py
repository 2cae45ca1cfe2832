"""Which card each rank takes, with a script in place of nvidia-smi."""

import os

import pytest

from manticore.parallel.launch import _choose_gpu


@pytest.fixture
def choose(tmp_path, monkeypatch):
    def for_rank(rank, cards, visible=None):
        (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo {c}\n" for c in cards))
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
        if visible is None:
            monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        identity = _choose_gpu(rank)
        return os.environ["CUDA_VISIBLE_DEVICES"], identity

    return for_rank


@pytest.mark.parametrize(
    ("cards", "visible", "expected"),
    [("a", None, "00000"), ("ab", None, "01010"), ("abcd", "3,1", "31313")],
)
def test_ranks_take_the_cards_in_turn(choose, cards, visible, expected):
    chosen, identities = zip(*(choose(rank, cards, visible) for rank in range(5)), strict=True)
    assert "".join(chosen) == expected
    assert [identities.count(x) for x in identities] == [expected.count(x) for x in expected]


def test_ranks_that_are_each_shown_their_own_card_share_none(choose):
    assert choose(0, "a", "0")[1] != choose(1, "b", "0")[1]
