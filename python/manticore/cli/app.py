"""The commands that make and watch a run, and the entry point."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import manticore as mc
from manticore.cli import interop, lensing, printing, twin, velocities
from manticore.cli.arguments import (
    AngleUnit,
    AsJson,
    Changes,
    Columns,
    Config,
    MaxTime,
    OutDirectory,
    Overwrite,
    RunDirectory,
    SuiteDirectory,
    load_job,
    named_columns,
)
from manticore.errors import InputError, require, require_choice
from manticore.presets import PRESETS, preset_text

app = typer.Typer(
    help="Bayesian field-level inference of the Universe's initial conditions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's boxes would double the time that help takes
    context_settings={"max_content_width": 120},
)
_FOR_EVERY_RANK = {"run", "resimulate", "export", "query", "evidence", "report"}


@app.callback()
def _begin(context: typer.Context) -> None:
    if _asks_for_help():
        return
    from manticore.outputs import command_named

    if not mc.world().is_root and context.invoked_subcommand not in _FOR_EVERY_RANK:
        raise typer.Exit
    context.with_resource(command_named(str(context.invoked_subcommand)))


@app.command()
def demo(
    out: OutDirectory = Path("manticore-demo"),
    changes: Changes = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a mock survey, infer it and write the report. It needs no network."""
    from manticore.analysis.agreement import recovery
    from manticore.config import load_config
    from manticore.config.mocks import write_demo
    from manticore.config.side_by_side import run_side_by_side
    from manticore.outputs import require_writable

    require_writable(out / "report.html", overwrite=overwrite)
    config = write_demo(out / "mock", changes or (), progress=True)
    result = run_side_by_side(load_config(config), out)
    printing.recovery(recovery(result))
    print(mc.run_status(result)["verdict"])
    print(f"Report: {mc.write_report(result, overwrite=overwrite)}")


@app.command()
def init(
    preset: Annotated[str, typer.Argument(help=", ".join(PRESETS))],
    out: Annotated[Path | None, typer.Option(help="The file to write. By default, print.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a commented TOML config."""
    from manticore.outputs import require_writable
    from manticore.storage import atomically

    text = preset_text(preset)
    if out is None:
        print(text, end="")
        return
    require_writable(out, overwrite=overwrite)
    with atomically(out) as partial:
        partial.write_text(text, encoding="utf-8")
    print(f"Wrote {out}")


@app.command()
def data(name: Annotated[str | None, typer.Argument(help="The set to download.")] = None) -> None:
    """List the named data sets, or download one."""
    from manticore.survey import datasets

    if name is None:
        printing.data_sets()
        return
    require_choice("data set", name, datasets.DATA_SETS)
    for file in datasets.DATA_SETS[name].hashes:
        print(datasets.fetch(name, file))
    print(f"Please cite {datasets.DATA_SETS[name].credit}.")


@app.command()
def check(config: Config, changes: Changes = None, as_json: AsJson = False) -> None:
    """Show what was read, cut and kept, and estimate memory and time."""
    summary = load_job(config, changes).check()
    print(json.dumps(summary, indent=2)) if as_json else printing.check(summary)


@app.command()
def mock(
    config: Config,
    out: OutDirectory,
    galaxies: Annotated[
        str | None,
        typer.Option(
            help="'model', drawn from the config's own laws, or 'haloes', from an N-body run."
        ),
    ] = None,
    changes: Changes = None,
) -> None:
    """Write a catalogue with known truth, and the config that infers it."""
    from manticore.config.mocks import write_mock

    changes = [*(changes or ()), *([f"mock.galaxies={json.dumps(galaxies)}"] if galaxies else [])]
    print(f"Wrote {write_mock(load_job(config, changes), out, progress=True)}")


@app.command()
def score(directory: RunDirectory, as_json: AsJson = False) -> None:
    """Score a mock's run against its truth: is the mean unbiased, and are the errors honest?"""
    result = mc.open_run(directory)
    scores = mc.score(result)
    print(json.dumps(scores, indent=2)) if as_json else printing.scores(scores)
    printing.warn_if_unconverged(result)


@app.command()
def run(
    config: Config,
    out: OutDirectory,
    changes: Changes = None,
    max_time: MaxTime = None,
) -> None:
    """Start a run, or resume it."""
    from manticore.config.quantities import seconds
    from manticore.config.resuming import config_for_run
    from manticore.config.side_by_side import run_side_by_side
    from manticore.runs.stopping import stopping_on_request

    limit = None if max_time is None else seconds(max_time)
    with stopping_on_request():
        chosen = mc.world().on_root(lambda: config_for_run(config, out, changes or ()))
        result = run_side_by_side(chosen, out, limit)
        if mc.world().is_root:
            summary = _print_status(result)
            if not summary["finished"]:
                print("Saved and stopped. Run the same command to resume.")


@app.command()
def wiener(
    config: Config,
    out: Annotated[Path, typer.Option(metavar="FILE.h5", help="The file to write.")],
    changes: Changes = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the Wiener mean of the linear density, and its velocity, without sampling."""
    from manticore.interop.cubes import write_hdf5
    from manticore.outputs import require_writable
    from manticore.storage import atomically

    require(out.suffix.lower() in (".h5", ".hdf5"), "--out must end in .h5.")
    job = load_job(config, changes)
    require_writable(out, inputs=[job, config, job.config.survey.truth], overwrite=overwrite)
    fields = job.wiener()
    with atomically(out) as partial:
        write_hdf5(partial, fields, job.grid, job.cosmology.h)
    print(f"Wrote {out}")


@app.command()
def status(directory: RunDirectory, as_json: AsJson = False) -> None:
    """Show progress, acceptance, R-hat and ESS."""
    _print_status(mc.open_run(directory), as_json)


def _print_status(result: "mc.Run", as_json: bool = False) -> dict[str, Any]:
    missing = len(result.missing())
    summary = mc.run_status(result) | {"missing_samples": missing}
    print(json.dumps(summary, indent=2)) if as_json else printing.status(summary)
    if missing and not as_json:
        print(
            f"Incomplete: {missing} of the {summary['samples']} sample files are missing. Other "
            "commands use the rest. Raise sampler.samples to draw more."
        )
    return summary


@app.command()
def report(
    directory: RunDirectory,
    out: Annotated[Path | None, typer.Option(help="By default report.html in the run.")] = None,
    resimulations: SuiteDirectory = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A catalogue to draw on the slices.")
    ] = None,
    columns: Columns = None,
    angle_unit: AngleUnit = None,
    thickness: Annotated[str, typer.Option(help="Of the slices, e.g. '20 Mpc/h'.")] = "0 Mpc",
    compare: Annotated[
        list[Path] | None, typer.Option(metavar="RUN", help="Another run, to correlate with.")
    ] = None,
    boxes: Annotated[
        int | None,
        typer.Option(help="Random boxes to simulate. By default, fewer if they are slow."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one self-contained HTML file."""
    from manticore.config.quantities import length
    from manticore.report.effort import web_samples
    from manticore.report.page import report_path, require_html

    require_html(out)
    result, out = mc.open_run(directory), out or directory / "report.html"
    if mc.world().is_root:
        report_path(result, out, inputs=[overlay], overwrite=overwrite)
    if mc.world().size > 1:
        mc.Web().prepare(result, web_samples(result.grid), ranks=mc.world())
    if not mc.world().is_root:
        return
    suite = mc.open_resimulations(result, resimulations) if resimulations else None
    require(overlay or not columns, "--column names the columns of --overlay.")
    cosmology, names = result.cosmology, named_columns(columns)
    points = (
        mc.read_positions(overlay, cosmology, names, angle_unit=angle_unit) if overlay else None
    )
    depth = length(thickness, cosmology.h)
    others = [mc.open_run(other) for other in compare or ()]
    path = mc.write_report(
        result,
        out,
        resimulations=suite,
        catalogue=points,
        thickness=depth,
        compare=others,
        boxes=boxes,
        overwrite=overwrite,
    )
    print(f"Wrote {path}")


app.command()(velocities.query)
app.command()(velocities.evidence)
app.command()(interop.export)
app.command()(lensing.lensing)
app.command()(twin.resimulate)
app.command()(twin.import_swift)
app.command()(twin.clusters)
app.command()(interop.convert)
app.command()(interop.import_borg)
for _command in app.registered_commands:  # or the list of commands would cut each one short
    _command.short_help = _command.callback.__doc__


def _asks_for_help() -> bool:
    """Whether the command only prints help, which needs no ranks and is quicker without the
    library."""
    return len(sys.argv) == 1 or "--help" in sys.argv


def main() -> None:
    """Runs the command in `sys.argv`.

    Bad input, a failure of the system or a lack of memory ends every rank with a short message and
    status 1.
    """
    try:
        if not _asks_for_help():
            _silence_other_ranks()
        app()
    except (InputError, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory. Use a smaller grid, force_factor or particle_factor.")


def _silence_other_ranks() -> None:
    from manticore.parallel.launch import launched

    if launched()[1]:
        sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115


def _fail(cause: str) -> None:
    from manticore.parallel.launch import fail

    fail(f"Error: {cause}")
