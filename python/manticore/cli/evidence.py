"""The `evidence` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import manticore as mc
from manticore import defaults
from manticore.cli import printing
from manticore.cli.arguments import (
    AngleUnit,
    AsJson,
    Columns,
    Resimulated,
    RunDirectory,
    Samples,
    SuiteDirectory,
    Table,
    chosen_resimulations,
    named_column,
    named_columns,
)


def evidence(
    directory: RunDirectory,
    table: Table,
    kind: Annotated[str, typer.Option(help="modulus, tully-fisher, supernova")],
    columns: Columns = None,
    angle_unit: AngleUnit = None,
    max_distance: Annotated[
        str | None, typer.Option(help="E.g. '100 Mpc/h'. By default, the constrained radius.")
    ] = None,
    given: Annotated[
        str, typer.Option(help="indicator, or redshift to test velocities alone.")
    ] = "indicator",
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
    from manticore.analysis.tracers import column_names
    from manticore.config.quantities import length
    from manticore.interop.cubes import read_hdf5
    from manticore.interop.object_tables import ObjectTable

    run = mc.open_run(directory)
    objects = ObjectTable.read(table, column_names(kind), named_columns(columns), angle_unit)
    result = mc.velocity_evidence(
        run,
        mc.Tracers.of(kind, **objects.values),
        max_distance=length(max_distance, run.cosmology.h) if max_distance else None,
        given=given,
        samples=samples,
        fields={str(path): read_hdf5(path) for path in field or ()},
        predicted={name: objects.loaded.numbers(named_column(name)) for name in predicted or ()},
        resimulations=chosen_resimulations(run, resimulated, resimulations),
        ranks=mc.world(),
    )
    print(json.dumps(asdict(result), indent=2)) if as_json else printing.evidence(result)
    printing.warn_if_unconverged(run)
