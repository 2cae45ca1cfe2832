"""The commands that put a run to use."""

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
    RunDirectory,
    SuiteDirectory,
    named_column,
    named_columns,
    require_not_input,
)
from manticore.errors import require

if TYPE_CHECKING:
    from manticore.resimulation import Resimulations

_FORMATS = "monofonic, music, swift, gadget4, hdf5, fits, healpix, borg"
Table = Annotated[
    Path, typer.Argument(help="A table of objects: text, FITS, ECSV, HDF5 or VOTable.")
]
Samples = Annotated[int, typer.Option(help="The most samples to use.")]
Resimulated = Annotated[
    bool, typer.Option("--resimulated", help="Use the fields of the resimulations.")
]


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
        resimulations=_resimulations(run, resimulated, resimulations),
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
        resimulations=_resimulations(run, resimulated, resimulations),
        ranks=mc.world(),
    )
    print(json.dumps(asdict(result), indent=2)) if as_json else printing.evidence(result)
    printing.warn_if_unconverged(run)


def export(
    directory: RunDirectory,
    format: Annotated[str, typer.Option(help=_FORMATS)],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default export/FORMAT in the run.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(help="The most to write. By default, all independent ones.")
    ] = None,
    resolution: Annotated[
        int | None, typer.Option(help="Particles along each side. By default, the run's voxels.")
    ] = None,
    redshift: Annotated[
        float | None, typer.Option(help="Of the initial conditions: 69 by default.")
    ] = None,
    order: Annotated[int | None, typer.Option(help="Of LPT: 2 by default.")] = None,
    seed: Annotated[int | None, typer.Option(help="For the added small-scale modes.")] = None,
    invert: Annotated[bool, typer.Option("--invert", help="Invert the phases.")] = False,
    nside: Annotated[int | None, typer.Option(help="Of HEALPix shells: 32 by default.")] = None,
    shell_width: Annotated[
        str | None, typer.Option(help="E.g. '20 Mpc'. By default, two voxels.")
    ] = None,
    frame: Annotated[str | None, typer.Option(help="Of HEALPix shells: icrs or galactic.")] = None,
) -> None:
    """Write independent samples as initial conditions, cubes or sky maps."""
    from manticore.config.quantities import length

    run = mc.open_run(directory)
    width = length(shell_width, run.cosmology.h) if shell_width else None
    options = {
        "resolution": resolution,
        "redshift": redshift,
        "order": order,
        "seed": seed,
        "invert": invert or None,
        "nside": nside,
        "shell_width": width,
        "frame": frame,
    }
    given = {name: value for name, value in options.items() if value is not None}
    folders = mc.export(run, format, out, samples=samples, ranks=mc.world(), **given)
    count = len(run.independent(samples))
    print(f"Wrote {count} of the run's {len(run.saved())} samples to {folders[0].parent}")
    printing.warn_if_unconverged(run)


def _resimulations(run: "mc.Run", asked: bool, directory: Path | None) -> "Resimulations | None":
    return mc.open_resimulations(run, directory) if asked or directory else None
