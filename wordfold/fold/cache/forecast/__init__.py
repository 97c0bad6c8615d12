"""The networks of a forecaster, and what they are shown.

Stored forecasters depend on all that is computed here, so a change needs a new format.
"""
