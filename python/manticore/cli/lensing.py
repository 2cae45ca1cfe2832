"""The command for CMB lensing."""

from pathlib import Path
from typing import Annotated

import typer

import manticore as mc
from manticore import defaults
from manticore.cli import printing
from manticore.cli.arguments import Overwrite, RunDirectory
from manticore.errors import require


def lensing(
    directory: RunDirectory,
    cmb: Annotated[
        Path | None, typer.Argument(help="The CMB's convergence: FITS alm, or a HEALPix map.")
    ] = None,
    mask: Annotated[Path | None, typer.Option(metavar="MAP", help="The CMB's mask.")] = None,
    frame: Annotated[
        str | None, typer.Option(help="icrs or galactic, for files that do not say.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default lensing in the run.")
    ] = None,
    samples: Annotated[
        int, typer.Option(help="The most samples to use.")
    ] = defaults.LENSING_SAMPLES,
    rotations: Annotated[int, typer.Option(help="For the null test.")] = defaults.LENSING_ROTATIONS,
    lmin: Annotated[int, typer.Option(help="The lowest multipole.")] = defaults.LENSING_LMIN,
    lmax: Annotated[int | None, typer.Option(help="By default, twice the grid's n.")] = None,
    bin_width: Annotated[int, typer.Option(help="In multipoles.")] = defaults.LENSING_BIN_WIDTH,
    overwrite: Overwrite = False,
) -> None:
    """Map the lensing convergence, and correlate it with the CMB's."""
    from manticore.lensing import products
    from manticore.outputs import require_writable
    from manticore.storage import atomically

    run, frame = mc.open_run(directory), frame and frame.lower()
    folder = out or directory / products.FOLDER
    require(cmb or not mask, "--mask needs the CMB's convergence too.")
    for name in (products.MAPS, *((products.SPECTRA, products.FIGURE) if cmb else ())):
        # The run's own folder for lensing belongs to this command.
        require_writable(folder / name, inputs=[run, cmb, mask], overwrite=overwrite or not out)
    if cmb:
        from manticore.report.validation_plots import lensing as plot

        sky = mc.CmbLensing.read(cmb, mask=mask, frame=frame)
        found = mc.cross_correlate(
            run,
            sky,
            samples=samples,
            rotations=rotations,
            lmin=lmin,
            lmax=lmax,
            bin_width=bin_width,
        )
        found.save(folder / products.SPECTRA, overwrite=True)
        with atomically(folder / products.FIGURE) as partial:
            plot(found).savefig(partial, format="png")
        print(found.description())
        frame = sky.frame
    products.write_maps(
        run, folder / products.MAPS, frame=frame or "icrs", samples=samples, overwrite=True
    )
    print(f"Wrote {folder}")
    printing.warn_if_unconverged(run)
