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
    PooledModel,
    Primordial,
)
from manticore.survey import SkyMap
from manticore.terms.primordial import PRIORS

PAPER_BIAS, PAPER_LIKELIHOOD = "sigmoid-double-power-law", "generalised-poisson"


def is_pooled(config: Config) -> bool:
    """Whether the galaxy model is `PooledModel`. It is, unless the config names a law, or asks for
    something that only the laws of separate sub-catalogues have."""
    galaxies, laws = config.galaxies, (BIAS_LAWS[PAPER_BIAS], LIKELIHOODS[PAPER_LIKELIHOOD])
    only_of_laws = {p.name for law in laws for p in law.parameters}
    only_of_laws -= {p.name for p in PooledModel().parameters}
    return not (
        galaxies.bias
        or galaxies.likelihood
        or galaxies.exponents is not None
        or galaxies.foregrounds
        or only_of_laws & {*galaxies.priors, *config.mock.parameters, *config.sampler.ridges}
        or config.primordial.f_nl
        or config.survey.distance_bins
        or config.gravity.kind == "linear"
        or config.sampler.kind == "ares"
    )


def collapses_groups(config: Config) -> bool:
    """By default, groups are collapsed where the pooled model sees exact redshifts."""
    if (given := config.survey.collapse_groups) is not None:
        return given
    return is_pooled(config) and config.forward.rsd and not config.forward.redshift_error


def has_surroundings(config: Config) -> bool:
    """By default, the pooled model has them wherever it can."""
    if (given := config.surroundings.enabled) is not None:
        return given
    return is_pooled(config) and not config.gravity.light_cone


class Laws:
    """The foregrounds' maps are read when they are first needed."""

    def __init__(self, config: Config) -> None:
        galaxies, primordial = config.galaxies, config.primordial
        self._foregrounds = galaxies.foregrounds
        self.locations = [section.map for section in galaxies.foregrounds.values()]

        laws: dict[str, Any] = {"pooled": PooledModel()}
        if not is_pooled(config):
            bias, likelihood = galaxies.bias or PAPER_BIAS, galaxies.likelihood or PAPER_LIKELIHOOD
            require_choice("bias law", bias, BIAS_LAWS)
            require_choice("likelihood", likelihood, LIKELIHOODS)
            laws = {"bias": BIAS_LAWS[bias], "likelihood": LIKELIHOODS[likelihood]}
        names = [parameter.name for law in laws.values() for parameter in law.parameters]
        for name in galaxies.priors:
            require_choice("parameter", name, names)
        self._laws = {
            key: replace(
                law,
                parameters=tuple(_changed(p, galaxies.priors.get(p.name)) for p in law.parameters),
            )
            for key, law in laws.items()
        }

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
        return self._laws | {"foregrounds": foregrounds}


def _changed(parameter: Parameter, section: PriorSection | None) -> Parameter:
    return replace(parameter, **section.model_dump(exclude_none=True)) if section else parameter
