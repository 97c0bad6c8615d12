"""Makes the default model's shipped forecaster on a GPU, by fitting it to the KL itself."""
