"""Haloes, and the observed clusters that they stand for."""
