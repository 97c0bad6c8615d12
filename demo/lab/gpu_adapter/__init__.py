"""Makes the default model's shipped adapter: the method of `wordfold train`, at a GPU's pace."""
