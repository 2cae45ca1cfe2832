"""The commands that resimulate a run, and weigh its clusters."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import manticore as mc
from manticore.cli import printing
from manticore.cli.arguments import (
    AngleUnit,
    AsJson,
    Columns,
    MaxTime,
    Overwrite,
    RedshiftFrame,
    RunDirectory,
    SuiteDirectory,
    named_columns,
)
from manticore.errors import require

if TYPE_CHECKING:
    from manticore.analysis.clusters.counterparts import Counterparts
    from manticore.analysis.clusters.observed import Clusters
    from manticore.report.twin import Twin

Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="By default `resimulations` in the run.")
]


def resimulate(
    directory: RunDirectory,
    out: Out = None,
    samples: Annotated[
        int | None, typer.Option(help="How many. By default the independent ones, up to 10.")
    ] = None,
    controls: Annotated[int | None, typer.Option(help="Random boxes: 2 by default.")] = None,
    resolution: Annotated[
        int | None, typer.Option(help="Particles along each side. By default, 2 Mpc apart.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="By default, set by the softening.")] = None,
    softening: Annotated[
        float | None, typer.Option(help="In particle spacings: 0.1 by default.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For small scales, and the controls.")] = None,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    max_time: MaxTime = None,
) -> None:
    """Evolve samples and control boxes at high resolution, and find their haloes. It resumes."""
    from manticore.config.quantities import seconds
    from manticore.resimulation.driver import unfinished
    from manticore.runs.stopping import stopping_on_request

    run = mc.open_run(directory)
    with stopping_on_request():
        suite = mc.resimulate(
            run,
            out,
            samples=samples,
            controls=controls,
            resolution=resolution,
            steps=steps,
            softening=softening,
            seed=seed,
            device=device,
            max_time=None if max_time is None else seconds(max_time),
            ranks=mc.world(),
        )
    print(
        f"{suite.directory} has {len(suite.posterior)} samples and {len(suite.controls)} controls."
    )
    if left := unfinished(suite):
        print(f"Saved and stopped, with {left} to do. Run the same command to resume.")
    elif suite.posterior and len(suite.posterior) > (independent := len(run.independent())):
        print(f"The run has only about {independent} independent samples.", file=sys.stderr)


def import_swift(
    directory: RunDirectory,
    catalogue: Annotated[Path, typer.Argument(help="A SOAP halo catalogue, at redshift 0.")],
    snapshot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For fields, spectra, images and regions.")
    ] = None,
    control: Annotated[bool, typer.Option("--control", help="It has random phases.")] = False,
    out: Out = None,
) -> None:
    """Add a SWIFT simulation to the run's resimulations."""
    run = mc.open_run(directory)
    box = mc.import_swift(run, catalogue, snapshot, control=control, out=out)
    print(f"Wrote {box.path}, with {len(box.haloes):,} haloes.")


def clusters(
    directory: RunDirectory,
    table: Annotated[
        Path | None, typer.Argument(help="Your clusters. By default, 14 nearby ones.")
    ] = None,
    columns: Columns = None,
    angle_unit: AngleUnit = None,
    redshift_frame: RedshiftFrame = None,
    distance_unit: Annotated[
        str | None, typer.Option(help="Mpc or Mpc/h: place clusters by a comoving `distance`.")
    ] = None,
    masses: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Observed masses, by cluster name.")
    ] = None,
    mass_columns: Annotated[
        list[str] | None,
        typer.Option("--mass-column", metavar="QUANTITY=COLUMN", help="E.g. m500c=MSZ."),
    ] = None,
    mass_unit: Annotated[str, typer.Option(help="E.g. '1e14 Msun' or 'Msun/h'.")] = "Msun",
    least_mass: Annotated[str, typer.Option(help="Of a counterpart.")] = "1e14 Msun/h",
    rule: Annotated[
        str, typer.Option(help="Match by the least product of p-values, or sum.")
    ] = "product",
    compare: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Another resimulated run.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the table.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report with these clusters.")
    ] = None,
    regions: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write Lagrangian regions, for zooms.")
    ] = None,
    region_radii: Annotated[float, typer.Option(help="Their size today, in R200c.")] = 3.0,
    resimulations: SuiteDirectory = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Find each cluster in the resimulations, and give its mass, distance and significance."""
    from manticore.config.quantities import length, mass
    from manticore.outputs import require_writable
    from manticore.report.page import require_html
    from manticore.report.twin import Twin
    from manticore.resimulation.statistics import default_clusters
    from manticore.tables.writing import table_format

    run = mc.open_run(directory)
    suite, h = mc.open_resimulations(run, resimulations), run.cosmology.h
    others = {str(path): mc.open_resimulations(mc.open_run(path)) for path in compare or ()}
    if out:
        table_format(out)
    require_html(report)
    inputs = [table, masses, run, *(other.run for other in others.values())]
    for path in filter(None, (out, report)):
        require_writable(path, inputs=inputs, overwrite=overwrite)
    require(
        table or not (columns or distance_unit or redshift_frame),
        "Give the table that has those columns.",
    )
    require(masses or not mass_columns, "--mass-column needs --masses.")

    if table is None:
        listed = default_clusters(suite)
    else:
        unit = length(f"1 {distance_unit}", h) if distance_unit else None
        renamed = named_columns(columns, distance_unit)
        listed = mc.read_clusters(
            table,
            run.cosmology,
            renamed,
            angle_unit=angle_unit,
            distance_unit=unit,
            redshift_frame=redshift_frame,
        )
        _note_names("These have no possible position or distance", listed.unplaced)
    if masses:
        estimates, unknown = mc.read_masses(
            masses, listed, run.cosmology, named_columns(mass_columns), unit=mass(mass_unit, h)
        )
        listed = listed.with_masses(estimates)
        _note_names("These masses are of no cluster in the list", unknown)

    twin = Twin.of(suite, listed, others, least_mass=mass(least_mass, h), rule=rule)
    if as_json:
        print(json.dumps(_as_json(twin), indent=2))
    else:
        printing.clusters(twin)
    _write_outputs(twin, out, report, regions, region_radii, overwrite)
    _warn(twin, listed, mass(least_mass, h))


def _write_outputs(
    twin: Twin,
    out: Path | None,
    report: Path | None,
    regions: Path | None,
    radii: float,
    overwrite: bool,
) -> None:
    from astropy.table import Table

    from manticore.interop.cluster_tables import cluster_columns
    from manticore.resimulation.regions import write_regions
    from manticore.tables.writing import write_table

    run = twin.suite.run
    if out:
        write_table(out, Table(cluster_columns(twin.found, run.cosmology.h)))
    if regions:
        write_regions(twin.suite, twin.found, regions, radii, overwrite=overwrite)
    if report:
        mc.write_report(run, report, twin=twin, overwrite=overwrite)
    for path in filter(None, (out, regions, report)):
        print(f"Wrote {path}", file=sys.stderr)


def _as_json(twin: Twin) -> dict[str, Any]:
    import numpy as np

    from manticore.analysis.clusters.counterparts import SIGMAS
    from manticore.interop.cluster_tables import cluster_columns

    def plain(value: Any) -> Any:
        return (
            value if isinstance(value, str) else None if np.isnan(value) else np.array(value).item()
        )

    def rows(found: Counterparts, h: float) -> list[dict[str, Any]]:
        columns = cluster_columns(found, h)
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


def _note_names(what: str, names: Sequence[str]) -> None:
    if names:
        more = f", and {len(names) - 10} more" if len(names) > 10 else ""
        print(f"{what}: {', '.join(names[:10])}{more}.", file=sys.stderr)


def _warn(twin: Twin, listed: Clusters, least_mass: float) -> None:
    from manticore.resimulation.statistics import resolved_mass

    inside = set(twin.found.clusters.names)
    _note_names("These lie outside the box", [name for name in listed.names if name not in inside])
    if (resolved := resolved_mass(twin.suite)) > least_mass:
        print(
            f"Haloes below {resolved / twin.h:.2g} M☉ have too few particles to be weighed. "
            "Resimulate at a higher resolution.",
            file=sys.stderr,
        )
    printing.warn_if_unconverged(twin.suite.run)
