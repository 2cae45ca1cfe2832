"""From a catalogue and its masks to counts and responses on the grid."""

from manticore.survey.catalogue import Catalogue, Columns
from manticore.survey.distance_selection import DistanceSelection, RadialProfile
from manticore.survey.footprint import Footprint
from manticore.survey.selection import FluxBin, Schechter, Selection, Subcatalogue
from manticore.survey.sky_map import SkyMap
from manticore.survey.survey import Survey

__all__ = [
    "Catalogue",
    "Columns",
    "DistanceSelection",
    "FluxBin",
    "Footprint",
    "RadialProfile",
    "Schechter",
    "Selection",
    "SkyMap",
    "Subcatalogue",
    "Survey",
]
