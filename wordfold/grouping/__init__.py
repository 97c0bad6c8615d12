"""Which tokens go together: attention relations, and one file for each rule."""
