"""A result as an offline page, a figure or a notebook cell."""
