from . import (
    analysis,
    ares,
    cosmology,
    forward,
    galaxies,
    interop,
    lensing,
    parallel,
    posterior,
    report,
    resimulation,
    runs,
    sampling,
    survey,
    terms,
    velocities,
)
from .analysis.clusters.haloes import Haloes, find_haloes
from .analysis.clusters.observed import Clusters
from .analysis.cosmography import Slice
from .analysis.ensemble import local_volume
from .analysis.landmarks import nearby_clusters
from .analysis.statistics.spectra import bispectrum, power_spectrum
from .analysis.web.probabilities import Web
from .analysis.web.tidal import tidal_classes
from .analysis.web.voids import VoidFinder
from .ares.posterior import Ares
from .ares.spectrum import luminosity_bias, spectrum_trace
from .ares.sweeps import Messenger
from .cosmology import Cosmology
from .errors import InputError
from .forward import COLA, LPT, BullFrog, ForwardModel, Leapfrog, Linear, Painted
from .forward.gravity.nbody import NBody
from .grid import Grid
from .interop.borg_import import import_borg
from .interop.cluster_tables import read_clusters, read_masses
from .interop.export import export
from .interop.object_tables import read_positions, read_tracers
from .interop.swift import read_soap
from .lensing import CmbLensing, Convergence, cross_correlate
from .mocks.observing import make_halo_mock
from .mocks.recipes import Recipe
from .mocks.scoring import score
from .parallel import Ranks, Teams, world
from .posterior import (
    BrokenPowerLaw,
    Foreground,
    Gaussian,
    GeneralisedPoisson,
    LinearBias,
    MomentPrior,
    Parameter,
    Poisson,
    PooledModel,
    Posterior,
    PowerLaw,
    PowerPrior,
    Primordial,
    SigmoidDoublePowerLaw,
    Surroundings,
    make_mock,
)
from .posterior.checking import check_gradient
from .report import run_status, write_report
from .report.slices import plot_slice
from .resimulation import (
    against_controls,
    import_swift,
    open_resimulations,
    resimulate,
    weigh_clusters,
)
from .runs import Plan, Run, Stage, open_run, sample
from .sampling import HMC, MCLMC
from .survey import (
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
    collapse_groups,
    fit_schechter,
)
from .terms import Block, Contribution, FieldState, Interpolation, Term
from .velocities.comparison import velocity_evidence
from .velocities.evidence import GriddedField, VelocityTest
from .velocities.querying import query
from .velocities.tracers import Tracers

__all__ = [
    "COLA",
    "HMC",
    "LPT",
    "MCLMC",
    "Ares",
    "Block",
    "BrokenPowerLaw",
    "BullFrog",
    "Catalogue",
    "Clusters",
    "CmbLensing",
    "Columns",
    "Contribution",
    "Convergence",
    "Cosmology",
    "DistanceSelection",
    "FieldState",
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
    "Interpolation",
    "KCorrection",
    "Leapfrog",
    "Linear",
    "LinearBias",
    "Messenger",
    "MomentPrior",
    "NBody",
    "Painted",
    "Parameter",
    "Plan",
    "Poisson",
    "PooledModel",
    "Posterior",
    "PowerLaw",
    "PowerPrior",
    "Primordial",
    "RadialProfile",
    "Ranks",
    "Recipe",
    "Run",
    "Schechter",
    "Selection",
    "SigmoidDoublePowerLaw",
    "SkyMap",
    "Slice",
    "Stage",
    "Surroundings",
    "Survey",
    "Teams",
    "Term",
    "Tracers",
    "VelocityTest",
    "VoidFinder",
    "Web",
    "against_controls",
    "analysis",
    "ares",
    "bispectrum",
    "check_gradient",
    "collapse_groups",
    "cosmology",
    "cross_correlate",
    "export",
    "find_haloes",
    "fit_schechter",
    "forward",
    "galaxies",
    "import_borg",
    "import_swift",
    "interop",
    "lensing",
    "local_volume",
    "luminosity_bias",
    "make_halo_mock",
    "make_mock",
    "nearby_clusters",
    "open_resimulations",
    "open_run",
    "parallel",
    "plot_slice",
    "posterior",
    "power_spectrum",
    "query",
    "read_clusters",
    "read_masses",
    "read_positions",
    "read_soap",
    "read_tracers",
    "report",
    "resimulate",
    "resimulation",
    "run_status",
    "runs",
    "sample",
    "sampling",
    "score",
    "spectrum_trace",
    "survey",
    "terms",
    "tidal_classes",
    "velocities",
    "velocity_evidence",
    "weigh_clusters",
    "world",
    "write_report",
]
