"""The commands for BORG's users."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from manticore.cli.arguments import Changes, Config, OutDirectory, Overwrite, load_job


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
