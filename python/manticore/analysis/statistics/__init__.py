"""Statistics of gridded fields. They take arrays and return arrays, and know nothing of runs.

`spectra` has the power spectrum and the bispectrum. `gaussianity` tests white noise, `homogeneity`
compares the parts and directions of a box, and `unresolved` models the motions that a grid lacks.
"""
