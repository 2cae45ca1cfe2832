"""The `query` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import manticore as mc
from manticore import defaults
from manticore.cli import printing
from manticore.cli.arguments import (
    AngleUnit,
    Columns,
    Overwrite,
    RedshiftFrame,
    Resimulated,
    RunDirectory,
    Samples,
    SuiteDirectory,
    Table,
    chosen_resimulations,
    named_columns,
)
from manticore.errors import require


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
