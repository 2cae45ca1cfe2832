"""What `manticore clusters` writes, and warns of."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from manticore.analysis.clusters.counterparts import SIGMAS, Counterparts
from manticore.analysis.clusters.observed import Clusters
from manticore.cli import printing
from manticore.interop.cluster_tables import summary
from manticore.report import write_report
from manticore.report.twin import Twin
from manticore.resimulation.regions import write_regions
from manticore.resimulation.statistics import resolved_mass
from manticore.tables.writing import write_table


def write(
    twin: Twin,
    out: Path | None,
    report: Path | None,
    regions: Path | None,
    radii: float,
    overwrite: bool,
) -> None:
    from astropy.table import Table

    run = twin.suite.run
    if out:
        write_table(out, Table(summary(twin.found, run.cosmology.h)))
    if regions:
        write_regions(twin.suite, twin.found, regions, radii, overwrite=overwrite)
    if report:
        write_report(run, report, twin=twin, overwrite=overwrite)
    for path in filter(None, (out, regions, report)):
        print(f"Wrote {path}", file=sys.stderr)


def as_json(twin: Twin) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return (
            value if isinstance(value, str) else None if np.isnan(value) else np.array(value).item()
        )

    def rows(found: Counterparts, h: float) -> list[dict[str, Any]]:
        columns = summary(found, h)
        return [
            {key: plain(values[index]) for key, values in columns.items()}
            | {
                "estimates": [
                    {"method": x.method}
                    | {
                        f"{key}_msun": plain(getattr(x, key) / h)
                        for key in ("m200c", "low", "high")
                    }
                    for x in found.clusters.masses_of(name)
                ]
            }
            for index, name in enumerate(found.clusters.names)
        ]

    chance = zip(SIGMAS, twin.found.chance_rates().tolist(), strict=True)
    return {
        "clusters": rows(twin.found, twin.h),
        "chance": {f"rate_{sigma}_sigma": rate for sigma, rate in chance},
        "compared": {name: rows(other.found, other.h) for name, other in twin.others.items()},
    }


def note(what: str, names: Sequence[str]) -> None:
    if names:
        more = f", and {len(names) - 10} more" if len(names) > 10 else ""
        print(f"{what}: {', '.join(names[:10])}{more}.", file=sys.stderr)


def warn(twin: Twin, listed: Clusters, least_mass: float) -> None:
    inside = set(twin.found.clusters.names)
    note("These lie outside the box", [name for name in listed.names if name not in inside])
    if (resolved := resolved_mass(twin.suite)) > least_mass:
        print(
            f"Haloes below {resolved / twin.h:.2g} M☉ have too few particles to be weighed. "
            "Resimulate at a higher resolution.",
            file=sys.stderr,
        )
    printing.warn_if_unconverged(twin.suite.run)
