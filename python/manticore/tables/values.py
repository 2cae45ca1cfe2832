"""Single values in text."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from manticore.arrays import Array

Column = str | int
"""A column's name, in any letter case, or its number counted from 1."""

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_MISSING = ("", "na", "n/a", "null", "none", "-", "--", "---", *SPREADSHEET_ERRORS)
_SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?) ?(?P<whole>\d{1,3})(?P<mark>[:hd° ]) ?(?P<minutes>[0-5]?\d(\.\d*)?)"
    r"([:m'′ ] ?((?P<seconds>([0-5]?\d|60)(\.\d*)?)(s|\"|″|'')?)?)?"
)
_FORMULA = re.compile(r"'*(?:\s*[=@]|[\t\r]|\s*[+-](?!inf$).*[^\d\s.,:eE+-])", re.DOTALL)
_PLACEHOLDERS = [
    float(whole + part)
    for whole in ("99", "999", "9999", "99999")
    for part in ("", ".9", ".99", ".999", ".9999")
]


def number(text: str) -> float:
    """The number in a cell, or NaN if the cell marks a missing value.

    It reads decimal commas and typeset minus signs too. Other text raises a `ValueError`.
    """
    return np.nan if text.strip().lower() in _MISSING else float(_plain(text))


def sexagesimal(text: str, in_hours: bool = False) -> float:
    """Degrees, from text such as "-05:30:00" or "12h30m". It is in hours if it says so, or if
    `in_hours` and it does not say degrees."""
    if not (parts := _sexagesimal_parts(text)):
        with suppress(ValueError):
            if np.isnan(value := number(text)) or is_placeholder(np.array(value)):
                return np.nan
        raise ValueError(text)
    value = int(parts["whole"]) + float(parts["minutes"]) / 60 + float(parts["seconds"] or 0) / 3600
    if parts["mark"] == "h" or (in_hours and parts["mark"] in ": "):
        if value > 24:
            raise ValueError(text)
        value *= 15
    return -value if parts["sign"] == "-" else value


def is_sexagesimal(text: str) -> bool:
    """Whether `text` is an angle in sixtieths, such as "-05:30:00", "12h30m" or "12 30 00"."""
    return bool(_sexagesimal_parts(text))


def is_placeholder(values: Array) -> Array:
    """Whether each is a number such as −99, 99.99 or −9999, with which catalogues mark blanks."""
    with np.errstate(over="ignore"):
        return np.isin(np.float32(abs(values)), np.array(_PLACEHOLDERS, np.float32))


def escape_formula(text: str) -> str:
    """`text` with an apostrophe before it, if a spreadsheet would run it as a formula."""
    return "'" + text if _is_formula(text) else text


def unescape_formula(text: str) -> str:
    """`text` without the apostrophe that `escape_formula` would have put before it."""
    return text[1:] if text[:1] == "'" and _is_formula(text[1:]) else text


def as_texts(values: Any) -> list[str]:
    """The values of a column of any type, as text. They are empty where it is masked."""
    plain = np.asarray(values)
    if plain.dtype.kind == "f" and plain.dtype.itemsize != 8:
        plain = plain.astype(str)  # with no more digits than it has
    texts = list(map(_as_text if plain.dtype.kind in "SO" else str, plain.tolist()))
    for row in np.flatnonzero(getattr(values, "mask", False)):
        texts[row] = ""
    return texts


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, np.ndarray):
        return " ".join(as_texts(value.ravel()))
    return "" if value is None else str(value)


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not is_sexagesimal(text.lstrip("'"))


def _sexagesimal_parts(text: str) -> re.Match[str] | None:
    return _SEXAGESIMAL.fullmatch(" ".join(_plain(text).split()))


def _plain(text: str) -> str:
    return text.strip().lower().replace(",", ".").replace("−", "-")
