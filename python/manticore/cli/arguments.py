"""Arguments that several commands take."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import manticore as mc
from manticore.errors import require

if TYPE_CHECKING:
    from manticore.config import Job
    from manticore.parallel import Ranks
    from manticore.resimulation import Resimulations
    from manticore.tables import Column

Config = Annotated[str, typer.Argument(help="A TOML file, or a preset's name.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a config key.")
]
RunDirectory = Annotated[Path, typer.Argument(help="A run's directory.")]
OutDirectory = Annotated[Path, typer.Option("--out", metavar="DIR", help="The directory to write.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
MaxTime = Annotated[str | None, typer.Option(help="Save and stop by then, e.g. 2h.")]
SuiteDirectory = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Resimulations that are not in the run's folder.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="QUANTITY=COLUMN",
        help="A column's name or number, e.g. z=zCMB, cz=Vcmb or l=GLON.",
    ),
]
AngleUnit = Annotated[str | None, typer.Option(help="deg, rad or hour.")]
RedshiftFrame = Annotated[
    str | None, typer.Option(help="That of the table's redshifts: cmb (the default), heliocentric.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]

Table = Annotated[
    Path, typer.Argument(help="A table of objects: text, FITS, ECSV, HDF5, IPAC or VOTable.")
]
Samples = Annotated[int, typer.Option(help="The most samples to use.")]
Resimulated = Annotated[
    bool, typer.Option("--resimulated", help="Use the fields of the resimulations.")
]


def load_job(
    config: str | Path, changes: list[str] | None = None, ranks: Ranks | None = None
) -> Job:
    """The job for a TOML file or a preset's name, after the `changes` that `--set` gave."""
    from manticore.config import Job, load_config
    from manticore.parallel import ALONE

    return Job(load_config(config, changes or ()), ranks or ALONE)


def named_columns(
    assignments: list[str] | None, distance_unit: str | None = None
) -> dict[str, Column]:
    """The column of each quantity, from the QUANTITY=COLUMN texts that `--column` gave."""
    pairs = [text.partition("=") for text in assignments or ()]
    require(
        all(name and column for name, _, column in pairs),
        "--column takes QUANTITY=COLUMN, as in z=zCMB.",
    )
    columns = {name.strip(): named_column(column.strip()) for name, _, column in pairs}
    require(
        distance_unit or "distance" not in columns, "Distances need --distance-unit: Mpc or Mpc/h."
    )
    return columns


def named_column(text: str) -> Column:
    """A column's number, counted from 1, if `text` is all digits; or else its name."""
    return int(text) if text.isdecimal() else text


def chosen_resimulations(run: mc.Run, asked: bool, directory: Path | None) -> Resimulations | None:
    """The resimulations that `--resimulated` or `--resimulations DIR` asked for, or else None."""
    return mc.open_resimulations(run, directory) if asked or directory else None
