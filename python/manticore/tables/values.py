"""Single values in text."""

import re

import numpy as np

Column = str | int
"""A column's name, in any letter case, or its number counted from 1."""

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_MISSING = ("", "na", "n/a", "null", "none", "-", "--", "---", *SPREADSHEET_ERRORS)
_SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?) ?(?P<whole>\d{1,3})(?P<mark>[:hd° ]) ?(?P<minutes>[0-5]?\d(\.\d*)?)"
    r"([:m'′ ] ?((?P<seconds>([0-5]?\d|60)(\.\d*)?)(s|\"|″|'')?)?)?"
)


def number(text: str) -> float:
    """NaN if it is missing. Reads decimal commas and typeset minus signs too."""
    return np.nan if text.strip().lower() in _MISSING else float(_plain(text))


def sexagesimal(text: str, in_hours: bool = False) -> float:
    """Degrees, from text such as "-05:30:00" or "12h30m". It is in hours if it says so, or if
    `in_hours` and it does not say degrees."""
    if text.strip().lower() in _MISSING:
        return np.nan
    if not (parts := _sexagesimal_parts(text)):
        raise ValueError(text)
    value = int(parts["whole"]) + float(parts["minutes"]) / 60 + float(parts["seconds"] or 0) / 3600
    if parts["mark"] == "h" or (in_hours and parts["mark"] in ": "):
        if value > 24:
            raise ValueError(text)
        value *= 15
    return -value if parts["sign"] == "-" else value


def is_sexagesimal(text: str) -> bool:
    return bool(_sexagesimal_parts(text))


def _sexagesimal_parts(text: str) -> re.Match[str] | None:
    return _SEXAGESIMAL.fullmatch(" ".join(_plain(text).split()))


def _plain(text: str) -> str:
    return text.strip().lower().replace(",", ".").replace("−", "-")
