# Another recipe need only name the settings in which it differs from this one.
epochs: 100
epoch_megapixels: 0      # an epoch shows this many million pixels; 0 makes it one pass over the data
image_size: 416          # width of a training image, a multiple of 32
aspect: 1                # its width over its height; the height is rounded up to a multiple of 32
batch_size: 16           # over all processes
seed: 0
view: unknown            # overhead or shore; unknown asks the starting model, then the labels
untyped: [other, unknown]  # class names that mean "a ship, type unknown"
loose: []                # sources or folders whose boxes are loose: they teach what a ship is, but not its size
repeats: {}              # for a source or a folder, how often an epoch shows it, such as 3 or 0.5; 0 leaves it out
mined: []                # fully labelled sources or folders, in which to find the starting model's false positives; "*" is all
keep_classes: false      # keep the starting model's classes that the data lacks
gentle: false            # for few images: batch norm's statistics stay, crops fit the ships, and a worse result is undone
blend: 0                 # share of the starting model's weights in the result
favour_small: false      # teach small ships scores as high as large ones'
auto_exposure: false     # stretch each 8-bit image as rasters are, in training and whenever the model runs
pool_types: false        # the model scores a ship by the odds of all its types together; the weights are the same
second_look: false       # in images, the model sees each small ship again, enlarged; the weights are the same
coarse_gain: 1           # the model multiplies its odds by this in rasters that are enlarged; the weights are the same
small_ship_px: 0         # the model raises its scores of ships under this size; the weights are the same
confidence: null         # stored in the model; null takes the best F1 on the validation images
terms: ""                # terms of use, stored in the model

box_weight: 7.5          # the weights of the loss's terms
class_weight: 0.5
dfl_weight: 1.5
hull_weight: 1
distil_weight: 0         # holds the outputs that no label speaks of to the starting model's

optimiser: muon          # or adamw, sgd
learning_rate: 0.004
momentum: 0.9
weight_decay: 0.05
warmup_epochs: 1
schedule: linear         # or cosine
final_rate_factor: 0.01
ema_decay: 0.999
backbone_rate: 0.2       # a timm backbone's share of the rate: full steps would wipe out what it knows
class_rate: 1            # the class branch's multiple of the rate
frozen_stride: 0         # a timm backbone's layers up to this stride are not trained, which is quicker
mixed_precision: true    # where the hardware has it
validate_every: 1        # epochs; the last one is always validated
patience: 0              # stop after this many epochs without a better validation score; 0 never does
cache_gb: 2              # decoded images kept in memory, by all loading processes together

sampling: crop           # crop at native resolution, or fit the whole image into the image
crops_per_ship: 1        # the most crops that a large image gives in an epoch, for each of its ships
background: 0            # share of a large image's crops that are moved off its ships, against false positives
false_alarms: 0.15       # share of crops that aim at what `mined` found
mosaic: 0.6              # share of images made of four images
calm_share: 0.1          # final share of the epochs without mosaic
scale: [0.6, 1.4]
overview: 0              # share of a large image's crops taken at the coarser scales at which it is also searched
close_ups: 0             # share of crops that enlarge a small image to fill them, and ship-free parts still further
stretch: 0               # the most by which an image is made wider or narrower, as a share
colour: 0.4              # strength of the changes to hue, saturation, brightness and contrast
other_sensors: 0         # share of images with another focus, noise, tone curve or compression
flip: true               # left to right
turn: true               # quarter turns; overhead views only
rotate: 0.7              # share of outlined images turned by any angle; overhead views only
coarsen: 0               # share of images shrunk and blurred as a coarse sensor sees; overhead views only
marinas: 0               # share of images that get rows of small copies of outlined ships; overhead views only
rafts: 0                 # share of images that get copies of outlined ships moored side by side; overhead views only
pasted_boats: 0          # share of images that get small copies of ships on their empty water
clutter: 0               # share of images with drawn glint, whitecaps, cumulus or flotsam
haze: 0                  # share of images that are darkened or put under thin cloud; overhead views only
weather: 0.25            # share of images in fog, rain, dusk or glare; shore views only
captions: 0.1            # share of images with a camera's on-screen text; shore views only
zoom_out: 0.2            # share of images moved far away; shore views only
