"""The cosmic web: tidal classes and voids."""
