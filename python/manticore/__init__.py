"""Bayesian field-level inference of the Universe's initial conditions."""

from manticore.cosmology import Cosmology
from manticore.errors import InputError
from manticore.forward import COLA, LPT, BullFrog, ForwardModel, Leapfrog, Linear
from manticore.grid import Grid
from manticore.posterior import (
    BrokenPowerLaw,
    GeneralisedPoisson,
    MomentPrior,
    Parameter,
    Poisson,
    Posterior,
    PowerLaw,
    PowerPrior,
    SigmoidDoublePowerLaw,
    make_mock,
)
from manticore.report import run_status, write_report
from manticore.runs import Plan, Run, Stage, open_run, sample
from manticore.sampling import HMC, MCLMC
from manticore.survey import Catalogue, Columns, FluxBin, Footprint, Schechter, Selection, Survey

__all__ = [
    "COLA",
    "HMC",
    "LPT",
    "MCLMC",
    "BrokenPowerLaw",
    "BullFrog",
    "Catalogue",
    "Columns",
    "Cosmology",
    "FluxBin",
    "Footprint",
    "ForwardModel",
    "GeneralisedPoisson",
    "Grid",
    "InputError",
    "Leapfrog",
    "Linear",
    "MomentPrior",
    "Parameter",
    "Plan",
    "Poisson",
    "Posterior",
    "PowerLaw",
    "PowerPrior",
    "Run",
    "Schechter",
    "Selection",
    "SigmoidDoublePowerLaw",
    "Stage",
    "Survey",
    "make_mock",
    "open_run",
    "run_status",
    "sample",
    "write_report",
]
