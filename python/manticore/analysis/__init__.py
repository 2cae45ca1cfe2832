"""Statistics of fields and of a run's samples. Nothing here draws a picture or writes a result.

`ensemble`, `radial` and `agreement` summarise a run. `cosmography` samples a field on planes and on
the sky, and `smoothing` smooths it. The subpackages hold the statistics of single fields, the
cosmic web, and clusters.
"""
