"""The benchmark, and scripts for trying a server and writing prompts."""
