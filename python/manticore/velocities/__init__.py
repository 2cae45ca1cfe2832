"""Peculiar velocities: at given objects, and against distance indicators."""
