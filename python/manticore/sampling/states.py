"""Typed states as trees of arrays, and back, for checkpoints.

A state is a frozen dataclass. Its attributes are numbers, arrays, None, other states, or dicts of
those with string keys.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from manticore.arrays import Field

S = TypeVar("S")

IN_SLABS = {"in_slabs": True}
"""The `metadata` of an attribute whose arrays are fields: they live on the model's device, and each
rank has a slab. Their last three axes are the grid's, or else their last is a flattened grid."""
MOMENTUM_IN_SLABS = {"in_slabs": "momentum"}
"""The `metadata` of an attribute of which only the array named "momentum" is a field."""


@dataclass(frozen=True)
class Slab:
    """Marks an array in a tree as this rank's part of a field."""

    array: Field


def to_tree(state: Any, in_slabs: bool | str = False) -> Any:
    """Nested dicts of arrays and `Slab`s. Attributes that are None are left out."""
    if is_dataclass(state):
        return {
            part.name: to_tree(value, part.metadata.get("in_slabs", False))
            for part in fields(state)
            if (value := getattr(state, part.name)) is not None
        }
    if isinstance(state, Mapping):
        return {name: to_tree(item, name == in_slabs or in_slabs) for name, item in state.items()}
    return Slab(state) if in_slabs is True else state


def from_tree(like: S, tree: Mapping[str, Any], read: Callable[[Any, bool], Any]) -> S:
    """The inverse of `to_tree`, for a state of the same kind as `like`. Attributes that the tree
    lacks take their defaults. `read(leaf, in_slabs)` turns a leaf into an array."""

    def restored(kind: Any, node: Any, in_slabs: bool | str, example: Any) -> Any:
        if get_origin(kind) in (Union, UnionType):
            kind = next(option for option in get_args(kind) if option is not NoneType)
        kind = type(example) if kind is Any and is_dataclass(example) else kind
        if isinstance(kind, type) and is_dataclass(kind):
            hints = get_type_hints(kind)
            return kind(
                **{
                    part.name: restored(
                        hints[part.name],
                        node[part.name],
                        part.metadata.get("in_slabs", False),
                        getattr(example, part.name, None),
                    )
                    for part in fields(kind)
                    if part.name in node
                }
            )
        if isinstance(node, Mapping):
            inner = get_args(kind)[-1] if get_args(kind) else Any
            return {k: restored(inner, x, k == in_slabs or in_slabs, None) for k, x in node.items()}
        value = read(node, in_slabs is True)
        return kind(value) if kind in (int, float, bool) else value

    state: S = restored(type(like), tree, False, like)
    return state
