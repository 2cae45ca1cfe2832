"""Ready-made configs, as commented TOML."""

from importlib.resources import files
from typing import Any

from manticore.errors import require_choice

_PAPER: dict[str, Any] = {
    "template": "manticore",
    "cosmology": "des-y3",
    "spectrum": "eisenstein-hu",
    "box": "1000 Mpc",
    "quick": False,
    "pooled": False,
    "magnitude_edges": [-25.0 + 0.5 * step for step in range(9)],
    "brightest": 8.0,
    "redshift_edges": [0.0, 0.03, 0.1],
}
_QUICK: dict[str, Any] = {"n": 64, "box": "500 Mpc", "quick": True}
_POOLED = _PAPER | {
    "pooled": True,
    "magnitude_edges": [-26.0 + 0.5 * step for step in range(17)],
    "brightest": 0.0,
    "redshift_edges": [0.0, 0.1],
}
_PAPER_OF_2016: dict[str, Any] = {
    "template": "2016",
    "cosmology": "planck-2013",
    "spectrum": "eisenstein-hu",
    "n": 256,
    "box": "600 Mpc/h",
    "quick": False,
    "magnitude_edges": [-25.0, -23.67, -22.33, -21.0],
    "brightest": 0.0,
    "redshift_edges": [0.0, 0.2],
}
_QUAIA: dict[str, Any] = {
    "template": "quaia",
    "cosmology": "planck-2018",
    "spectrum": "class",
    "n": 256,
    "box": "10 Gpc/h",
}

PRESETS: dict[str, dict[str, Any]] = {
    "2mpp-quick": _POOLED | _QUICK | {"title": "2M++ to 200 Mpc, on a laptop"},
    "2mpp-deep": _POOLED | {"title": "All of 2M++, at Manticore-Local's resolution", "n": 256},
    "manticore-quick": _PAPER | _QUICK | {"title": "Manticore-Local's model, on a laptop"},
    "manticore-local": _PAPER | {"title": "Manticore-Local (McAlpine et al. 2025)", "n": 256},
    "manticore-local-lo": _PAPER | {"title": "Manticore-Local at half the resolution", "n": 128},
    "manticore-mini": _PAPER
    | {
        "title": "Manticore-Mini: the full resolution, to z = 0.03",
        "n": 128,
        "box": "500 Mpc",
        "redshift_edges": [0.0, 0.03],
    },
    "ares-2mpp": _PAPER_OF_2016
    | {"title": "The spectrum and biases of 2M++ (Lavaux & Jasche 2016)", "ares": True},
    "borg-2mpp-2016": _PAPER_OF_2016
    | {"title": "2M++ with 2LPT and fixed biases (Lavaux & Jasche 2016)", "ares": False},
    "quaia-clean": _QUAIA
    | {"title": "Quaia's quasars with G < 20.0", "limit": "20.0", "cut": False, "quasars": 755_850},
    "quaia-deep-cut": _QUAIA
    | {
        "title": "Quaia's quasars with G < 20.5, on the cleaner sky",
        "limit": "20.5",
        "cut": True,
        "quasars": 1_295_502,
    },
}

RELATIVES = {"2mpp-quick": "manticore-quick"}
"""A run that is like the second preset can be resumed under the name of the first."""


def preset_text(name: str) -> str:
    """The commented TOML config of the preset called `name`, which must be in `PRESETS`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    require_choice("preset", name, PRESETS)
    environment = Environment(
        loader=PackageLoader(__name__, ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    preset = PRESETS[name]
    return environment.get_template(f"{preset['template']}.toml.jinja").render(preset)


def demo_text() -> str:
    """The TOML config from which `manticore demo` makes its mock survey."""
    return (files(__name__) / "demo.toml").read_text(encoding="utf-8")
