"""How a group becomes one position: the mean, the adapters and a checkpoint."""
