# The last stage of the bundled overhead model, which `make overhead` trains.
view: overhead
epochs: 3
image_size: 320
loose: [overhead-tiny]
repeats: {sentinel2: 4}
mined: [vhrships, land, sentinel2]
favour_small: true
confidence: 0.35
learning_rate: 0.0008
warmup_epochs: 0.2
false_alarms: 0.2
mosaic: 0.7
calm_share: 0
scale: [0.6, 1.4]
coarsen: 0.1
marinas: 0.06
pasted_boats: 0.06
validate_every: 3
