"""CMB lensing: convergence maps from a run, and their correlation with the CMB's own."""

from manticore.lensing.cmb import CmbLensing
from manticore.lensing.convergence import Convergence
from manticore.lensing.correlation import CrossCorrelation, cross_correlate

__all__ = ["CmbLensing", "Convergence", "CrossCorrelation", "cross_correlate"]
