"""A frozen language model: its files, its tokenizer and its forward passes."""
