"""One file for each decoder. A new file here is a new decoder."""
