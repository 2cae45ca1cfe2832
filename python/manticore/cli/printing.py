"""Results as text for a terminal."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from manticore.report.twin import Twin
    from manticore.runs import Run


def check(summary: dict[str, Any]) -> None:
    """Prints the result of `Job.check`: the cuts, the sub-catalogues, and the estimated costs."""
    from manticore.machine import gibibytes
    from manticore.runs.watch import duration
    from manticore.survey.cuts import describe_cuts

    print(*describe_cuts(summary), sep="\n")
    box, centre = (json.dumps(value) for value in summary["suggested_grid"].values())
    print(f"A grid that fits them has box = {box} and centre = {centre}")
    if summary["schechter"]:
        print(
            "Schechter function: m_star = {m_star:g}, alpha = {alpha:g}".format(
                **summary["schechter"]
            )
        )
    print_table(
        ("Sub-catalogue", "Galaxies", "Status"),
        (
            (f"{number:2}: {row['name']}", f"{row['count']:,}", row["status"])
            for number, row in enumerate(summary["subcatalogues"], 1)
        ),
    )
    for device, needed in summary["memory_bytes"].items():
        total = summary["total_memory_bytes"][device]
        fits = "" if needed <= total else ", so the run does not fit"
        print(f"Memory ({device}): about {gibibytes(needed)} of {gibibytes(total)}{fits}")
    print(f"Disk: about {gibibytes(summary['disk_bytes'])}")
    print(
        f"Time: about {duration(summary['estimated_seconds'])}, "
        f"at {summary['seconds_per_gradient']:.2g} s for each {summary['work']}"
    )


def status(summary: dict[str, Any]) -> None:
    """Prints the result of `run_status`: each chain's progress, the mixing, and the verdict."""
    from manticore.runs.watch import duration

    for index, chain in enumerate(summary["chains"]):
        phase = " (warming up)" if chain["iterations"] < summary["warmup"] else ""
        print(
            f"Chain {index}: {chain['iterations']}/{summary['planned_iterations']} iterations"
            f"{phase}, {chain['samples']}/{summary['planned_samples']} samples"
        )
    left = f", about {duration(summary['seconds_left'])} left" if summary["seconds_left"] else ""
    state = "Finished" if summary["finished"] else "Not finished"
    work = f"{summary['gradients']:,} {summary['work']}s"
    print(f"{state}: {work} in {duration(summary['seconds'])}{left}")
    if summary["acceptance"] is not None:
        print(
            f"Acceptance {summary['acceptance']:.2f} at step size {summary['step_size']:.3g}; "
            f"{summary['divergences']} divergences after the warm-up"
        )
    if summary["bias_bound"] is not None:
        print(f"Sampler bias: at most about {summary['bias_bound']:.2f} deviations")
    if summary["mixing"]:
        formats = {
            "median_rhat": ".3f",
            "worst_rhat": ".3f",
            "median_ess": ".0f",
            "worst_ess": ".0f",
        }
        print_table(
            ("Quantity", "Median R-hat", "Worst", "Median ESS", "Worst"),
            (
                (row["name"], *(format(row[key] or float("inf"), f) for key, f in formats.items()))
                for row in summary["mixing"]
            ),
        )
    for name, value in summary["primordial"].items():
        print(f"{name} = {value['mean']:.4g} ± {value['std']:.2g}")
    for item in summary["parameters_at_prior_edge"]:
        print(f"At the edge of its prior: {item['parameter']} for {item['subcatalogue']}")
    print(summary["verdict"])


def recovery(scores: dict[str, float]) -> None:
    """Prints how well a mock's truth was recovered, from the scores of `agreement.recovery`."""
    print(
        f"Correlation with the true initial density: {scores['posterior']:.3f} for the posterior "
        f"mean, {scores['smoothed_counts']:.3f} for the best-smoothed galaxy counts."
    )


def scores(found: dict[str, float]) -> None:
    """Prints the scores of `mc.score` that the run has, beside what a right posterior gives."""
    rows = [
        ("Density: slope", "density_slope", ".2f", "1"),
        ("Density: z", "density_z", ".2f", "1"),
        ("Density: correlation", "density_r", ".3f", ""),
        ("Initial density: slope", "initial_density_slope", ".2f", "1"),
        ("Initial density: z", "initial_density_z", ".2f", "1"),
        ("Initial density: correlation", "initial_density_r", ".3f", ""),
        ("Large-scale bias", "bias", ".2f", f"{found['true_bias']:.2f}"),
        ("True over inferred mass at peaks [dex]", "peak_mass_dex", "+.3f", "0"),
        ("Flow: slope", "flow_slope", ".2f", "1"),
        ("Flow: z", "flow_z", ".2f", "1"),
        ("Flow: rms error [km/s]", "flow_rms", ".0f", ""),
        ("  with the true phases", "true_phases_rms", ".0f", ""),
        ("  for linear theory at its best", "linear_theory_rms", ".0f", ""),
        ("Velocities within query's 68%", "coverage_68", ".1%", "68%"),
        ("Velocities within query's 95%", "coverage_95", ".1%", "95%"),
    ]
    print_table(
        ["Score", "This run", "If right"],
        ([name, f"{found[key]:{form}}", right] for name, key, form, right in rows if key in found),
    )


def clusters(twin: Twin) -> None:
    """Prints the tables of weighed clusters, with the paragraph that explains them."""
    print(twin.description())
    for table in twin.tables():
        print(f"\n{table.title}")
        print_table(table.headers, table.rows)
    if coma := twin.coma():
        print(coma)


def warn_if_unconverged(run: Run) -> None:
    """Warns on standard error unless the run's largest modes and bulk flow have converged.

    They converge last, and velocities depend on them most.
    """
    from manticore.runs.convergence import flow_mixing
    from manticore.sampling.diagnostics import MIN_DRAWS

    warmup = run.plan.warmup
    draws = {name: x[:, warmup:] for name, x in run.iterations().items()}
    is_short = not draws or draws["largest_modes"].shape[1] < MIN_DRAWS
    if is_short or not all(group.converged for group in flow_mixing(draws)):
        print(
            "The run's large scales have not converged, so its bulk flow is provisional and "
            "errors may be too small. See `manticore status`.",
            file=sys.stderr,
        )


def data_sets() -> None:
    """Prints a line for each named data set, which says whether its files are here and intact."""
    from manticore.survey import datasets

    for name, data_set in datasets.DATA_SETS.items():
        paths = {file: datasets.find(name, file) for file in data_set.hashes}
        wrong = [str(p) for file, p in paths.items() if p and not datasets.is_intact(name, file, p)]
        state = "present" if all(paths.values()) else "not downloaded"
        state = f"wrong hash: {', '.join(wrong)}" if wrong else state
        print(f"{name} ({state}): {data_set.description}. {data_set.credit}.")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints cells of text as a table, with the first column to the left and the rest to
    the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(name, justify="right" if i else "left") for i, name in enumerate(headers)]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False).print(table)
