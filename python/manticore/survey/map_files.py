"""HEALPix maps as public files hold them: whole, as lists of pixels, or with many orders (MOCs)."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require, require_choice, unknown
from manticore.machine import require_memory

_INDEX = re.compile(r"(hpx?|healpix|h|i)?_?(pix(el)?s?|index|idx)_?(id|num|index|nest|ring)?\d*")
_OTHER_INDICES = ("uniq", "hpx", "healpix", "hpid", "hpxid", "healpix_id")
_ORDERINGS = {"ring": False, "nest": True, "nested": True}
_MANY_ORDERS = ("NUNIQ", "RANGE")
_DEEPEST, _FINEST_FOR_MOCS = 29, 10  # orders
_TEXT_MOC = re.compile(r"\s*s?\d+/[\d\s,/-]*")


def read_map(
    path: Path,
    column: str | int | None,
    ordering: str | None,
    nside: int | None,
    preferred: re.Pattern[str] | None,
) -> tuple[Array, dict[str, Any]]:
    """A map's values in RING order, with NaN where there are none; and its file's header.

    `SkyMap.read` explains the arguments.
    """
    if ordering is not None:
        require_choice("ordering", ordering, _ORDERINGS)
    columns, header = _contents(path)
    require(header.get("PIXTYPE") != "HEALSPARSE", "it is a HealSparse map. Save it as HEALPix.")
    require(header.get("MOCDIM", "SPACE") == "SPACE", "it is a MOC of time, not of the sky alone.")
    index_name = _index_column(columns, header)
    index = None if index_name is None else columns.pop(index_name)
    if index is not None and not columns:
        columns = {"covered": np.ones(len(index))}
    values = columns[_chosen(list(columns), column, preferred, is_listed=index is not None)]
    values = values.astype(np.float32)
    values[values == np.float32(header.get("BAD_DATA", np.nan))] = np.nan

    if index is not None and {index_name, header.get("ORDERING")} & {*_MANY_ORDERS, "uniq"}:
        ranges = _ranges(index, header.get("ORDERING") == "RANGE")
        return _in_ring_order(_of_ranges(ranges, values[: len(ranges)]), True), header
    if index is not None:
        values = _whole(index.astype(np.int64), values, nside or _stated_nside(header))
    require_whole_map(values, nside or _stated_nside(header))
    is_nested = _ORDERINGS[ordering] if ordering else _stated_nesting(header, index_name or "")
    require(
        is_nested is not None or not _looks_nested(values),
        'it does not state its ordering, and looks NESTED. Give it: "nested" or "ring".',
    )
    return _in_ring_order(values, bool(is_nested)), header


def _contents(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """The numeric columns by their names in lower case, and the primary header with their own."""
    from astropy.io import fits

    if path.suffix.lower() == ".npy":
        return {"values": np.load(path)}, {"ORDERING": "RING"}
    with path.open("rb") as file:
        start = file.read(64).decode("utf-8-sig", "replace")
    if start.lstrip().startswith("{") or _TEXT_MOC.fullmatch(start):
        return {"range": _ranges_in(path.read_text(encoding="utf-8-sig"))}, {"ORDERING": "RANGE"}
    with fits.open(path, memmap=False) as file:
        found = next((hdu for hdu in file if hdu.size and not hdu.is_image), None)
        found = found or next((hdu for hdu in file if hdu.size), None)
        if found is None:
            raise InputError("it holds no data.")
        header, data = dict(file[0].header) | dict(found.header), found.data
        if found.is_image:
            return {"values": data}, header
        columns = {x.name.lower(): _blanked(np.ravel(data[x.name]), x.null) for x in found.columns}
        return {name: x for name, x in columns.items() if x.dtype.kind in "fiub"}, header


def _blanked(values: Array, null: object) -> Array:
    has_blanks = null is not None and (values == null).any()
    return np.where(values == null, np.nan, values) if has_blanks else values


def _ranges_in(text: str) -> Array:
    """A MOC in JSON, or in the form "3/1,5-7 4/100", as starts and ends at the deepest order."""
    if text.lstrip().startswith("{"):
        text = " ".join(f"{k}/ {' '.join(map(str, x))}" for k, x in json.loads(text).items())
    ranges, shift = [], 0
    for order, first, last in re.findall(r"(\d+)/|(\d+)(?:-(\d+))?", text):
        if order:
            shift = 2 * (_DEEPEST - int(order))
        else:
            ranges += [int(first) << shift, (int(last or first) + 1) << shift]
    return np.array(ranges, np.int64)


def _index_column(columns: Mapping[str, Array], header: Mapping[str, Any]) -> str | None:
    """The column of pixel numbers, if there is one."""
    stated = {header.get(key) for key in ("INDXSCHM", "OBJECT", "ORDERING")}
    if stated & {"EXPLICIT", "PARTIAL", *_MANY_ORDERS}:
        return next(iter(columns))
    for name, x in columns.items():
        is_named = name in _OTHER_INDICES or _INDEX.fullmatch(name)
        if is_named and x.ndim == 1 and (x == np.round(x)).all():
            return name
    counting = (k for k, x in columns.items() if x.dtype.kind in "iu" and (np.diff(x) == 1).all())
    return next(counting, None) if len(columns) > 1 else None


def _chosen(
    names: list[str], column: str | int | None, preferred: re.Pattern[str] | None, is_listed: bool
) -> str:
    """The name of the column that holds the map. In a whole map that is the first by convention,
    but a list of pixels has no such convention."""
    if isinstance(column, str):
        if column.lower() not in names:
            raise unknown("column", column, names)
        return column.lower()
    if column is not None:
        require(0 <= column < len(names), f"it has only the columns {', '.join(names)}.")
        return names[column]
    likely = [name for name in names if preferred and preferred.fullmatch(name)]
    candidates = likely or (names if is_listed else names[:1])
    require(
        len(candidates) == 1,
        f"the map could be in any of {', '.join(candidates)}. Choose one with the key column.",
    )
    return candidates[0]


def _stated_nside(header: Mapping[str, Any]) -> int | None:
    return next((int(header[k]) for k in ("NSIDE", "HPXNSIDE", "HPXNSID") if k in header), None)


def _stated_nesting(header: Mapping[str, Any], index_name: str) -> bool | None:
    stated = {
        _ORDERINGS[word]
        for key in ("ORDERING", "ORDER", "SCHEME", "PIXORDER")
        if (word := str(header.get(key)).strip().lower()) in _ORDERINGS
    }
    if not stated and (word := str(header.get("ORDERING", "")).strip()):
        raise unknown("ORDERING", word, _ORDERINGS)
    flags = (str(header[key]).strip() for key in ("HPXNEST", "NEST", "NESTED") if key in header)
    stated |= {flag.upper() in ("T", "TRUE", "1") for flag in flags}
    stated |= {nested for word, nested in _ORDERINGS.items() if word in index_name}
    require(len(stated) < 2, 'it says both RING and NESTED. Give its ordering: "nested" or "ring".')
    return stated.pop() if stated else None


def _whole(index: Array, values: Array, nside: int | None) -> Array:
    require(len(np.unique(index)) == len(index), "it lists a pixel more than once.")
    require(
        nside or index.max() == len(index) - 1,
        "it lists only some pixels, and does not state its nside. Give it.",
    )
    size = 12 * nside**2 if nside else len(index)
    require(index.min() >= 0 and index.max() < size, f"its pixel numbers do not fit nside {nside}.")
    require_memory(16 * size, "The map", advice="Save it at a lower nside.")
    whole = np.full(size, np.nan, np.float32)
    whole[index] = values
    return whole


def _ranges(index: Array, is_ranges: bool) -> Array:
    """The start and end of each of a MOC's cells, in NESTED pixels of the deepest order."""
    if is_ranges:  # they count the deepest pixels that their integers can
        return np.asarray(index.astype(np.int64).reshape(-1, 2) << (64 - 8 * index.itemsize))
    index = index.astype(np.int64)
    order = np.searchsorted(4 ** np.arange(1, _DEEPEST + 2), index, "right") - 1
    require((order >= 0).all(), "its UNIQ column holds numbers below 4.")
    pixel, shift = index - 4 ** (order + 1), 2 * (_DEEPEST - order)
    return np.transpose([pixel << shift, (pixel + 1) << shift])


def _of_ranges(ranges: Array, values: Array) -> Array:
    """The mean in each NESTED pixel, where what is not listed counts as zero."""
    by_start = np.argsort(ranges[:, 0])
    ends, values = ranges[by_start].ravel(), np.nan_to_num(values[by_start])
    require(len(ends) and (np.diff(ends) >= 0).all(), "its cells overlap, or there are none.")
    exact = (k for k in range(_FINEST_FOR_MOCS) if not (ends % 4 ** (_DEEPEST - k)).any())
    order = next(exact, _FINEST_FOR_MOCS)
    in_pixels = ends / 4 ** (_DEEPEST - order)
    steps = np.transpose([np.zeros(len(values)), values * np.diff(in_pixels)[::2]]).ravel()
    below = np.interp(np.arange(12 * 4**order + 1), in_pixels, np.cumsum(steps))
    return np.asarray(np.diff(below))


def require_whole_map(values: Array, nside: int | None = None) -> None:
    """Refuses `values` unless they fill a HEALPix map, which must have any `nside` given."""
    import healpy

    is_map = values.ndim == 1 and len(values) and healpy.isnpixok(len(values))
    require(is_map, "this is not a HEALPix map.")
    require(
        not nside or len(values) == 12 * nside**2,
        f"its {len(values)} values are not a whole map of nside {nside}.",
    )


def _looks_nested(values: Array) -> bool:
    """Whether the values are smoother in NESTED order. In the wrong one, neighbours differ more."""
    import healpy

    if not healpy.isnsideok(nside := healpy.npix2nside(len(values)), nest=True):
        return False
    known = np.nan_to_num(np.where(healpy.mask_bad(values), 0, values))
    pixels = np.random.default_rng(0).integers(len(values), size=100_000)
    ring, nested = (
        abs(known[healpy.get_all_neighbours(nside, pixels, nest=nest)[::2]] - known[pixels]).mean()
        for nest in (False, True)
    )
    return bool(nested < 0.8 * ring)


def _in_ring_order(values: Array, is_nested: bool) -> Array:
    import healpy

    return np.asarray(healpy.reorder(values, n2r=True)) if is_nested else values
