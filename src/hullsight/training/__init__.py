"""Everything that needs PyTorch beyond the networks: losses, augmentation, the loop, export."""
