"""Decides whether an answer is right. Each kind of reference has a file; start at `kinds.py`."""
