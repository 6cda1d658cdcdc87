"""Video: decoding, tracking, and placing tracks on the water."""
