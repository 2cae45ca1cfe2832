"""The `query` command."""

from pathlib import Path
from typing import Annotated

import typer

import manticore as mc
from manticore import defaults
from manticore.cli import printing
from manticore.cli.arguments import (
    AngleUnit,
    Columns,
    Resimulated,
    RunDirectory,
    Samples,
    SuiteDirectory,
    Table,
    chosen_resimulations,
    named_columns,
    require_not_input,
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
) -> None:
    """Give density, peculiar velocity and place in the cosmic web, with errors, at your objects."""
    import numpy as np

    from manticore.analysis.querying import require_covariance_fits
    from manticore.config.quantities import length
    from manticore.interop.object_tables import ObjectTable, table_format, write_query
    from manticore.storage import atomically

    run, renamed = mc.open_run(directory), named_columns(columns, distance_unit)
    table_format(out)
    require_not_input(out, table)
    require(not covariance or covariance.suffix == ".npy", "--covariance must end in .npy.")
    objects = ObjectTable.read(
        table, ["ra", "dec", "distance" if distance_unit else "z"], renamed, angle_unit
    )
    values = objects.values
    if covariance:
        require_covariance_fits(len(values["ra"]))
    distance = (
        values["distance"] * length(f"1 {distance_unit}", run.cosmology.h)
        if distance_unit
        else None
    )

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
        distance=distance,
        samples=samples,
        dispersion=dispersion,
        outer_flow=outer_flow,
        resimulations=chosen_resimulations(run, resimulated, resimulations),
        web=classes if web else None,
    )
    write_query(out, objects.loaded, result, per_sample)
    if covariance:
        with atomically(covariance) as partial, partial.open("wb") as file:
            np.save(file, result.covariance())
    print(
        f"Wrote {out}: {len(values['ra']):,} objects, of which "
        f"{result['constrained'].sum():,} are in the constrained volume."
    )
    if unusable := np.isnan(result["velocity"]).sum():
        print(f"{unusable:,} have a missing or impossible position, and no results.")
    printing.warn_if_unconverged(run)
