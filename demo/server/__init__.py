"""The Gradio page and the HTTP API. Computes nothing about the model."""
