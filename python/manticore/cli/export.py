"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

import manticore as mc
from manticore.cli import printing
from manticore.cli.arguments import (
    RunDirectory,
)

_FORMATS = "monofonic, music, swift, gadget4, hdf5, fits, healpix, borg"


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
