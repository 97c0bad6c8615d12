"""The cache fold on a user's own model in transformers."""
