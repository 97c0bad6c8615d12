"""Measures what grouping loses on a file of prompts."""
