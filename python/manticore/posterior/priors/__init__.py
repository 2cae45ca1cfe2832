"""The priors on the field of McAlpine et al. (2025)."""
