"""Files of earlier run formats, seen in today's layout. The files themselves are never changed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import h5py

_PRIOR = ("name", "centre", "width", "low", "high")


def header_attributes(header: h5py.File) -> dict[str, Any]:
    """Format 1 had only galaxy and primordial parameters, and told the rest by its settings."""
    attributes = dict(header.attrs)
    if attributes["format_version"] > 1:
        return attributes
    settings, blocks = json.loads(attributes["settings"]), {}
    blocks["galaxies"] = json.loads(attributes["parameters"])
    priors = [settings.get("primordial", {}).get(name) for name in ("f_nl", "sigma8")]
    if any(priors):
        blocks["primordial"] = [{key: p[key] for key in _PRIOR} for p in priors if p]
    pinned = {"bias": [settings["ares"]["reference"]]} if "ares" in settings else {}
    return attributes | {
        "blocks": json.dumps(blocks),
        "pinned": json.dumps(pinned),
        "has_initial_conditions": "ares" not in settings,
    }


def checkpoint_state(checkpoint: h5py.File) -> Mapping[str, Any]:
    """A tree of the datasets in a chain's state. Format 1 had one memory for all the moves."""
    state: Mapping[str, Any] = checkpoint["state"]
    if checkpoint.attrs["format_version"] > 1:
        return state
    memory, values = dict(state["memory"]), {"galaxies": state["theta"]}
    if state["primordial"].size:
        values["primordial"] = state["primordial"]

    def renamed(**old_names: str) -> dict[str, Any]:
        return {new: memory[old] for new, old in old_names.items() if old in memory}

    learnt = _with_information_by_block(memory)
    learnt["record"] = _with_information_by_block(memory.get("record", {}))
    moves = {
        "field": renamed(sampler="sampler", ratios="ratios") | {"learnt": learnt},
        "galaxies_parameters": renamed(
            widths="slice_widths", steps="block_steps", steering_errors="steering_errors"
        ),
        "primordial_parameters": renamed(widths="primordial_widths"),
    }
    return {"position": state["position"], "values": values, "moves": moves}


def _with_information_by_block(group: Mapping[str, Any]) -> dict[str, Any]:
    by_block = {"galaxies": group["information"]} if "information" in group else {}
    return {**group, "information": by_block}
