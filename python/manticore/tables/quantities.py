"""Units and equinoxes as tables state them, and values that carry a unit or a mask."""

import re
from typing import Any

import numpy as np

from manticore.arrays import Array
from manticore.errors import InputError, require

_NO_UNIT = re.compile(r"[-–—.]*|none|null|n/?a|unitless|dimensionless|redshift|z")
_FRAME = re.compile(r"(?i)[bj]\d{4}(\.0)?|icrs|fk5|cmb|helio(centric)?")
_SPELLINGS = {
    r"(decimal[ _])?deg(ree)?s?|°|d|d+[: ]m+([: ]s+)?(\.s*)?|dms": "deg",
    r"rad(ian)?s?": "rad",
    r"(decimal[ _])?(h|hrs?|hours?|hourangle)|h+[: ]m+([: ]s+)?(\.s*)?|hms": "hourangle",
    r"arcmin(ute)?s?": "arcmin",
    r"arcsec(ond)?s?": "arcsec",
    r"km ?/ ?s(ec)?|km[ ._]?s(ec)?\^?\{?-1\}?|kms": "km/s",
    r"(ab|vega)?[ _]?mag(nitude)?s?( ?\((ab|vega)\))?|ab|vega": "mag",
}
_WORDS = {
    r"(?i)m_?(sun|sol(ar)?|☉|⊙)|solar ?mass(es)?": " solMass",
    r"(?i)(?<![a-z])[c]?mpc": " Mpc",
    r"^\s*10\+(\d+)": r"1e\1 ",
    r"[{}$]": "",
    "⁻¹": "-1 ",
}

_LABEL = re.compile(r"\[([^]]*)\]|\(([^)]*)\)")
_SUFFIX = re.compile(r"_(deg|rad|hours?|km_?s|[kmg]pc(_h)?|msun(_h)?)$", re.IGNORECASE)
_SUFFIX_UNITS = {"km_s": "km/s", "gpc": "Gpc", "gpc_h": "Gpc/h"}
_EQUINOX = re.compile(r"(?<![\d.])(J?)(18[57]5|19[05]0|19[27]5)(?!\d|\.0*[1-9])")
_MODERN = re.compile(r"(?<!\d)2000(?!\d)|ICRS", re.IGNORECASE)


def as_numbers(values: Any, unit: str, name: str, *, h: float | None = None) -> Array:
    """`values` as float64 in `unit`, such as "deg", "km/s", "mag", "Mpc/h", or "" for a pure
    number.

    Astropy's quantities and columns are converted, and plain numbers are taken to be in `unit`.
    Whatever is masked becomes NaN. `name` is for messages, and `h` for lengths and masses.
    """
    if isinstance(values, list | tuple) and any(map(_is_marked, values)):
        return np.array([as_numbers(value, unit, name, h=h) for value in values])
    stated = getattr(values, "unit", None)
    try:
        if hasattr(values, "to_numpy"):  # pandas has blanks of its own
            values = values.to_numpy(na_value=np.nan)
        numbers = np.asarray(getattr(values, "unmasked", values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    if np.any(mask := getattr(values, "mask", False)):
        numbers = np.where(mask, np.nan, numbers)
    factor = 1.0 if stated is None else conversion(str(stated), unit, name, h=h)
    return numbers if factor == 1 else np.asarray(numbers * factor)


def conversion(stated: str, unit: str, name: str, *, h: float | None = None) -> float:
    """The factor that takes numbers in the `stated` unit to `unit`. It is 1 if none is stated.

    `name` says what has that unit, for messages. `h` is needed if the units differ by a power of h.
    """
    if is_blank(stated):
        return 1.0
    source, target = parse_unit(stated), parse_unit(unit)
    require(source is not None, f"{name} is in '{stated}', which is not a known unit.")
    if unit == "mag" and str(source).startswith("mag("):
        return 1.0
    require(
        not hasattr(source, "physical_unit"),
        f"{name} is in {stated}. Give it without the logarithm.",
    )
    (source, given_power), (target, wanted_power) = _without_h(source), _without_h(target)
    require(
        source.is_equivalent(target) and (h is not None or given_power == wanted_power),
        f"{name} is in {stated}, which cannot be converted to {unit or 'a pure number'}.",
    )
    return float(float(f"{source.to(target):.15g}") * (h or 1) ** (given_power - wanted_power))


def is_blank(stated: str) -> bool:
    """Whether the text stands for no unit."""
    return bool(_NO_UNIT.fullmatch(_bare(stated).lower()))


def is_frame(stated: str) -> bool:
    """Whether text in the place of a unit names an equinox or a frame."""
    return bool(_FRAME.fullmatch(_bare(stated)))


def parse_unit(stated: str) -> Any:
    """The astropy unit for text as tables spell it, such as "km s-1" or "Mpc/h"; or None."""
    from astropy import units
    from astropy.cosmology.units import littleh

    if is_frame(stated):
        return None
    text = "" if is_blank(stated) else _bare(stated)
    text = next((x for form, x in _SPELLINGS.items() if re.fullmatch(form, text.lower())), text)
    for form, word in _WORDS.items():
        text = re.sub(form, word, re.sub(r"(?<=\d)(?=[Mk])", " ", text))
    # Beside another unit, h is the Hubble parameter and not an hour.
    text = re.sub(r"(?<![A-Za-z])h(?![A-Za-z])", "littleh", text).strip()
    with units.add_enabled_units(littleh):
        unit = units.Unit(text, parse_strict="silent")
    return None if isinstance(unit, units.UnrecognizedUnit) else unit


def portable_unit(stated: str) -> Any:
    """The `stated` unit in a form that FITS and VOTable can hold, with h for hours and for the
    Hubble parameter. It is None if the text is blank or is no unit."""
    from astropy import units

    if is_blank(stated) or (unit := parse_unit(stated)) is None:
        return None
    return units.Unit(re.sub("littleh|hourangle", "h", str(unit)), parse_strict="silent")


def _bare(stated: str) -> str:
    text = stated.strip().strip("\"'")
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text


def _without_h(unit: Any) -> tuple[Any, float]:
    """The rest of a unit, and its power of the Hubble parameter."""
    from astropy.cosmology.units import littleh, redshift

    powers = dict(zip(getattr(unit, "bases", ()), getattr(unit, "powers", ()), strict=True))
    power = powers.get(littleh, 0)
    return unit / littleh**power / redshift ** powers.get(redshift, 0), float(power)


def _is_marked(value: Any) -> bool:
    return hasattr(value, "unit") or hasattr(value, "mask")


def bare_name(name: str) -> str:
    """A column's name without its labels in brackets: "ra" for "ra [deg]" or "ra (J2000)"."""
    return _LABEL.sub("", name).strip() or name


def unit_in(name: str) -> str:
    """The unit in a name such as "ra [h]", "RA (J2000, deg)" or "distance_mpc_h", or else ""."""
    labels = [x.strip() for pair in _LABEL.findall(name) for x in "".join(pair).split(",")]
    if suffix := _SUFFIX.search(name):
        labels.append(_SUFFIX_UNITS.get(suffix[1].lower(), suffix[1].lower().replace("_h", "/h")))
    # Other single letters are the bands of magnitudes, and years are equinoxes.
    labels = [x for x in labels if (len(x) > 1 or x in "h°") and not x.replace(".", "").isdigit()]
    return next((x for x in labels if not is_blank(x) and parse_unit(x) is not None), "")


def equinox_in(*texts: str) -> str:
    """The equinox in the first of `texts` that names one, such as "B1950".

    It is empty for J2000 or ICRS, and if no text names one.
    """
    for text in texts:
        old, modern = _EQUINOX.search(text), _MODERN.search(text)
        if old and not (modern and modern.start() < old.start()):
            return (old[1] or "B") + old[2]
        if modern:
            break
    return ""


def to_icrs(ra: Array, dec: Array, equinox: str) -> tuple[Array, Array]:
    """ICRS `ra` and `dec` from those of another `equinox`, all in degrees.

    A Besselian equinox such as "B1950" means FK4, and a Julian one means FK5.
    """
    from astropy.coordinates import SkyCoord

    frame = "fk4" if equinox.startswith("B") else "fk5"
    found = SkyCoord(ra, dec.clip(-90, 90), unit="deg", frame=frame, equinox=equinox).icrs
    return found.ra.deg, found.dec.deg
