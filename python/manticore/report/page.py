"""The report: one HTML file, with its pictures inside it."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from manticore.analysis.agreement import agreement, recovery
from manticore.arrays import Array
from manticore.errors import require, require_count
from manticore.lensing.products import own_correlation
from manticore.outputs import Input, command_named, require_writable
from manticore.report.status import run_status
from manticore.report.twin import Twin
from manticore.resimulation.suite import Resimulations, own_resimulations
from manticore.runs import Run
from manticore.runs.watch import duration
from manticore.storage import atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_report(
    run: Run,
    path: str | Path | None = None,
    *,
    resimulations: Resimulations | None = None,
    twin: Twin | None = None,
    catalogue: Array | None = None,
    thickness: float = 0.0,
    compare: Sequence[Run] = (),
    boxes: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes `report.html` in the run's directory, or `path`. A run need not have finished.

    resimulations: by default, any in the run's own folder.
    twin: resimulations with your own clusters, or beside other runs.
    catalogue, thickness: positions to draw on the slices, and the slices' thickness [Mpc/h].
    compare: other runs, whose mean densities to correlate with this one's.
    boxes: how many random boxes to simulate for comparison. By default, the fewer the costlier.
    overwrite: allows replacing a file that an earlier report did not leave as it is.
    """
    require_count("The number of boxes", boxes or 0, minimum=0)
    with command_named("report"):
        path = report_path(run, path, inputs=compare, overwrite=overwrite)
        page = _page(run, resimulations, twin, catalogue, thickness, compare, boxes)
        with atomically(path) as partial:
            partial.write_text(page, encoding="utf-8")
    return path


def report_path(
    run: Run, path: str | Path | None, *, inputs: Sequence[Input] = (), overwrite: bool = False
) -> Path:
    """The path for a report, by default report.html in the run, once it is known to be writable.

    The run's own report may always be renewed.
    """
    path = Path(path or run.directory / "report.html")
    require_writable(path, inputs=[run, *inputs], overwrite=overwrite)
    return path


def _page(
    run: Run,
    resimulations: Resimulations | None,
    twin: Twin | None,
    catalogue: Array | None,
    thickness: float,
    compare: Sequence[Run],
    boxes: int | None,
) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from matplotlib import rc_context

    from manticore.report import validation_plots
    from manticore.report.atlas import atlas
    from manticore.report.figures import of_chains, of_resimulations, of_samples, of_volume

    status = run_status(run)
    others = {str(other.directory): agreement(run, other) for other in compare}
    lensing, samples = own_correlation(run), status["samples"]
    loader = PackageLoader("manticore.report", "")
    environment = Environment(autoescape=True, undefined=StrictUndefined, loader=loader)
    environment.filters["duration"] = duration
    suite = twin.suite if twin else resimulations or own_resimulations(run)
    with rc_context({"axes.titley": 1.0}):  # finding a title's place takes a layout of its own
        slices, slice_facts = atlas(run, catalogue, thickness, boxes) if samples else ({}, {})
        figures, facts = of_volume(run, boxes) if samples >= 2 else ({}, {})
        figures |= of_chains(run) | (of_samples(run) if samples else {})
        figures |= {"agreement": validation_plots.agreements(others)} if others else {}
        figures |= {"lensing": validation_plots.lensing(lensing)} if lensing else {}
        more, twin_facts = of_resimulations(suite, twin) if suite else ({}, {})
    thetas = list(run.samples("theta")) if samples else []
    return environment.get_template("page.html.jinja").render(
        run=run,
        name=run.directory.resolve().name,
        status=status,
        pictures={name: _embedded(f) for name, f in (figures | slices | more).items()},
        atlas=slice_facts,
        resimulated=twin_facts,
        results=facts,
        lensing=lensing,
        recovery=recovery(run) if run.has_truth and samples else None,
        medians=np.median(thetas, axis=0).T if samples else None,
        deviations=np.std(thetas, axis=0).T if samples else None,
    )


def require_html(path: Path | None) -> None:
    """Refuses a report's `path` unless it ends in .html or .htm. None passes."""
    require(not path or path.suffix.lower() in (".html", ".htm"), "A report must end in .html.")


def _embedded(figure: Figure) -> str:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    image = io.BytesIO()
    figure.set_dpi(100)
    # `savefig` would draw it twice.
    FigureCanvasAgg(figure).print_png(image)  # type: ignore[no-untyped-call]
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
