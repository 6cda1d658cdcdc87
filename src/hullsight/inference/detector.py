"""The interface through which scenes and cameras see a model, and its implementation."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from hullsight.core import geometry
from hullsight.core.classes import is_vessel
from hullsight.core.geometry import Flags, Pixels
from hullsight.core.ships import Ships
from hullsight.imagery.scene import PAD_VALUE
from hullsight.models import hull_coding
from hullsight.models.architecture import STRIDES
from hullsight.models.metadata import Feeding, ModelMetadata

Tensor = NDArray[np.float32]
# From a graph's input to its outputs.
Runner = Callable[[NDArray[Any]], Sequence[Tensor]]
# From a picture and a score to an exported file's outputs, as [channels, anchors]. It may leave
# out the anchors that score less.
Proposer = Callable[[Pixels, float], Sequence[Tensor]]

_MAX_GAIN = 4
# The memory that a default network takes for its input.
FP32_BYTES_A_PIXEL, BF16_BYTES_A_PIXEL = 320, 130


class Detector(Protocol):
    @property
    def identity(self) -> str:
        """Differs between detectors that may find different ships."""

    @property
    def classes(self) -> Sequence[str]:
        """The names that it can give."""

    @property
    def confidence(self) -> float:
        """The score from which a ship is reported, unless the user says otherwise."""

    @property
    def reach_px(self) -> int:
        """The largest ship that it can be trusted to see whole."""

    @property
    def sampling(self) -> Feeding:
        """How it wants to be shown a scene."""

    @property
    def thread_safe(self) -> bool:
        """Whether several threads may call `find` at once."""

    def find(self, pixels: Pixels, min_score: float) -> Ships:
        """Every ship in an RGB picture of any size, each once, best first."""


class NetworkDetector:
    def __init__(
        self,
        metadata: ModelMetadata,
        propose: Proposer,
        identity: str = "",
        *,
        thread_safe: bool = False,
        bf16: bool = False,
    ) -> None:
        self.thread_safe = thread_safe
        self.bytes_a_pixel = BF16_BYTES_A_PIXEL if bf16 else FP32_BYTES_A_PIXEL
        self.metadata = metadata
        self.identity = identity
        self.classes = metadata.classes
        self.confidence = metadata.confidence
        self.reach_px = metadata.image_size
        self.sampling: Feeding = metadata.sampling
        self._propose = propose
        self._classes = np.array(metadata.classes, object)
        self._pooled = np.array([metadata.pool_types and is_vessel(one) for one in self.classes])

    def find(self, pixels: Pixels, min_score: float) -> Ships:
        height, width = pixels.shape[:2]
        # The most by which pooling and the favour for small ships can raise an anchor's odds.
        gain = (_MAX_GAIN if self.metadata.small_ship_px else 1) * max(int(self._pooled.sum()), 1)
        main, *extra = self._propose(pixels, times_odds(min_score, 1 / gain))
        by_class = _pooling(main[4:], self._pooled) if self._pooled.any() else main[4:]
        scores = _favouring_small(by_class.max(0), main[2:4].max(0), self.metadata.small_ship_px)
        anchors = np.flatnonzero(scores >= min_score)
        if not len(anchors):
            return Ships.of()
        centres, sides = main[:4, anchors].T.astype(np.float64).reshape(-1, 2, 2).swapaxes(0, 1)
        boxes = np.concatenate([centres - sides / 2, centres + sides / 2], 1)
        visible = boxes.clip(0, [width, height] * 2)
        hulls, has_bow = np.full((len(anchors), 5), np.nan), np.zeros(len(anchors), bool)
        if extra:
            hulls, has_bow = hull_coding.decode(extra[0][:, anchors].T.astype(np.float64), boxes)
        classes = self._classes[by_class[:, anchors].argmax(0)]
        ships = Ships.of(visible, scores[anchors], classes, hulls, has_bow)
        # Such a model was taught by grown boxes, so it cannot tell what they cannot.
        grown = self.metadata.favour_small and not extra
        slack_px = geometry.SMALL_SHIP_SLACK_PX * grown
        return ships[geometry.box_areas(visible) > 0].nms(slack_px)


def metadata_of(detector: Detector) -> ModelMetadata | None:
    """That of one of our networks, which a wrapper passes on. It says how to prepare a picture."""
    metadata = getattr(detector, "metadata", None)
    return metadata if isinstance(metadata, ModelMetadata) else None


def times_odds(scores: Any, gain: Any) -> Any:
    """The scores whose odds are `gain` times those of `scores`; numbers or arrays."""
    return scores * gain / (1 + scores * (gain - 1))


def _pooling(scores: Tensor, pooled: Flags) -> Tensor:
    """Gives the likeliest type the odds of all types together.

    Labels of unknown type teach just that sum, and doubt about a type is no doubt about the ship.
    """
    types, result = scores[pooled], scores.copy()
    odds = (types / (1 - types).clip(1e-6)).sum(0)
    result[pooled] = types * (odds / (1 + odds) / types.max(0).clip(1e-30))
    return result


def _favouring_small(scores: Tensor, lengths_px: Tensor, small_ship_px: float) -> Tensor:
    """A network learns to score a box by its overlap with the truth, which for a small ship is
    poor even when it is plainly there. So the odds of one are raised, the more the smaller it is.
    """
    if not small_ship_px:
        return scores
    gains = small_ship_px / lengths_px.clip(small_ship_px / _MAX_GAIN, small_ship_px)
    raised: Tensor = times_odds(scores, gains)
    return raised


def padded(pixels: Pixels) -> Pixels:
    """Right and below, to whole cells of the coarsest stride, so coordinates do not move."""
    below, right = (-side % STRIDES[-1] for side in pixels.shape[:2])
    if not below and not right:
        return np.ascontiguousarray(pixels)
    whole = cv2.copyMakeBorder(
        pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PAD_VALUE,) * 3
    )
    return np.asarray(whole, np.uint8)


def network_input(pixels: Pixels) -> Tensor:
    """[1, 3, height, width], in [0, 1]."""
    pixels = padded(pixels)
    planes = np.empty((1, 3, *pixels.shape[:2]), np.float32)
    for plane, channel in zip(planes[0], cv2.split(pixels), strict=True):
        np.multiply(channel, np.float32(1 / 255), out=plane)
    return planes
