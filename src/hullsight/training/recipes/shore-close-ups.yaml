# The last stage of `make shore`: a longer round with close-ups of land, down to a rate near zero.
view: shore
epochs: 5
image_size: 384
repeats: {
  vessel5: 0.8, types: 1.2, boattypes: 2, splitport: 0.4, spotters: 0.1, voc: 3, horizon: 1,
  coral: 1, webcam1: 0.8, webcam2: 1.2, webcam3: 1.2, webcam4: 0.6, webcam5: 1.6,
  waterfronts: 0.13, towncams: 0.6, landscapes: 0.3, inlandwater: 0.3, dasha: 1,
  inland: 0.15, carparks: 0.15,
}
loose: [splitport]
mined: [towncams, landscapes, inlandwater, inland, carparks, webcam1, webcam2, webcam5]
false_alarms: 0.06
favour_small: true
pool_types: true
second_look: true
class_weight: 1
learning_rate: 0.0013
final_rate_factor: 0.02
backbone_rate: 0.1
frozen_stride: 4
warmup_epochs: 0.1
validate_every: 99
cache_gb: 4
crops_per_ship: 2
background: 0.2
mosaic: 0.8
calm_share: 0
scale: [0.55, 1.5]
overview: 0.15
close_ups: 0.7
stretch: 0.2
colour: 0.35
other_sensors: 0.3
weather: 0.12
captions: 0.2
zoom_out: 0.03
pasted_boats: 0.12
clutter: 0.2
