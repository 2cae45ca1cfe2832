"""The commands that export a run for other codes, and read BORG's files."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import manticore as mc
from manticore.cli import printing
from manticore.cli.arguments import (
    Changes,
    Config,
    OutDirectory,
    Overwrite,
    RunDirectory,
    load_job,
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


def convert(
    ini: Annotated[Path, typer.Argument(help="BORG's or ARES's ini file.")],
    out: Annotated[Path | None, typer.Option(help="The file to write. By default, print.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn BORG's ini file into a config, and name each key that it cannot honour."""
    from manticore.config.loading import config_text, input_paths, validated
    from manticore.interop.borg_ini import convert_borg
    from manticore.outputs import require_writable
    from manticore.storage import atomically

    values, unused = convert_borg(ini)
    validated(values)
    notes = [f"Not honoured: {line}" for line in unused]
    text = "".join(f"# {note}\n" for note in notes) + config_text(values)
    if out is None:
        print(text, end="")
        return
    require_writable(out, inputs=[ini, *input_paths(values)], overwrite=overwrite)
    with atomically(out) as partial:
        partial.write_text(text, encoding="utf-8")
    print(*notes, sep="\n", file=sys.stderr)
    print(f"Wrote {out}")


def import_borg(
    config: Config,
    chains: Annotated[list[Path], typer.Argument(help="Each a folder of mcmc_N.h5 files.")],
    out: OutDirectory,
    first: Annotated[int, typer.Option(help="The first N to use, after the burn-in.")] = 0,
    every: Annotated[int, typer.Option(help="Use one file in so many.")] = 1,
    changes: Changes = None,
) -> None:
    """Make a run from BORG's chains, for `report`, `query` and the rest."""
    run = load_job(config, changes).import_borg(chains, out, first, every)
    print(f"{out} has {len(run.saved())} of BORG's samples.")
