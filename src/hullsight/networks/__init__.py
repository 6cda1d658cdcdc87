"""PyTorch modules: YOLOv8, each paper's changes, and the network that assembles them."""
