"""Rows of a table that share one velocity: repeats of an object, and members of a group."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from manticore.arrays import Array
from manticore.errors import require
from manticore.tables.values import as_texts, number

_SAME_PLACE = np.radians(10 / 3600)
_SAME_DISTANCE = 3.0  # Mpc/h, or 300 km/s
_WIDEST_GROUP = 30.0  # Mpc/h


def representatives(directions: Array, distances: Array, groups: Any = None) -> Array:
    """For each row, the index of the one that stands for all that share its velocity: that in the
    middle, by distance. A row whose distance [Mpc/h] is NaN stands alone.

    groups: a label for each row. It names no group if it is blank or negative, or if it is 0 and
        the rows that have it lie far apart.
    """
    count, rows = len(distances), np.flatnonzero(np.isfinite(distances))
    points = np.column_stack([directions / _SAME_PLACE, distances / _SAME_DISTANCE])[rows]
    places, first, place = np.unique(points, axis=0, return_index=True, return_inverse=True)
    near = KDTree(places).query_pairs(1, output_type="ndarray")
    links = [np.array([rows, rows[first][place.ravel()]]), rows[first][near].T]
    if groups is not None:
        require(np.shape(groups) == (count,), "There must be one group for each object.")
        labels = np.array(list(map(_label, as_texts(_with_mask(groups)))))[rows]
        zeros = (directions * distances[:, None])[rows[labels == "0"]]
        if len(zeros) and np.ptp(zeros, axis=0).max() > _WIDEST_GROUP:
            labels[labels == "0"] = ""
        members = rows[labels != ""]
        _, first, group = np.unique(labels[labels != ""], return_index=True, return_inverse=True)
        links.append(np.array([members, members[first][group]]))
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    family = connected_components(graph, directed=False)[1]
    sizes = np.bincount(family)
    return np.asarray(
        np.lexsort((distances, family))[(sizes.cumsum() - sizes + sizes // 2)[family]]
    )


def _with_mask(groups: Any) -> Any:
    return groups if isinstance(groups, np.ndarray) else np.array(list(groups), object)


def _label(text: str) -> str:
    try:
        value = number(text)
    except ValueError:
        return "" if text == "<NA>" else text.strip()
    return text.strip() if value > 0 else "0" if value == 0 else ""
