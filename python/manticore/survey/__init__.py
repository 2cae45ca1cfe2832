"""From a catalogue and its masks to counts and responses on the grid."""

from manticore.survey.catalogue import Catalogue, Columns
from manticore.survey.distance_selection import DistanceSelection, RadialProfile
from manticore.survey.footprint import Footprint
from manticore.survey.groups import collapse_groups
from manticore.survey.schechter_fit import fit_schechter
from manticore.survey.selection import FluxBin, KCorrection, Schechter, Selection, Subcatalogue
from manticore.survey.sky_map import SkyMap
from manticore.survey.survey import Survey

__all__ = [
    "Catalogue",
    "Columns",
    "DistanceSelection",
    "FluxBin",
    "Footprint",
    "KCorrection",
    "RadialProfile",
    "Schechter",
    "Selection",
    "SkyMap",
    "Subcatalogue",
    "Survey",
    "collapse_groups",
    "fit_schechter",
]
