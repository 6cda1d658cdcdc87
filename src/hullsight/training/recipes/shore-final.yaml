# A middle stage of `make shore`: a second round of hard negatives, down to a rate near zero.
view: shore
epochs: 3
image_size: 384
repeats: {
  vessel5: 0.9, types: 1.3, boattypes: 1.8, splitport: 0.5, spotters: 0.12, voc: 3, horizon: 1,
  coral: 1, webcam1: 0.8, webcam2: 1.2, webcam3: 1.2, webcam4: 0.6, webcam5: 1.6,
  waterfronts: 0.12, towncams: 0.8, landscapes: 0.3, inlandwater: 0.4, dasha: 1,
}
loose: [splitport]
mined: [towncams, landscapes, inlandwater, webcam1, webcam2, webcam5]
false_alarms: 0.08
favour_small: true
pool_types: true
class_weight: 1
learning_rate: 0.0011
final_rate_factor: 0.02
backbone_rate: 0.12
frozen_stride: 4
warmup_epochs: 0.08
validate_every: 99
cache_gb: 5
crops_per_ship: 2
background: 0.2
mosaic: 0.8
calm_share: 0
scale: [0.6, 1.5]
overview: 0.15
stretch: 0.2
colour: 0.35
other_sensors: 0.3
weather: 0.12
captions: 0.2
zoom_out: 0.03
pasted_boats: 0.06
clutter: 0.25
