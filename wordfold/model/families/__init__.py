"""One file for each model family. A new file here is a new family."""
