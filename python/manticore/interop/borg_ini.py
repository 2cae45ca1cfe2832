"""BORG's ini file as our config."""

from __future__ import annotations

import configparser
import math
import re
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Any, TypeVar

from manticore.errors import InputError, require, require_file

T = TypeVar("T")
_LAWS = {
    "BORG_POISSON": ("broken-power-law", "poisson"),
    "BORG_POISSON_POWER": ("power-law", "poisson"),
    "BORG_LINEAR": ("power-law", "gaussian"),
    "GENERIC_POISSON_BROKEN_POWERLAW_BIAS": ("broken-power-law", "poisson"),
    "GENERIC_POISSON_POWERLAW_BIAS": ("power-law", "poisson"),
    "GAUSSIAN_BROKEN_POWERLAW_BIAS": ("broken-power-law", "gaussian"),
    "GAUSSIAN_POWERLAW_BIAS": ("power-law", "gaussian"),
    "GENERIC_GAUSSIAN_LINEAR_BIAS": ("linear", "gaussian"),
}
_GRAVITY: dict[str, dict[str, Any]] = {
    "LPT": {"kind": "lpt", "order": 1},
    "2LPT": {"kind": "lpt", "order": 2},
    "PM": {"kind": "bullfrog"},
    "HADES_PT": {"kind": "linear"},
}
_PAINTING = re.compile(r"_(CIC|NGP|DOUBLE)(_OPENMP)?$")
_SPECTRA = {"TRANSFER_EHU": "eisenstein-hu", "TRANSFER_CLASS": "class"}
_COSMOLOGY = {"omega_m": "omega_m", "omega_b": "omega_b", "h100": "h", "n_s": "n_s"}
_COSMOLOGY |= {"sigma8": "sigma8", "w": "w0"}
_REASONS = {
    "the box is a cube": "n1 n2 l1 l2",
    "the universe is flat, with a constant w and no radiation": "omega_r omega_k omega_q wprime",
    "the sampler tunes itself": "algorithm max_epsilon max_timesteps bias_mixing",
    "the galaxy parameters start from their priors": "bias nmean",
    "`manticore mock` makes mocks": "test_mode",
    "every sub-catalogue has the first one's": "datafile schechter_mstar schechter_alpha "
    "schechter_dmax",
    "the default takes its place": "likelihood",
    "the config's gravity, painted with CIC, takes its place": "model models",
    "give its table as survey.k_correction": "ke_correction",
    "set primordial.f_nl to sample it": "fnl",
}


def convert_borg(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The values of a config that matches BORG's or ARES's ini file, with absolute paths; and a
    line of text for each of the file's keys that they do not honour."""
    ini = _Ini(path)
    n, box = ini.take("system", "N0", int), ini.take("system", "L0", float)
    for axis in range(3):
        for key, value in {"N": n, "L": box}.items():
            ini.expect("system", f"{key}{axis}", value)
    centre = [ini.take("system", f"corner{axis}", float) + box / 2 for axis in range(3)]
    grid = {"n": n, "box": f"{box} Mpc/h", "centre": [f"{x:z.6f} Mpc/h" for x in centre]}
    cosmology = {ours: ini.take("cosmology", theirs, float) for theirs, ours in _COSMOLOGY.items()}
    ini.expect("cosmology", "omega_q", 1 - cosmology["omega_m"])
    for key in ("omega_r", "omega_k", "wprime", "fnl", "z0"):
        ini.expect("cosmology", key, 0)
    ini.expect("system", "test_mode", False, _flag)

    values: dict[str, Any] = {"cosmology": cosmology, "grid": grid}
    values |= {"survey": _survey(ini), "sampler": {}}
    if samples := ini.take("mcmc", "number_to_generate", int, 0):
        values["sampler"]["samples"] = samples
    if ini.parser.has_section("gravity"):
        values["sampler"]["thin"] = ini.take("hades", "mixing", int, 1)
        model = _model(ini)
        values |= model | {"cosmology": cosmology | model["cosmology"]}
    else:
        values["sampler"]["kind"] = "ares"
    return values, list(ini.unused())


class _Ini:
    """An ini file that notes which of its keys have been honoured."""

    def __init__(self, path: Path) -> None:
        require_file(path)
        self.path, self._used = path, set[tuple[str, str]]()
        self.parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#;")
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
            self.parser.read_file(map(_tidy, lines), str(path))
        except (configparser.Error, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not an ini file: {error}") from None

    def peek(self, section: str, key: str, kind: Callable[[str], T], default: T | None = None) -> T:
        text = self.parser.get(section, key, fallback=None)
        if text is None and default is not None:
            return default
        require(text is not None, f"{self.path} has no {key} in [{section}].")
        try:
            return kind(str(text))
        except (ValueError, KeyError):
            raise InputError(f"{self.path}: {key} in [{section}] cannot be {text!r}.") from None

    def take(self, section: str, key: str, kind: Callable[[str], T], default: T | None = None) -> T:
        self._used.add((section, key.lower()))
        return self.peek(section, key, kind, default)

    def expect(
        self, section: str, key: str, value: Any, kind: Callable[[str], Any] = float
    ) -> None:
        """Notes a key as honoured, but only if it has that value."""
        found = self.peek(section, key, kind, value)
        if found == value or (
            kind is float and math.isclose(found, value, rel_tol=1e-6, abs_tol=1e-6)
        ):
            self._used.add((section, key.lower()))

    def choose(self, section: str, key: str, choices: dict[str, T]) -> T | None:
        name = self.peek(section, key, str.upper, "")
        self.expect(section, key, name if name in choices else "", str.upper)
        return choices.get(name)

    def file(self, text: str) -> str:
        return str(self.path.absolute().parent / text)

    def unused(self) -> Iterator[str]:
        """Yields a line for each key that was not honoured. Keys that recur in sections
        share one."""
        sections: dict[tuple[str, str], list[str]] = {}
        for section in self.parser.sections():
            for key, text in self.parser.items(section):
                if (section, key) not in self._used:
                    sections.setdefault((key, text), []).append(section)
        for (key, text), where in sections.items():
            reason = next((f": {why}" for why, keys in _REASONS.items() if key in keys.split()), "")
            others = f" and {len(where) - 1} more" if where[1:] else ""
            yield f"{key} = {text} in [{where[0]}]{others}{reason}"


def _tidy(line: str) -> str:
    """A line without its indent, which configparser would take to continue the line above."""
    return line.strip().lower() if line.lstrip().startswith("[") else line.strip()


def _flag(text: str) -> bool:
    return configparser.ConfigParser.BOOLEAN_STATES[text.lower()]


def _links(ini: _Ini) -> dict[str, str]:
    """The name of each part of the forward model, by the section that has its settings."""
    if (model := ini.peek("gravity", "model", str.upper, "")) != "CHAIN":
        links, key = {"gravity": model}, "model"
    else:
        ini.take("gravity", "model", str)
        names, key = ini.peek("gravity", "models", str.upper).split(","), "models"
        links = {f"gravity_chain_{i}": name.strip() for i, name in enumerate(names)}
    exact = {"PRIMORDIAL", "HADES_PT", *_SPECTRA, *(f"{name}_CIC" for name in _GRAVITY)}
    if {name.removesuffix("_OPENMP") for name in links.values()} <= exact:
        ini.take("gravity", key, str)
    return links


def _dynamics(ini: _Ini, links: dict[str, str]) -> tuple[str, dict[str, Any]]:
    """The section of the part that moves the matter, and our `gravity` for it. That is empty for a
    model that we lack."""
    known = {s: _GRAVITY.get(_PAINTING.sub("", name)) for s, name in links.items()}
    moving = [s for s in links if known[s] or ini.parser.has_option(s, "do_rsd")]
    require(
        len(moving) < 2, f"{ini.path}: only a chain with one model of gravity can be converted."
    )
    if moving:
        return moving[0], dict(known[moving[0]] or {})
    is_linear = set(links.values()) <= {"PRIMORDIAL", *_SPECTRA}
    return next(iter(links)), {"kind": "linear"} if is_linear else {}


def _model(ini: _Ini) -> dict[str, Any]:
    links = _links(ini)
    section, gravity = _dynamics(ini, links)
    if gravity.get("kind") == "lpt":
        gravity["light_cone"] = ini.take(section, "lightcone", _flag, False)
    ini.expect(section, "lightcone", False, _flag)
    if gravity.get("kind") == "bullfrog":
        gravity["kind"] = "cola" if ini.take(section, "tcola", _flag, False) else "bullfrog"
        gravity["steps"] = ini.take(section, "pm_nsteps", int, 30)
        gravity["force_factor"] = ini.take(section, "forcesampling", int)
        gravity["a_start"] = 1 / (1 + ini.take(section, "pm_start_z", float, 69.0))
    forward = {
        "particle_factor": ini.take(section, "supersampling", int, 1),
        "rsd": gravity.get("kind") != "linear" and ini.take(section, "do_rsd", _flag, False),
        "lattice": "node",
    }
    ini.expect(section, "do_rsd", False, _flag)
    ini.expect(section, "mul_out", 1)
    ini.expect(section, "a_final", 1)
    if not gravity.get("light_cone"):
        forward["scale_factor"] = ini.take(section, "a_final", float, 1.0)
    for other, name in links.items():
        if other != "gravity":
            ini.expect(other, "model", name, str.upper)
        if name == "PRIMORDIAL":  # it only hands the linear field on to the dynamics
            ini.expect(other, "a_final", ini.peek(section, "a_initial", float, 0.001))
    spectra = [_SPECTRA[name] for name in links.values() if name in _SPECTRA]
    cosmology = {"spectrum": spectra[0]} if spectra else {}
    laws = ini.choose("hades", "likelihood", _LAWS)
    galaxies = {"bias": laws[0], "likelihood": laws[1]} if laws else {}
    return {"cosmology": cosmology, "gravity": gravity, "forward": forward, "galaxies": galaxies}


def _survey(ini: _Ini) -> dict[str, Any]:
    sections = [f"catalog_{i}" for i in range(ini.take("run", "NCAT", int))]
    require(sections, f"{ini.path} has no catalogues.")
    for section in sections:
        require(
            ini.take(section, "radial_selection", str.lower, "") == "schechter",
            f"{ini.path}: only radial_selection = schechter can be converted, which [{section}] "
            "does not have. For another selection, write survey.distance_bins.",
        )

    def shared(key: str, kind: Callable[[str], T]) -> T:
        value = ini.peek(sections[0], key, kind)
        for section in sections:
            ini.expect(section, key, value, kind)
        return value

    def cuts(section: str, kind: str) -> tuple[float, ...]:
        keys = (f"galaxy_{end}_{kind}_magnitude_cut" for end in ("bright", "faint"))
        return tuple(ini.take(section, key, float) for key in keys)

    bins = [
        (
            (ini.take(s, "zmin", float, 0.0), min(ini.take(s, "zmax", float, 20.0), 20.0)),
            (*cuts(s, "apparent"), ini.take(s, "maskdata", ini.file)),
            cuts(s, "absolute"),
        )
        for s in sections
    ]
    redshifts, fluxes, absolutes = (sorted(set(part)) for part in zip(*bins, strict=True))
    edges = [sorted({edge for pair in part for edge in pair}) for part in (redshifts, absolutes)]
    require(
        set(bins) == set(product(pairwise(edges[0]), fluxes, pairwise(edges[1]))),
        f"{ini.path}: its catalogues must be every combination of some adjoining bins of redshift, "
        "of apparent magnitude with a mask, and of absolute magnitude.",
    )
    catalogue, columns = shared("datafile", ini.file), {"ra": 2, "dec": 3, "z": 7, "magnitude": 5}
    if Path(catalogue).is_file():
        with Path(catalogue).open("rb") as file:
            columns |= {"weight": 8} if len(file.readline().split()) == 8 else {}
    return {
        "catalogue": catalogue,
        "columns": columns,
        "angle_unit": "rad",
        "schechter": {
            "m_star": shared("schechter_mstar", float),
            "alpha": shared("schechter_alpha", float),
        },
        "max_distance": f"{shared('schechter_dmax', float)} Mpc/h",
        "redshift_edges": edges[0],
        "absolute_magnitude_edges": edges[1],
        "min_voxel_completeness": 0.5,
        "flux_bins": [
            dict(zip(("bright", "faint", "completeness"), f, strict=True)) for f in fluxes
        ],
    }
