"""One file for each grouping rule. A new file here is a new rule."""
