"""Bayesian field-level inference of the Universe's initial conditions."""

from manticore.analysis.band_powers import luminosity_bias, spectrum_trace
from manticore.analysis.clusters import Clusters
from manticore.analysis.comparison import velocity_evidence
from manticore.analysis.cosmography import Slice
from manticore.analysis.ensemble import local_volume
from manticore.analysis.evidence import GriddedField, VelocityTest
from manticore.analysis.haloes import Haloes, find_haloes
from manticore.analysis.nearby_clusters import nearby_clusters
from manticore.analysis.querying import query
from manticore.analysis.spectra import bispectrum, power_spectrum
from manticore.analysis.tidal import tidal_classes
from manticore.analysis.tracers import Tracers
from manticore.analysis.voids import VoidFinder
from manticore.analysis.web import Web
from manticore.cosmology import Cosmology
from manticore.errors import InputError
from manticore.forward import COLA, LPT, BullFrog, ForwardModel, Leapfrog, Linear
from manticore.forward.nbody import NBody
from manticore.grid import Grid
from manticore.interop.borg_import import import_borg
from manticore.interop.cluster_tables import read_clusters, read_masses
from manticore.interop.export import export
from manticore.interop.object_tables import read_positions, read_tracers
from manticore.interop.swift import read_soap
from manticore.lensing import CmbLensing, Convergence, cross_correlate
from manticore.parallel import Ranks, Teams, world
from manticore.posterior import (
    Ares,
    BrokenPowerLaw,
    Foreground,
    Gaussian,
    GeneralisedPoisson,
    LinearBias,
    MomentPrior,
    Parameter,
    Poisson,
    Posterior,
    PowerLaw,
    PowerPrior,
    Primordial,
    SigmoidDoublePowerLaw,
    make_mock,
)
from manticore.posterior.checking import check_gradient
from manticore.report import run_status, write_report
from manticore.report.slices import plot_slice
from manticore.resimulation import (
    against_controls,
    import_swift,
    open_resimulations,
    resimulate,
    weigh_clusters,
)
from manticore.runs import Plan, Run, Stage, open_run, sample
from manticore.sampling import HMC, MCLMC, Messenger
from manticore.survey import (
    Catalogue,
    Columns,
    DistanceSelection,
    FluxBin,
    Footprint,
    KCorrection,
    RadialProfile,
    Schechter,
    Selection,
    SkyMap,
    Survey,
    fit_schechter,
)

__all__ = [
    "COLA",
    "HMC",
    "LPT",
    "MCLMC",
    "Ares",
    "BrokenPowerLaw",
    "BullFrog",
    "Catalogue",
    "Clusters",
    "CmbLensing",
    "Columns",
    "Convergence",
    "Cosmology",
    "DistanceSelection",
    "FluxBin",
    "Footprint",
    "Foreground",
    "ForwardModel",
    "Gaussian",
    "GeneralisedPoisson",
    "Grid",
    "GriddedField",
    "Haloes",
    "InputError",
    "KCorrection",
    "Leapfrog",
    "Linear",
    "LinearBias",
    "Messenger",
    "MomentPrior",
    "NBody",
    "Parameter",
    "Plan",
    "Poisson",
    "Posterior",
    "PowerLaw",
    "PowerPrior",
    "Primordial",
    "RadialProfile",
    "Ranks",
    "Run",
    "Schechter",
    "Selection",
    "SigmoidDoublePowerLaw",
    "SkyMap",
    "Slice",
    "Stage",
    "Survey",
    "Teams",
    "Tracers",
    "VelocityTest",
    "VoidFinder",
    "Web",
    "against_controls",
    "bispectrum",
    "check_gradient",
    "cross_correlate",
    "export",
    "find_haloes",
    "fit_schechter",
    "import_borg",
    "import_swift",
    "local_volume",
    "luminosity_bias",
    "make_mock",
    "nearby_clusters",
    "open_resimulations",
    "open_run",
    "plot_slice",
    "power_spectrum",
    "query",
    "read_clusters",
    "read_masses",
    "read_positions",
    "read_soap",
    "read_tracers",
    "resimulate",
    "run_status",
    "sample",
    "spectrum_trace",
    "tidal_classes",
    "velocity_evidence",
    "weigh_clusters",
    "world",
    "write_report",
]
