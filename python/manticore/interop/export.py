"""Writes a run's independent samples in other codes' formats."""

from __future__ import annotations

import json
import shutil
from dataclasses import fields
from pathlib import Path
from typing import Any

from manticore.errors import require, require_choice
from manticore.interop.formats import FORMATS, Exporter, InitialConditions
from manticore.machine import require_space
from manticore.parallel import ALONE, Ranks
from manticore.runs import Run
from manticore.storage import atomically, describe, digest

_MANIFEST = "export.json"


def export(
    run: Run,
    format: str,
    out: str | Path | None = None,
    *,
    samples: int | None = None,
    ranks: Ranks = ALONE,
    **options: Any,
) -> list[Path]:
    """Returns the folders, under `out`: by default export/`format` in the run.

    samples: the most to write; by default all that `run.independent()` gives.
    ranks: they share the folders.
    options: those of the format's class in `formats.FORMATS`.

    It carries on an interrupted export, and refuses a directory that holds anything else.
    """
    format = format.lower()
    require_choice("format", format, FORMATS)
    allowed = [field.name for field in fields(FORMATS[format]) if field.name != "code"]
    for name in options:
        require(name in allowed, f"The format '{format}' has no option '{name}'.")
    if FORMATS[format] is InitialConditions:
        run.require_initial_conditions(f"The format '{format}'")
    exporter: Exporter = FORMATS[format](format, **options)
    size, out = exporter.bytes(run), Path(out or run.directory / "export" / format)
    saved = ranks.on_root(lambda: len(run.saved()))
    run.require_samples(saved)
    which = ranks.on_root(lambda: run.independent(samples))

    every = exporter.folders(run, which)
    missing = ranks.on_root(lambda: [name for name in every if not (out / name).exists()])
    needed = size * max(len(which), len(every)) * len(missing) / len(every)
    ranks.on_root(lambda: require_space(out, needed, "The export", "Export fewer samples."))
    settings = {"run": digest(run.settings), "saved_samples": saved, "samples": which}
    settings |= vars(exporter) | {"cosmology": run.settings["cosmology"]}
    settings["observer_mpc_h"] = (run.grid.observer * run.grid.spacing).tolist()
    ranks.on_root(lambda: _claim(out, describe(settings)))
    for name in ranks.share(missing):
        for abandoned in out.glob(f".{name}.*.partial"):
            shutil.rmtree(abandoned)
        with atomically(out / name) as folder:
            folder.mkdir()
            every[name](folder)
    ranks.wait()
    return [out / name for name in every]


def _claim(out: Path, settings: dict[str, Any]) -> None:
    text, manifest = json.dumps(settings, indent=1), out / _MANIFEST
    if manifest.is_file() and manifest.read_bytes() == text.encode():
        return
    require(
        not out.exists() or (out.is_dir() and not any(out.iterdir())),
        f"{out} already holds other files, or another export. Choose another directory.",
    )
    with atomically(manifest) as partial_file:
        partial_file.write_text(text, encoding="utf-8")
