"""Lengths, masses and durations, written with their units."""

import re

from manticore.errors import InputError

_NUMBER = r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
_LENGTH = re.compile(
    rf"(?P<value>{_NUMBER})(?P<before>h\^?-1)?(?P<unit>[kmg]pc)(?P<after>/h|h\^?-1)?"
)
_MASS = re.compile(
    rf"((10\^(?P<power>\d\d?))|(?P<value>{_NUMBER}))?(?P<before>h\^?-1)?m_?(sun|sol|☉|⊙)"
    r"(?P<after>/h|h\^?-1)?"
)
_MEGAPARSECS = {"kpc": 1e-3, "mpc": 1.0, "gpc": 1e3}
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(rf"(?P<value>{_NUMBER})(?P<unit>min|[smhd])")


def length(text: object, h: float) -> float:
    """Mpc/h, from text such as "1000 Mpc" or "681 Mpc/h"."""
    match = _LENGTH.fullmatch("".join(str(text).lower().split()))
    if not match or (match["before"] and match["after"]):
        raise InputError(f'A length needs its unit, as in "500 Mpc" or "340 Mpc/h", not {text!r}.')
    per_h = match["before"] or match["after"]
    return float(match["value"]) * _MEGAPARSECS[match["unit"]] * (1 if per_h else h)


def coordinate(text: object, h: float) -> float:
    """A length that may have a sign."""
    text = str(text).strip()
    return -length(text[1:], h) if text[:1] in ("-", "−") else length(text.removeprefix("+"), h)


def mass(text: str, h: float) -> float:
    """M☉/h, from text such as "Msun", "1e14 Msun/h" or "10^14 Msun"."""
    match = _MASS.fullmatch("".join(text.lower().split()))
    if not match or (match["before"] and match["after"]):
        raise InputError(f'A mass needs its unit, as in "1e14 Msun" or "Msun/h", not {text!r}.')
    value = float(match["value"] or f"1e{match['power'] or 0}")
    return value * (1 if match["before"] or match["after"] else h)


def seconds(text: str) -> float:
    """From text such as "90s", "2h" or "1h30m"."""
    compact = "".join(text.lower().split())
    if not compact or _DURATION.sub("", compact):
        raise InputError(f'A time needs its unit, as in "90s", "45m" or "1h30m", not {text!r}.')
    return sum(float(m["value"]) * _SECONDS[m["unit"]] for m in _DURATION.finditer(compact))
