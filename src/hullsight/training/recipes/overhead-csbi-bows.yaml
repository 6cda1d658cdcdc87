# The last stage of `make csbi-n`. Few sources have bows, and the second stage learns none.
view: overhead
epochs: 2
image_size: 320
repeats: {
  vhrships: 1.2, googleearth: 1.2, harbour: 7, nwpu: 1.2, airbus: 1.6, airbusloose: 0.2,
  masati: 0.4, masatiloose: 0.2, denmark: 1, sentinel2: 2, planetship: 2,
  land: 0.7, carparks: 0.3, inland: 0.12, islands: 0.15, slicks: 0.15,
  planetempty: 1, platforms: 0.12, s2land: 0.2, s2sea: 0.1,
}
loose: [masatiloose, airbusloose]
favour_small: true
auto_exposure: true
coarse_gain: 2
class_weight: 1
hull_weight: 5
learning_rate: 0.0018
warmup_epochs: 0.05
validate_every: 99
background: 0.1
mosaic: 0.6
calm_share: 0
scale: [0.6, 1.5]
overview: 0.05
colour: 0.3
other_sensors: 0.1
coarsen: 0.06
marinas: 0.03
rafts: 0.06
pasted_boats: 0.03
clutter: 0.1
haze: 0.07
