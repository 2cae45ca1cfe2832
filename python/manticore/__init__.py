"""Bayesian field-level inference of the Universe's initial conditions."""

from manticore.analysis.comparison import velocity_evidence
from manticore.analysis.ensemble import local_volume
from manticore.analysis.evidence import GriddedField, VelocityTest
from manticore.analysis.querying import query
from manticore.analysis.spectra import bispectrum, power_spectrum
from manticore.analysis.tracers import Tracers
from manticore.cosmology import Cosmology
from manticore.errors import InputError
from manticore.forward import COLA, LPT, BullFrog, ForwardModel, Leapfrog, Linear
from manticore.grid import Grid
from manticore.interop.export import export
from manticore.interop.object_tables import read_tracers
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
    "GriddedField",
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
    "Tracers",
    "VelocityTest",
    "bispectrum",
    "export",
    "local_volume",
    "make_mock",
    "open_run",
    "power_spectrum",
    "query",
    "read_tracers",
    "run_status",
    "sample",
    "velocity_evidence",
    "write_report",
]
