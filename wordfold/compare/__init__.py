"""The jobs: groups, a comparison, a sweep and a batch, behind one service."""
