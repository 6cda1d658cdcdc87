"""Training a grid of architectures, and telling their differences from noise."""
