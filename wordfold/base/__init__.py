"""Errors, limits, stored formats and atomic writes: what every other folder needs."""
