"""A box's motion: a Kalman filter in seconds, so that any frame rate and any gap are alike.

The state is (centre x, waterline y, width, height), each with its rate. The four are independent,
and are worked in plain floats, which is several times quicker than such small arrays.
"""

import math
from typing import NamedTuple

import numpy as np

from hullsight.cameras.tracking.checkpoint import Checkpoint, scalars
from hullsight.core.geometry import Floats

_TO_STATE = np.array([[0.5, 0, 0.5, 0], [0, 0, 0, 1], [-1, 0, 1, 0], [0, -1, 0, 1]])
_BOX_NOISE_PX = 0.7
_FAINT_NOISE_FACTOR = 4
_MAX_PROCESS_NOISE_SCALE = 1e7


class _NoiseModel(NamedTuple):
    """Standard deviations. The first four are fractions of the box's side along the axis."""

    measurement: float
    acceleration: float
    random_walk: float
    initial_rate: float
    initial_rate_px: float
    # The rate decays: a box that grows, as a ship turns or comes into view, soon stops growing.
    rate_life_s: float


_NOISE_MODELS = (
    _NoiseModel(0.04, 0.001, 0.004, 0.5, 15, math.inf),
    _NoiseModel(0.05, 0.0007, 0.004, 0.5, 8, 120),
    _NoiseModel(0.06, 0.0007, 0.008, 0.05, 1, 20),
    _NoiseModel(0.08, 0.0005, 0.008, 0.05, 1, 20),
)


def to_state(boxes: Floats) -> Floats:
    state: Floats = boxes @ _TO_STATE.T
    return state


class BoxMotion:
    def __init__(self, box: Floats, time_s: float) -> None:
        self._time_s, state = time_s, to_state(box).tolist()
        self._axes = list(map(_AxisFilter, _NOISE_MODELS, state, state[2:] * 2))

    @property
    def velocity_px_s(self) -> Floats:
        return np.array([axis.rate for axis in self._axes[:2]])

    def box_at(self, time_s: float) -> Floats:
        x, bottom, width, height = self._state_after(time_s - self._time_s)
        return np.array([x - width / 2, bottom - height, x + width / 2, bottom])

    def projected(self, time_s: float) -> tuple[list[float], list[float]]:
        """The mean and the variance of the measurement expected at a time."""
        elapsed_s = time_s - self._time_s
        return self._state_after(elapsed_s), [
            axis.covariance_after(elapsed_s, side)[0] + axis.measurement_noise(side)
            for axis, side in zip(self._axes, self._sides, strict=True)
        ]

    def correct(self, box: Floats, time_s: float, *, faint: bool = False) -> None:
        """A `faint` box is often only a part of the ship, so it counts for less."""
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        values = self._state_after(elapsed_s), to_state(box).tolist(), self._sides
        for axis, predicted, measured, side in zip(self._axes, *values, strict=True):
            noise = axis.measurement_noise(side) * (_FAINT_NOISE_FACTOR**2 if faint else 1)
            axis.correct(predicted, measured - predicted, noise, elapsed_s, side)

    def restart(self, first: Floats, first_s: float, box: Floats, time_s: float) -> None:
        """Starts anew at `box`, with the velocity that two detections give."""
        self._time_s, self._axes = time_s, BoxMotion(box, time_s)._axes
        rates = to_state(box - first)[:2] / (time_s - first_s)
        for axis, rate in zip(self._axes, rates.tolist(), strict=False):
            axis.set_rate(rate)

    def warp(self, affine: Floats) -> None:
        """Follows the image, when the camera turns or changes its resolution."""
        x, y = self._axes[:2]
        point, scales = affine @ [x.value, y.value, 1], np.hypot(*affine[:, :2]).tolist()
        for axis, scale in zip(self._axes, scales * 2, strict=True):
            axis.rescale(scale)
        x.value, y.value = point.tolist()

    def checkpoint(self) -> Checkpoint:
        return {"time_s": self._time_s, "axes": list(map(scalars, self._axes))}

    def restore(self, stored: Checkpoint) -> None:
        self._time_s = stored["time_s"]
        for axis, values in zip(self._axes, stored["axes"], strict=True):
            vars(axis).update(values)

    @property
    def _sides(self) -> list[float]:
        return [axis.value for axis in self._axes[2:]] * 2

    def _state_after(self, elapsed_s: float) -> list[float]:
        x, y, width, height = (
            axis.value + axis.rate * axis.effective_s(elapsed_s) for axis in self._axes
        )
        sides = self._sides
        return [x, y, max(width, sides[0] / 2), max(height, sides[1] / 2)]


class _AxisFilter:
    """The process noise is low, as ships are slow to turn. It adapts: biased innovations, as from
    a speedboat or a rolling deck, raise it until the filter follows, and it then decays.
    """

    def __init__(self, model: _NoiseModel, value: float, side: float) -> None:
        self._model, self.value, self.rate = model, value, 0.0
        self._variance, self._covariance = self.measurement_noise(side), 0.0
        self._rate_variance = (model.initial_rate * side + model.initial_rate_px) ** 2
        self._process_noise_scale, self._bias = 1.0, 0.0

    def set_rate(self, rate: float) -> None:
        self.rate = rate
        self._rate_variance += (0.2 * rate) ** 2

    def measurement_noise(self, side: float) -> float:
        return (self._model.measurement * side) ** 2 + _BOX_NOISE_PX**2

    def effective_s(self, elapsed_s: float) -> float:
        """For how long the rate acts, given that it decays."""
        life_s = self._model.rate_life_s
        return elapsed_s if life_s == math.inf else life_s * -math.expm1(-elapsed_s / life_s)

    def covariance_after(self, elapsed_s: float, side: float) -> tuple[float, float, float]:
        """The value's variance, its covariance with the rate, and the rate's variance."""
        model, effective_s = self._model, self.effective_s(elapsed_s)
        rate_noise = (model.acceleration * (side + 10)) ** 2 * self._process_noise_scale * elapsed_s
        value_noise = (model.random_walk * (side + 10)) ** 2 * elapsed_s
        covariance = self._covariance + self._rate_variance * effective_s
        variance = self._variance + (self._covariance + covariance) * effective_s
        decay = math.exp(-elapsed_s / model.rate_life_s)
        return (
            variance + rate_noise * effective_s**2 / 3 + value_noise,
            (covariance + rate_noise * effective_s / 2) * decay,
            self._rate_variance * decay**2 + rate_noise,
        )

    def correct(
        self, predicted: float, innovation: float, noise: float, elapsed_s: float, side: float
    ) -> None:
        normalised = innovation / math.sqrt(self.covariance_after(elapsed_s, side)[0] + noise)
        # Noise averages out; a manoeuvre gives innovations of one sign.
        self._bias += 0.3 * (min(max(normalised, -6), 6) - self._bias)
        change = 4 * max(abs(self._bias) - 0.7, 0) - 0.1 * min(elapsed_s, 1)
        scale = self._process_noise_scale * math.exp(change)
        self._process_noise_scale = min(max(scale, 1), _MAX_PROCESS_NOISE_SCALE)

        variance, covariance, rate_variance = self.covariance_after(elapsed_s, side)
        gain, rate_gain = variance / (variance + noise), covariance / (variance + noise)
        self.value = predicted + gain * innovation
        decay = math.exp(-elapsed_s / self._model.rate_life_s)
        self.rate = self.rate * decay + rate_gain * innovation
        self._variance, self._covariance = variance * (1 - gain), covariance * (1 - gain)
        self._rate_variance = rate_variance - rate_gain * covariance

    def rescale(self, scale: float) -> None:
        self.value, self.rate = self.value * scale, self.rate * scale
        self._variance *= scale**2
        self._covariance *= scale**2
        self._rate_variance *= scale**2
