"""Runs many jobs in shared passes. Knows nothing of the method."""
