# Fine-tunes `shore` for distant boats. docs/models.md says why it is not bundled.
view: shore
epochs: 4
image_size: 320
repeats: {coral: 3}
mined: [coral]
favour_small: true
frozen_stride: 4
confidence: 0.3
learning_rate: 0.0015
warmup_epochs: 0.3
crops_per_ship: 4
background: 0.2
false_alarms: 0.07
mosaic: 0.55
calm_share: 0
scale: [0.5, 1.35]
weather: 0.2
zoom_out: 0.1
pasted_boats: 0.25
validate_every: 4
