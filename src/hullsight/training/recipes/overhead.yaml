# A short run for ships from above.
view: overhead
epochs: 42
image_size: 320
mosaic: 0.7
scale: [0.55, 1.4]
favour_small: true
validate_every: 6
terms: >-
  Trained partly on imagery that is for research only or has no stated terms (Google Earth
  images, NWPU VHR-10), and on modified Copernicus Sentinel data. Treat these weights as
  for research and evaluation.
