"""Draws a result; computes nothing about the model."""
