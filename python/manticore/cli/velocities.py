"""The commands that give a run's velocities at objects, and test them on distances."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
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
    Overwrite,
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
from manticore.errors import require

if TYPE_CHECKING:
    from manticore.velocities.comparison import EvidenceComparison


def query(
    directory: RunDirectory,
    table: Table,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The table to write; its ending sets the format.")
    ],
    columns: Columns = None,
    angle_unit: AngleUnit = None,
    redshift_frame: RedshiftFrame = None,
    distance_unit: Annotated[
        str | None, typer.Option(help="Mpc or Mpc/h: read a comoving `distance` in place of z.")
    ] = None,
    samples: Samples = defaults.QUERY_SAMPLES,
    dispersion: Annotated[
        float, typer.Option(help="The objects' own motions, in km/s.")
    ] = defaults.GALAXY_DISPERSION,
    outer_flow: Annotated[
        bool, typer.Option(help="Count the flow from beyond the box in the errors.")
    ] = True,
    per_sample: Annotated[
        bool, typer.Option("--per-sample", help="Add each sample's values.")
    ] = False,
    covariance: Annotated[
        Path | None, typer.Option(metavar="FILE.npy", help="Also write the velocities' covariance.")
    ] = None,
    resimulated: Resimulated = False,
    resimulations: SuiteDirectory = None,
    web: Annotated[
        bool, typer.Option(help="Give the probabilities of voids and tidal classes.")
    ] = True,
    smoothing: Annotated[
        str, typer.Option(help="Of the fields that are classified.")
    ] = f"{defaults.WEB_SMOOTHING:g} Mpc/h",
    void_threshold: Annotated[
        float, typer.Option(help="The linear contrast at which a void ends.")
    ] = defaults.VOID_THRESHOLD,
    tidal_threshold: Annotated[
        float, typer.Option(help="The eigenvalue above which an axis collapses.")
    ] = defaults.TIDAL_THRESHOLD,
    void_rule: Annotated[
        str, typer.Option(help="Whether most or any of a voxel's particles make it void.")
    ] = defaults.VOID_RULE,
    overwrite: Overwrite = False,
) -> None:
    """Give density, peculiar velocity and place in the cosmic web, with errors, at your objects."""
    import numpy as np

    from manticore.config.quantities import length
    from manticore.interop.object_tables import ObjectTable, write_query
    from manticore.outputs import require_writable
    from manticore.storage import atomically
    from manticore.tables.writing import table_format
    from manticore.velocities.querying import require_covariance_fits

    run, renamed = mc.open_run(directory), named_columns(columns, distance_unit)
    for path in filter(None, (out, covariance)):
        require_writable(path, inputs=[table, run], overwrite=overwrite)
    table_format(out)
    require(not covariance or covariance.suffix == ".npy", "--covariance must end in .npy.")
    require(covariance or "group" not in renamed, "A group column needs --covariance.")
    require(not (distance_unit and redshift_frame), "--redshift-frame is not for distances.")
    group = renamed.pop("group", None)
    objects = ObjectTable.read(
        table,
        ["ra", "dec", "distance" if distance_unit else "z"],
        renamed,
        angle_unit,
        redshift_frame=redshift_frame,
        h=run.cosmology.h,
        distance_unit=length(f"1 {distance_unit or 'Mpc/h'}", run.cosmology.h),
    )
    values, groups = objects.values, None
    if covariance:
        require_covariance_fits(len(values["ra"]))
        if group or objects.loaded.has("group"):
            groups = objects.loaded.texts(group or "group")

    classes = mc.Web(length(smoothing, run.cosmology.h), void_threshold, tidal_threshold, void_rule)
    if web and mc.world().size > 1:
        classes.prepare(run, samples, mc.world())
    if not mc.world().is_root:
        return
    result = mc.query(
        run,
        values["ra"],
        values["dec"],
        values.get("z"),
        distance=values.get("distance"),
        samples=samples,
        dispersion=dispersion,
        outer_flow=outer_flow,
        resimulations=chosen_resimulations(run, resimulated, resimulations),
        web=classes if web else None,
    )
    if not (per_sample or covariance):
        result = replace(result, samples={})  # they are most of the memory
    write_query(out, objects, result, per_sample)
    if covariance:
        with atomically(covariance) as partial, partial.open("wb") as file:
            np.save(file, result.covariance(groups))
    print(
        f"Wrote {out}: {len(values['ra']):,} objects, of which "
        f"{result['constrained'].sum():,} are in the constrained volume."
    )
    if unusable := np.isnan(result["velocity"]).sum():
        print(f"{unusable:,} have a missing or impossible position, and no results.")
    if comments := objects.loaded.comments:
        print(f"Lines below the header that were taken for comments: {comments:,}.")
    printing.warn_if_unconverged(run)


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
    print(json.dumps(asdict(result), indent=2)) if as_json else _print_evidence(result)
    printing.warn_if_unconverged(run)


def _print_evidence(result: EvidenceComparison) -> None:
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
