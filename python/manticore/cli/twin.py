"""The commands that resimulate a run, and weigh its clusters."""

import json
import sys
from pathlib import Path
from typing import Annotated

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
    from manticore.cli import twin_output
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
        twin_output.note("These have no possible position or distance", listed.unplaced)
    if masses:
        estimates, unknown = mc.read_masses(
            masses, listed, run.cosmology, named_columns(mass_columns), unit=mass(mass_unit, h)
        )
        listed = listed.with_masses(estimates)
        twin_output.note("These masses are of no cluster in the list", unknown)

    twin = Twin.of(suite, listed, others, least_mass=mass(least_mass, h), rule=rule)
    if as_json:
        print(json.dumps(twin_output.as_json(twin), indent=2))
    else:
        printing.clusters(twin)
    twin_output.write(twin, out, report, regions, region_radii, overwrite)
    twin_output.warn(twin, listed, mass(least_mass, h))
