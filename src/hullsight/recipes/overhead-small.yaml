# The second stage of the bundled overhead model, for small ships. docs/models.md has the command.
view: overhead
epochs: 10
image_size: 320
learning_rate: 0.002
loose: [overhead-tiny]
crops_per_ship: 4
mosaic: 0.7
scale: [0.55, 1.4]
coarsen: 0.15
marinas: 0.12
validate_every: 5
terms: >-
  Trained partly on imagery that is for research only or has no stated terms (Google Earth
  pictures, NWPU VHR-10, MASATI), and on modified Copernicus Sentinel data. Treat these weights as
  for research and evaluation.
