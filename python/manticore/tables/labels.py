"""What a column's name or description says about its unit and its equinox."""

import re

from manticore.arrays import Array
from manticore.tables.quantities import is_blank, parse_unit

_LABEL = re.compile(r"\[([^]]*)\]|\(([^)]*)\)")
_SUFFIX = re.compile(r"_(deg|rad|hours?|km_?s|[kmg]pc(_h)?|msun(_h)?)$", re.IGNORECASE)
_SUFFIX_UNITS = {"km_s": "km/s", "gpc": "Gpc", "gpc_h": "Gpc/h"}
_EQUINOX = re.compile(r"(?<![\d.])(J?)(18[57]5|19[05]0|19[27]5)(?!\d|\.0*[1-9])")
_MODERN = re.compile(r"(?<!\d)2000(?!\d)|ICRS", re.IGNORECASE)


def bare_name(name: str) -> str:
    """ "ra" for "ra [deg]" or "ra (J2000)"."""
    return _LABEL.sub("", name).strip() or name


def unit_in(name: str) -> str:
    """That of a name such as "ra [h]", "RA (J2000, deg)" or "distance_mpc_h"; or empty."""
    labels = [x.strip() for pair in _LABEL.findall(name) for x in "".join(pair).split(",")]
    if suffix := _SUFFIX.search(name):
        labels.append(_SUFFIX_UNITS.get(suffix[1].lower(), suffix[1].lower().replace("_h", "/h")))
    # Other single letters are the bands of magnitudes, and years are equinoxes.
    labels = [x for x in labels if (len(x) > 1 or x in "h°") and not x.replace(".", "").isdigit()]
    return next((x for x in labels if not is_blank(x) and parse_unit(x) is not None), "")


def equinox_in(*texts: str) -> str:
    """Such as "B1950", from the first text that names an equinox. It is empty for J2000."""
    for text in texts:
        old, modern = _EQUINOX.search(text), _MODERN.search(text)
        if old and not (modern and modern.start() < old.start()):
            return (old[1] or "B") + old[2]
        if modern:
            break
    return ""


def to_icrs(ra: Array, dec: Array, equinox: str) -> tuple[Array, Array]:
    """In degrees, from FK4 for an equinox such as "B1950", or else from FK5."""
    from astropy.coordinates import SkyCoord

    frame = "fk4" if equinox.startswith("B") else "fk5"
    found = SkyCoord(ra, dec.clip(-90, 90), unit="deg", frame=frame, equinox=equinox).icrs
    return found.ra.deg, found.dec.deg
