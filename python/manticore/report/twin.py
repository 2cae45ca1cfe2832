"""The clusters of a run's resimulations, in words and tables. Their units have no h."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from manticore.analysis.clusters.counterparts import SIGMAS, THRESHOLDS, Counterparts
from manticore.analysis.clusters.observed import Clusters
from manticore.analysis.landmarks import COMA
from manticore.arrays import Array
from manticore.resimulation import Resimulations, weigh_clusters

MASS_UNIT = 1e14  # M☉


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already text, for the terminal or the report."""

    title: str
    headers: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Twin:
    """A run's resimulations, `suite`, and the counterparts of clusters that were `found` in them.

    `others` has the same clusters in other runs, by the name of each run.
    """

    suite: Resimulations
    found: Counterparts
    others: dict[str, Twin] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        suite: Resimulations,
        clusters: Clusters | None = None,
        others: Mapping[str, Resimulations] | None = None,
        **options: Any,
    ) -> Twin:
        """Weighs `clusters` in `suite`, and then the same clusters in each of `others`.

        `options` are those of `weigh_clusters`, which also has the default list of clusters.
        """
        found = weigh_clusters(suite, clusters, **options)
        compared = {
            name: cls.of(other, found.clusters, **options) for name, other in (others or {}).items()
        }
        return cls(suite, found, compared)

    @property
    def h(self) -> float:
        """The run's h. Dividing by it takes Mpc/h to Mpc, and M☉/h to M☉."""
        return self.suite.run.cosmology.h

    def index(self, name: str) -> int | None:
        """The place among `found.clusters` of the cluster with exactly that name, or None."""
        names = self.found.clusters.names
        return names.index(name) if name in names else None

    def coma_index(self) -> int | None:
        """The place of Coma among `found.clusters`, or None unless it is listed and was
        detected."""
        clusters = self.found.clusters
        is_coma = Clusters((COMA,), np.zeros((1, 3)), np.zeros(1)).find(clusters.names)
        seen = [i for i, name in enumerate(is_coma) if name and self.found.detected[:, i].any()]
        return seen[0] if seen else None

    def description(self) -> str:
        """A paragraph that says what was simulated, and how to read the `tables`."""
        suite = self.suite
        particles = f" of {n}³ particles" if (n := suite.posterior[0].resolution) else ""
        text = (
            f"Resimulations{particles}: {len(suite.posterior)}. Controls: {len(suite.controls)}. "
            "Each value is a median, with the way to the 90th and 10th percentiles. A cluster is "
            f"found where p < {THRESHOLDS[0]:.3f}, and only those samples count, but for p itself. "
            "That is the share of random points in the controls that have as good a match."
        )
        unconstrained = " * marks a cluster outside the constrained volume."
        return text + ("" if self.found.constrained.all() else unconstrained)

    def coma(self) -> str:
        """A sentence that gives Coma's distance [Mpc]. It is empty if Coma was not detected."""
        if (index := self.coma_index()) is None:
            return ""
        distance = _spread(self.found.percentiles("distance")[index] / self.h, 1)
        return f"Coma's comoving distance is {distance} Mpc, for the run's H₀ of {100 * self.h:g}."

    def tables(self) -> list[TextTable]:
        """The tables of masses and distances, of significance, and of any other estimates
        of mass."""
        beside = self._beside()
        return [self._posterior(), self._detections(), *([beside] if beside.rows else [])]

    def _labels(self) -> list[str]:
        pairs = zip(self.found.clusters.names, self.found.constrained, strict=True)
        return [name + ("" if constrained else " *") for name, constrained in pairs]

    def _masses(self) -> Array:
        return self.found.percentiles("m200c") / (self.h * MASS_UNIT)

    def _posterior(self) -> TextTable:
        found = self.found
        columns = (
            self._labels(),
            [_spread(x, 1) for x in self._masses()],
            [_spread(x, 1) for x in found.percentiles("distance") / self.h],
            [_spread(x, 2) for x in found.percentiles("cz") / 1000],
        )
        headers = ["Cluster", "M200c [10¹⁴ M☉]", "Distance [Mpc]", "cz [1000 km/s]"]
        return TextTable("Posterior", headers, [list(row) for row in zip(*columns, strict=True)])

    def _detections(self) -> TextTable:
        found = self.found
        columns = (
            found.percentiles("p_value"),
            found.percentiles("offset"),
            found.detection_rates(),
        )
        rows = [
            [label, "{1:.1e} ({0:.0e}, {2:.0e})".format(*p), _number(offset[1], 1), *_shares(rates)]
            for label, p, offset, rates in zip(self._labels(), *columns, strict=True)
        ]
        rows.append(
            ["By chance", f"{np.median(found.chance):.1e}", "", *_shares(found.chance_rates())]
        )
        headers = ["Cluster", "p (10th, 90th)", "Offset [°]", *(f"{sigma}σ" for sigma in SIGMAS)]
        return TextTable("Significance, and detection rates", headers, rows)

    def _beside(self) -> TextTable:
        rows, unit = [], self.h * MASS_UNIT
        compared = {name: (other, other._masses()) for name, other in self.others.items()}
        for name, label, ours in zip(
            self.found.clusters.names, self._labels(), self._masses(), strict=True
        ):
            theirs = [(x.method, x.bounds / unit) for x in self.found.clusters.masses_of(name)]
            for source, (other, masses) in compared.items():
                if (index := other.index(name)) is not None:
                    theirs.append((source, masses[index]))
            rows += [
                [label, _spread(ours, 1), source, _spread(x, 1), _number(ours[1] / x[1], 2)]
                for source, x in theirs
            ]
        headers = ["Cluster", "This run", "Source", "Its M200c", "Ratio"]
        return TextTable("Beside other masses [10¹⁴ M☉]", headers, rows)


def _shares(rates: Array) -> list[str]:
    return [f"{rate:.1%}" if 0 < rate < 0.1 else f"{rate:.0%}" for rate in rates]


def _number(value: float, digits: int) -> str:
    return "–" if np.isnan(value) else f"{value:.{digits}f}"


def _spread(bounds: Array, digits: int) -> str:
    """A median with its errors, as text. A single value has no spread to show."""
    low, middle, high = bounds
    errors = f" +{high - middle:.{digits}f} −{middle - low:.{digits}f}" if high > low else ""
    return _number(middle, digits) + errors
