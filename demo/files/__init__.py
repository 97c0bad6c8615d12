"""Reads what users bring and writes what they keep. Needs no model."""
