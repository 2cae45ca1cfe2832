"""The `evidence` command."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import manticore as mc
from manticore import defaults
from manticore.cli import printing
from manticore.cli.arguments import (
    AngleUnit,
    AsJson,
    Columns,
    RedshiftFrame,
    Resimulated,
    RunDirectory,
    Samples,
    SuiteDirectory,
    Table,
    chosen_resimulations,
    named_column,
    named_columns,
)

if TYPE_CHECKING:
    from manticore.velocities.comparison import Comparison


def evidence(
    directory: RunDirectory,
    table: Table,
    kind: Annotated[str, typer.Option(help="modulus, tully-fisher, supernova")],
    columns: Columns = None,
    angle_unit: AngleUnit = None,
    redshift_frame: RedshiftFrame = None,
    max_distance: Annotated[
        str | None, typer.Option(help="E.g. '100 Mpc/h'. By default, the constrained radius.")
    ] = None,
    given: Annotated[
        str, typer.Option(help="redshift, which tests velocities; or indicator, for density too.")
    ] = "redshift",
    samples: Samples = defaults.EVIDENCE_SAMPLES,
    field: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.h5", help="Another field to test.")
    ] = None,
    predicted: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Another model's velocities, in km/s."),
    ] = None,
    resimulated: Resimulated = False,
    resimulations: SuiteDirectory = None,
    as_json: AsJson = False,
) -> None:
    """Test the run's velocities on a catalogue of distances, beside linear theory."""
    from manticore.config.quantities import length
    from manticore.interop.cubes import read_hdf5
    from manticore.interop.object_tables import ObjectTable
    from manticore.tables.quantities import conversion
    from manticore.velocities.tracers import column_names

    run = mc.open_run(directory)
    objects = ObjectTable.read(
        table, column_names(kind), named_columns(columns), angle_unit, redshift_frame=redshift_frame
    )
    velocities = {
        name: objects.loaded.numbers(column) * conversion(objects.loaded.unit(column), "km/s", name)
        for name, column in ((name, named_column(name)) for name in predicted or ())
    }
    result = mc.velocity_evidence(
        run,
        mc.Tracers.of(kind, **objects.values),
        max_distance=length(max_distance, run.cosmology.h) if max_distance else None,
        given=given,
        samples=samples,
        fields={str(path): read_hdf5(path) for path in field or ()},
        predicted=velocities,
        resimulations=chosen_resimulations(run, resimulated, resimulations),
        ranks=mc.world(),
    )
    print(json.dumps(asdict(result), indent=2)) if as_json else _print(result)
    printing.warn_if_unconverged(run)


def _print(result: Comparison) -> None:
    from manticore.velocities.tracers import describe_left_out

    linear, is_evidence = result.fits["linear theory"], result.given == "redshift"
    measure = "ln Z" if is_evidence else "score"

    def gain(value: float) -> str:
        return f"{value - linear.log_evidence:+.1f}"

    used = f"{result.tracers:,} tracers within {result.max_distance:.0f} Mpc/h."
    print(f"{used} {describe_left_out(result.left_out)}".strip())
    print(
        f"Linear theory has {measure} = {linear.log_evidence:.1f}, with a smoothing of "
        f"{result.smoothing:g} Mpc/h and β = {linear.parameters['beta'][0]:.2f}."
    )
    printing.print_table(
        ("Model", f"Δ {measure}", "σ_v [km/s]", "External flow [km/s]"),
        (
            (
                name,
                gain(fit.log_evidence),
                "{:.0f} ± {:.0f}".format(*fit.parameters["dispersion"]),
                ", ".join(f"{fit.parameters[f'external_{axis}'][0]:.0f}" for axis in "xyz"),
            )
            for name, fit in result.fits.items()
        ),
    )
    print(f"Each sample: {', '.join(gain(fit.log_evidence) for fit in result.samples)}")
    print(f"Score with the samples averaged at each tracer: {gain(result.score_by_tracer)}")
    print("The control is the survey's raw counts, with no velocity.")
    if not is_evidence:
        print("These scores reward any field that was made from the tracers' own redshifts.")
