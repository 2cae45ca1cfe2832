"""Writes a run's independent samples in other codes' formats."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from manticore.errors import require, require_choice
from manticore.interop.formats import FORMATS, Exporter, InitialConditions, sample_name
from manticore.machine import require_space
from manticore.parallel import ALONE, Ranks
from manticore.runs import Run
from manticore.runs.run import SampleIndex, extended
from manticore.storage import as_of, atomically, describe, digest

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
    """Writes a run's independent samples in `format`, and returns the folders that hold them.

    The folders are under `out`, which is by default export/`format` in the run's directory.

    samples: the most to write; by default all that `run.independent()` gives.
    ranks: they share the folders.
    options: those of the format's class in `formats.FORMATS`.

    It carries on an interrupted export, adds samples to an earlier one, and refuses a directory
    that holds anything else.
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
    settings = {"run": digest(run.settings), "cosmology": run.settings["cosmology"]}
    settings["observer_mpc_h"] = (run.grid.observer * run.grid.spacing).tolist()
    earlier = ranks.on_root(lambda: _earlier(out, settings, exporter))
    drawn, which = ranks.on_root(lambda: _choose(run, out, earlier, samples))
    manifest = describe(settings | vars(exporter) | {"saved_samples": drawn, "samples": which})

    every = exporter.folders(run, which)
    # A mean, or a chain's folder, changes with the samples.
    changed = any(earlier.get(key) != manifest[key] for key in ("saved_samples", "samples"))
    stale = every.keys() - map(sample_name, which) if changed else earlier.get("stale", ())
    missing = ranks.on_root(lambda: [x for x in every if x in stale or not (out / x).exists()])
    needed = size * max(len(which), len(every)) * len(missing) / len(every)
    ranks.on_root(lambda: require_space(out, needed, "The export", "Export fewer samples."))
    ranks.on_root(lambda: _record(out, manifest | {"stale": sorted(stale)}))
    for name in ranks.share(missing):
        _fill(out / name, every[name])
    ranks.wait()
    ranks.on_root(lambda: _record(out, manifest))
    return [out / name for name in exporter.folders(run, sorted(which[:samples]))]


def _earlier(out: Path, settings: dict[str, Any], exporter: Exporter) -> dict[str, Any]:
    """The manifest of the same export in `out`, or nothing if that is new or empty."""
    with suppress(OSError, ValueError, TypeError):
        manifest = dict(json.loads((out / _MANIFEST).read_bytes()))
        options = as_of(manifest, describe(exporter))
        del options["kind"]
        if all(manifest.get(key) == value for key, value in (settings | options).items()):
            return manifest
    require(
        not out.exists() or (out.is_dir() and not any(out.glob("[!.]*"))),
        f"{out} already holds other files, or another export. Choose another directory.",
    )
    return {}


def _choose(
    run: Run, out: Path, earlier: dict[str, Any], most: int | None
) -> tuple[int, list[SampleIndex]]:
    """How many samples the run has drawn, and which to have in `out`, the earlier ones first."""
    saved = run.saved()
    run.require_samples(saved)
    kept = [(chain, number) for chain, number in earlier.get("samples", ())]
    kept = [index for index in kept if index in saved or (out / sample_name(index)).exists()]
    return len(saved) + len(run.missing()), extended(kept, saved, len(run.independent(most)))


def _fill(folder: Path, write: Callable[[Path], None]) -> None:
    for abandoned in folder.parent.glob(f".{folder.name}.*.partial"):
        shutil.rmtree(abandoned)
    with atomically(folder) as partial:
        partial.mkdir()
        write(partial)


def _record(out: Path, manifest: dict[str, Any]) -> None:
    with atomically(out / _MANIFEST) as partial:
        partial.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
