"""The bias law, likelihood, foregrounds and primordial parameters that a config describes."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

from manticore.config.schema import Config, PriorSection
from manticore.errors import require, require_choice
from manticore.galaxies.bias import BIAS_LAWS
from manticore.galaxies.foregrounds import AMPLITUDE
from manticore.galaxies.scatter import LIKELIHOODS
from manticore.posterior import (
    Foreground,
    Parameter,
    Primordial,
)
from manticore.survey import SkyMap
from manticore.terms.primordial import PRIORS


class Laws:
    """The foregrounds' maps are read when they are first needed."""

    def __init__(self, config: Config) -> None:
        galaxies, primordial = config.galaxies, config.primordial
        self._foregrounds = galaxies.foregrounds
        self.locations = [section.map for section in galaxies.foregrounds.values()]

        require_choice("bias law", galaxies.bias, BIAS_LAWS)
        require_choice("likelihood", galaxies.likelihood, LIKELIHOODS)
        laws: list[Any] = [BIAS_LAWS[galaxies.bias], LIKELIHOODS[galaxies.likelihood]]
        for name in galaxies.priors:
            require_choice("parameter", name, [p.name for law in laws for p in law.parameters])
        self.bias, self.likelihood = (
            replace(
                law,
                parameters=tuple(_changed(p, galaxies.priors.get(p.name)) for p in law.parameters),
            )
            for law in laws
        )

        for name in primordial.priors:
            require_choice("parameter", name, PRIORS)
            require(getattr(primordial, name), f"A prior on {name} needs primordial.{name} = true.")
        sampled = {
            name: _changed(prior, primordial.priors.get(name))
            for name, prior in PRIORS.items()
            if getattr(primordial, name)
        }
        self.primordial = Primordial(**sampled, p=primordial.p)
        require(
            not (sampled and (config.priors.power or config.priors.moments)),
            "priors.power and priors.moments assume the cosmology's Gaussian field, so they must "
            "be false to sample f_nl or sigma8.",
        )

    @cached_property
    def of_galaxies(self) -> dict[str, Any]:
        """The arguments that `Posterior` and `make_mock` share."""
        foregrounds = [
            Foreground(
                name, SkyMap.read(f.map, **f.how_to_read), f.log, _changed(AMPLITUDE, f.prior)
            )
            for name, f in self._foregrounds.items()
        ]
        return {"bias": self.bias, "likelihood": self.likelihood, "foregrounds": foregrounds}


def _changed(parameter: Parameter, section: PriorSection | None) -> Parameter:
    return replace(parameter, **section.model_dump(exclude_none=True)) if section else parameter
