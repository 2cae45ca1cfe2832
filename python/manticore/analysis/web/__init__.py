"""The cosmic web: which places lie in voids, sheets, filaments and clusters.

`tidal` classifies a density field by its tidal tensor, and `voids` finds the voids of one set of
initial conditions. `Web`, in `probabilities`, averages both over the samples of a run.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
