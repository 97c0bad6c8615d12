"""Wordfold's page, command line and teaching material, on top of the `wordfold` library.

It is installed as `wordfold.demo`, so its modules import each other by relative names.
"""
