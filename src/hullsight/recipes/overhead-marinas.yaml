# The second stage of the bundled overhead model. docs/models.md has the command.
view: overhead
epochs: 7
image_size: 320
learning_rate: 0.0007
small_ship_px: 48
crops_per_ship: 4
mosaic: 0.7
scale: [0.55, 1.4]
coarsen: 0.1
marinas: 0.15
validate_every: 7
