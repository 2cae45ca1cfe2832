"""The galaxy model for real surveys, in which all sub-catalogues trace the matter together."""
