"""Prompt -> groups -> two answers -> measures. Imports neither Gradio nor Plotly."""
