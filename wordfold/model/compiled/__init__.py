"""Loops that numba compiles for the CPU, where torch's many small operations would cost more.

Import them where they are called: numba is slow to load, and grouping needs none of this.
"""
