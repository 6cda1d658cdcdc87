"""Near-duplicate images: copies, re-encodings, and frames of one fixed camera."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hullsight.core.errors import InputError
from hullsight.core.geometry import Indices, Pixels
from hullsight.datasets.dataset import Fault, Sample
from hullsight.imagery.sources import thumbnail
from hullsight.util.progress import Progress

_SIDE = 32
# The correlation that makes a duplicate, by how much detail an image has. Unrelated photos that are
# full of detail stay well under 0.5, while two lone ships on calm water look alike at this size.
_DETAIL, _MIN_CORRELATION = (0.12, 0.2, 0.3), (0.97, 0.8, 0.5)
_BLOCK = 2048

Signatures = NDArray[np.float32]


def group_duplicates(samples: Sequence[Sample]) -> tuple[Indices, list[Fault]]:
    """A group number for each sample, and the images that turned out to be damaged."""
    signatures = np.zeros((len(samples), _SIDE**2), np.float32)
    faults, progress = [], Progress("Comparing images", len(samples))
    for row, sample in zip(signatures, samples, strict=True):
        try:
            row[:] = _signature(thumbnail(sample.path, _SIDE))
        except InputError as error:
            faults.append(Fault.unreadable(sample.path, error))
        progress.advance()
    return _groups(signatures), faults


def _signature(grey: Pixels) -> Signatures:
    """Local detail with its contrast flattened, so that a passing ship or a cloud changes little.

    What a whole row shares is taken out: every sea has a horizon.
    """
    light = grey.astype(np.float32)
    detail = light - cv2.GaussianBlur(light, (0, 0), 1.2)
    detail -= np.median(detail, 1, keepdims=True)
    return np.tanh(detail / 3).ravel().astype(np.float32)


def _groups(signatures: Signatures) -> Indices:
    energy = (signatures**2).mean(1)
    needed = np.interp(energy, _DETAIL, _MIN_CORRELATION)
    signatures /= np.sqrt(np.maximum(energy, 1e-9) * _SIDE**2)[:, None]
    count = len(signatures)
    groups = np.arange(count)
    # In blocks, joining as it goes: one camera's frames make millions of pairs.
    for top in range(0, count, _BLOCK):
        for left in range(top, count, _BLOCK):
            rows, columns = slice(top, top + _BLOCK), slice(left, left + _BLOCK)
            alike = signatures[rows] @ signatures[columns].T >= np.maximum(
                needed[rows, None], needed[columns]
            )
            first, second = np.nonzero(alike & (groups[rows, None] != groups[columns]))
            if len(first):
                links = np.ones(len(first), bool), (groups[top + first], groups[left + second])
                _, joined = connected_components(coo_array(links, (count, count)), directed=False)
                groups = joined[groups]
    return groups
