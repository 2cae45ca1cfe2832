"""Defaults that the library shares with the commands, whose help must load nothing heavy."""

QUERY_SAMPLES = 64
EVIDENCE_SAMPLES = 16
GALAXY_DISPERSION = 100.0
"""In km/s, for motions on scales below a megaparsec, as in small groups."""

WEB_SMOOTHING = 5.0  # Mpc/h
VOID_THRESHOLD = 0.0
TIDAL_THRESHOLD = 0.0
VOID_RULE = "most"

LENSING_SAMPLES = 200
LENSING_ROTATIONS = 400
LENSING_LMIN = 10
LENSING_BIN_WIDTH = 25
