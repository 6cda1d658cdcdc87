# The last stages of `make overhead`: enlarged views too, as the second look sees small ships.
view: overhead
epochs: 4
image_size: 320
repeats: {
  vhrships: 1.4, googleearth: 1.2, harbour: 1.2, nwpu: 1.2, airbus: 2, airbusloose: 0.5,
  masati: 0.9, masatiloose: 0.4, denmark: 2, sentinel2: 4, planetship: 5,
  land: 1, carparks: 0.5, inland: 0.25, islands: 0.3, slicks: 0.2,
  planetempty: 2, platforms: 0.25, s2land: 0.45, s2sea: 0.15,
}
loose: [masatiloose, airbusloose]
mined: [land, carparks, inland, islands, slicks, planetempty, s2land, denmark]
false_alarms: 0.06
favour_small: true
auto_exposure: true
coarse_gain: 2
second_look: true
class_weight: 1
learning_rate: 0.0008
final_rate_factor: 0.02
backbone_rate: 0.12
frozen_stride: 4
warmup_epochs: 0.08
validate_every: 99
cache_gb: 3
background: 0.15
mosaic: 0.75
calm_share: 0
scale: [0.6, 2.2]
overview: 0.08
close_ups: 0.4
colour: 0.3
other_sensors: 0.25
coarsen: 0.14
marinas: 0.05
rafts: 0.16
pasted_boats: 0.05
clutter: 0.2
haze: 0.12
