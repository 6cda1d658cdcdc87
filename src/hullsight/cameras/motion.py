"""A box's motion: a Kalman filter in seconds, so that any frame rate and any gap are alike.

The state is (centre x, waterline y, width, height), each with its rate.
"""

from functools import lru_cache

import numpy as np

from hullsight.geometry import Floats

_TO_STATE = np.array([[0.5, 0, 0.5, 0], [0, 0, 0, 1], [-1, 0, 1, 0], [0, -1, 0, 1]])
_TO_BOX = np.linalg.inv(_TO_STATE)
_SCALE_OF = [2, 3, 2, 3]
# As shares of the box's sides.
_BOX_NOISE = np.array([0.04, 0.05, 0.06, 0.08])
_BOX_NOISE_PX = 0.7
_FAINT_NOISE = 4
_ACCELERATION = np.array([0.001, 0.0007, 0.0007, 0.0005])
_WANDER = np.array([0.004, 0.004, 0.008, 0.008])
# A new ship may be moving at this many of its own sides a second, or at this many pixels.
_FIRST_RATE = np.array([0.5, 0.5, 0.05, 0.05])
_FIRST_RATE_PX = np.array([15, 8, 1, 1])
# A box that is growing, as a ship turns or comes into view, does not do so for long.
_RATE_LIFE_S = np.array([np.inf, 120, 20, 20])
_MOST_AGITATION = 1e7


def to_state(boxes: Floats) -> Floats:
    state: Floats = boxes @ _TO_STATE.T
    return state


class BoxMotion:
    """A ship is expected to be sluggish. Surprises, as from a speedboat or a rolling deck, raise
    the filter's agitation until it follows, and calm lowers it again.
    """

    def __init__(self, box: Floats, time_s: float) -> None:
        self._time_s = time_s
        self._state, self._rate = to_state(box), np.zeros(4)
        self._variance, self._covariance = self._noise(), np.zeros(4)
        self._rate_variance = (_FIRST_RATE * self._state[_SCALE_OF] + _FIRST_RATE_PX) ** 2
        self._agitation = np.ones(4)
        self._bias = np.zeros(4)
        # One pass asks for the same prediction several times.
        self._predicted: tuple[float, Floats] | None = None

    @property
    def velocity_px_s(self) -> Floats:
        return self._rate[:2]

    def box_at(self, time_s: float) -> Floats:
        if self._predicted is None or self._predicted[0] != time_s:
            self._predicted = time_s, _TO_BOX @ self._state_after(time_s - self._time_s)
        return self._predicted[1]

    def expectation(self, time_s: float) -> tuple[Floats, Floats]:
        """The mean and the variance of the state that a detection would show."""
        elapsed_s = time_s - self._time_s
        return self._state_after(elapsed_s), self._spread_after(elapsed_s)[0] + self._noise()

    def correct(self, box: Floats, time_s: float, *, faint: bool = False) -> None:
        """A `faint` box is often only a part of the ship, so it counts for less."""
        elapsed_s = time_s - self._time_s
        predicted = self._state_after(elapsed_s)
        miss, noise = to_state(box) - predicted, self._noise() * (_FAINT_NOISE**2 if faint else 1)
        surprise = miss / np.sqrt(self._spread_after(elapsed_s)[0] + noise)
        # Noise averages out; a manoeuvre misses on the same side again and again.
        self._bias += 0.3 * (surprise.clip(-6, 6) - self._bias)
        change = 4 * np.maximum(np.abs(self._bias) - 0.7, 0) - 0.1 * min(elapsed_s, 1)
        self._agitation = (self._agitation * np.exp(change)).clip(1, _MOST_AGITATION)

        variance, covariance, rate_variance = self._spread_after(elapsed_s)
        gain, rate_gain = variance / (variance + noise), covariance / (variance + noise)
        self._state = predicted + gain * miss
        self._rate = self._rate * np.exp(-elapsed_s / _RATE_LIFE_S) + rate_gain * miss
        self._variance, self._covariance = variance * (1 - gain), covariance * (1 - gain)
        self._rate_variance = rate_variance - rate_gain * covariance
        self._time_s, self._predicted = time_s, None

    def move(self, affine: Floats) -> None:
        """Follows the picture, when the camera turns or changes its resolution."""
        linear = affine[:, :2]
        scale = np.tile(np.hypot(*linear), 2)
        self._state = np.append(linear @ self._state[:2] + affine[:, 2], (self._state * scale)[2:])
        self._rate, self._predicted = self._rate * scale, None
        for spread in (self._variance, self._covariance, self._rate_variance):
            spread *= scale**2

    def _noise(self) -> Floats:
        noise: Floats = (_BOX_NOISE * self._state[_SCALE_OF]) ** 2 + _BOX_NOISE_PX**2
        return noise

    def _state_after(self, elapsed_s: float) -> Floats:
        state: Floats = self._state + self._rate * _effective_s(elapsed_s)
        state[2:] = np.maximum(state[2:], self._state[2:] / 2)
        return state

    def _spread_after(self, elapsed_s: float) -> tuple[Floats, Floats, Floats]:
        sides, lever_s = self._state[_SCALE_OF] + 10, _effective_s(elapsed_s)
        jolts = (_ACCELERATION * sides) ** 2 * self._agitation * elapsed_s
        wander = (_WANDER * sides) ** 2 * elapsed_s
        carried = self._covariance + self._rate_variance * lever_s
        variance = self._variance + (self._covariance + carried) * lever_s
        decay = np.exp(-elapsed_s / _RATE_LIFE_S)
        return (
            variance + jolts * lever_s**2 / 3 + wander,
            (carried + jolts * lever_s / 2) * decay,
            self._rate_variance * decay**2 + jolts,
        )


@lru_cache(256)
def _effective_s(elapsed_s: float) -> Floats:
    """For how long each rate acts, given that it dies away."""
    fading = _RATE_LIFE_S[1:] * -np.expm1(-elapsed_s / _RATE_LIFE_S[1:])
    return np.append(elapsed_s, fading)
