"""Loading a model, running it, and decoding its output to ships."""
