"""The paired bootstrap: every model is scored on the same resamples of the images."""

import numpy as np

from hullsight.core.geometry import Floats, Indices

RESAMPLES = 1000


def resample_weights(groups: Indices) -> Floats:
    """[images, 1 + RESAMPLES]: how often each image is drawn. The first column has each once.

    Images of one group, numbered from 0, are drawn together.
    """
    count = int(groups.max()) + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), drawn]).T[groups]


def percentile_interval(gaps: Floats) -> tuple[float, float]:
    """The middle 95% of a difference that was scored with `resample_weights`."""
    low, high = np.nanquantile(gaps[1:], [0.025, 0.975])
    return float(low), float(high)
