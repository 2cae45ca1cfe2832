"""Mock surveys of galaxies in simulated haloes, and the scores of a run against a mock's truth.

These galaxies follow none of the laws that a posterior fits, so they test the model itself.
"""
