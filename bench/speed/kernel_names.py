"""Readable names for the CUDA kernels, from the words in their mangled ones."""

import re

_KINDS = {
    "LineFft.*InverseLaplacian": "FFT along x and back, with the Green's function",
    "LineFft": "FFT along x or y",
    "CuFft": "cuFFT",
    "Scatter.*(Count|Allot|Fill)": "Listing particles by tile",
    "Scatter.*potential_adjoint": "Scattering the forces' adjoint",
    "Scatter": "Scattering mass",
    "advance": "Reading forces and stepping",
    "undo_(kick|drift)": "Stepping backwards",
    "kick_adjoint": "A step's adjoint",
    "fill_ghosts|fold_within": "Ghost cells",
    "3Lpt|SeparableTransforms": "LPT, without its FFTs",
    "5NBody": "N-body steps",
    "histogram": "Histograms",
}


def kind_of(mangled: str) -> str:
    return next((kind for words, kind in _KINDS.items() if re.search(words, mangled)), "Others")
