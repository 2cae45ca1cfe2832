"""The models of gravity, each of which makes a solver."""
