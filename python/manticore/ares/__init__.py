"""ARES: a Gaussian density field with a free spectrum (Lavaux & Jasche 2016)."""
