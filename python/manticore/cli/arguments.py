"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[str, typer.Argument(help="A TOML file, or a preset's name.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a config key.")
]
RunDirectory = Annotated[Path, typer.Argument(help="A run's directory.")]
OutDirectory = Annotated[Path, typer.Option("--out", metavar="DIR", help="The directory to write.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
