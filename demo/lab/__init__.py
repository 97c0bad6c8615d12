"""Training, evaluation, benchmarks and the recorded examples."""
