# The second stage of `make csbi-n`: hulls, and the default model's data and clutter.
view: overhead
epochs: 6
image_size: 320
repeats: {
  vhrships: 1.6, googleearth: 1.6, harbour: 1.6, nwpu: 1.6, airbus: 2, airbusloose: 0.5,
  masati: 0.9, masatiloose: 0.4, denmark: 2, sentinel2: 4, planetship: 5,
  land: 1, carparks: 0.4, inland: 0.2, islands: 0.25, slicks: 0.2,
  planetempty: 2, platforms: 0.25, s2land: 0.35, s2sea: 0.15,
}
loose: [masatiloose, airbusloose]
mined: [land, carparks, inland, islands, slicks, planetempty, s2land, denmark]
false_alarms: 0.06
favour_small: true
auto_exposure: true
coarse_gain: 2
class_weight: 1
learning_rate: 0.0025
warmup_epochs: 0.1
validate_every: 99
cache_gb: 3
background: 0.15
mosaic: 0.75
calm_share: 0
scale: [0.6, 1.5]
overview: 0.08
colour: 0.3
other_sensors: 0.2
coarsen: 0.12
marinas: 0.05
rafts: 0.12
pasted_boats: 0.05
clutter: 0.15
haze: 0.1
terms: >-
  Trained partly on imagery that is for research only or has no stated terms (Google Earth
  images, NWPU VHR-10, MASATI, Airbus, Planet, RESISC45), and on modified Copernicus Sentinel data.
  Treat these weights as for research and evaluation.
