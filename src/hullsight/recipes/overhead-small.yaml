# The second stage of `make overhead`, which teaches small and coarse ships.
view: overhead
epochs: 10
image_size: 320
loose: [overhead-tiny]
repeats: {sentinel2: 4}
favour_small: true
learning_rate: 0.002
warmup_epochs: 0.3
mosaic: 0.8
calm_share: 0.1
scale: [0.55, 1.4]
coarsen: 0.12
marinas: 0.08
pasted_boats: 0.12
validate_every: 10
terms: It was also trained on MASATI, whose terms we have not found.
