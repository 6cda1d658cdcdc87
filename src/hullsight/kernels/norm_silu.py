"""Batch norm and SiLU as one step, for training.

Apart, they are bound by memory and take a third of a CPU step. Fused, they make two passes over
the data each way, and the normalised values are never stored.

Arrays are [pixels, channels], with channels adjacent and a multiple of LANES. They are float32,
or bfloat16 held as uint16.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hullsight.kernels.simd import LANES, exp2, kernel, load, splat, store
from hullsight.kernels.threads import run_parts

Rows = NDArray[Any]
PerChannel = NDArray[np.float32]

# A part stays in the first-level cache while its channel groups are walked in turn.
_PART_VALUES = 8192
# Below this, waking a thread takes longer than the work.
_THREADED_VALUES = 1 << 19
_MEAN, _INVERSE_STD, _SCALE, _SHIFT = range(4)
_MINUS_LOG2_E = -math.log2(math.e)


def forward(
    x: Rows, scale: PerChannel, shift: PerChannel, epsilon: float, output: Rows, threads: int
) -> tuple[PerChannel, PerChannel]:
    """Fills `output`. Returns the state that `backward` needs, mean first, and the variance."""
    step, parts, threads = _plan(x, threads)
    sums = np.empty((2 * parts + 1, x.shape[1]), np.float32)
    run_parts(_moments, parts, threads, x, step, sums)
    offset, square = sums[:-1].reshape(parts, 2, -1).sum(0, np.float64) / len(x)
    variance = np.maximum(square - offset**2, 0)
    state = np.array([sums[-1] + offset, (variance + epsilon) ** -0.5, scale, shift], np.float32)
    run_parts(_activate, parts, threads, x, step, state, output)
    return state, variance.astype(np.float32)


def backward(gradient: Rows, x: Rows, state: PerChannel, d_x: Rows, threads: int) -> PerChannel:
    """Fills `d_x`. Returns the gradients of the shift and the scale."""
    step, parts, threads = _plan(x, threads)
    sums = np.empty((2 * parts, x.shape[1]), np.float32)
    run_parts(_through_silu, parts, threads, gradient, x, step, state, d_x, sums)
    totals: PerChannel = sums.reshape(parts, 2, -1).sum(0, np.float64).astype(np.float32)
    run_parts(_through_norm, parts, threads, x, step, state, totals / len(x), d_x)
    return totals


def _plan(x: Rows, threads: int) -> tuple[int, int, int]:
    step = max(_PART_VALUES // x.shape[1], 16)
    return step, math.ceil(len(x) / step), threads if x.size >= _THREADED_VALUES else 1


@kernel
def _moments(first: int, last: int, x: Rows, step: int, sums: PerChannel) -> None:
    """Taken around the first pixel, left in the last row, so that a large mean cancels nothing."""
    for part in range(first, last):
        for c in range(0, x.shape[1], LANES):
            origin, linear, square = load(x, 0, c), splat(0), splat(0)
            for row in range(part * step, min(part * step + step, len(x))):
                value = load(x, row, c) - origin
                linear, square = linear + value, square + value * value
            store(sums, 2 * part, c, linear)
            store(sums, 2 * part + 1, c, square)
            if part == 0:
                store(sums, len(sums) - 1, c, origin)


@kernel
def _activate(first: int, last: int, x: Rows, step: int, state: PerChannel, output: Rows) -> None:
    for part in range(first, last):
        for c in range(0, x.shape[1], LANES):
            mean, shift = load(state, _MEAN, c), load(state, _SHIFT, c)
            gain = load(state, _INVERSE_STD, c) * load(state, _SCALE, c)
            for row in range(part * step, min(part * step + step, len(x))):
                z = (load(x, row, c) - mean) * gain + shift
                store(output, row, c, z / (splat(1) + exp2(z * splat(_MINUS_LOG2_E))))


@kernel
def _through_silu(
    first: int,
    last: int,
    gradient: Rows,
    x: Rows,
    step: int,
    state: PerChannel,
    d_z: Rows,
    sums: PerChannel,
) -> None:
    for part in range(first, last):
        for c in range(0, x.shape[1], LANES):
            mean, inverse_std = load(state, _MEAN, c), load(state, _INVERSE_STD, c)
            scale, shift = load(state, _SCALE, c), load(state, _SHIFT, c)
            one, plain, weighted = splat(1), splat(0), splat(0)
            for row in range(part * step, min(part * step + step, len(x))):
                normal = (load(x, row, c) - mean) * inverse_std
                z = normal * scale + shift
                sigmoid = one / (one + exp2(z * splat(_MINUS_LOG2_E)))
                d = load(gradient, row, c) * sigmoid * (one + z * (one - sigmoid))
                store(d_z, row, c, d)
                plain, weighted = plain + d, weighted + d * normal
            store(sums, 2 * part, c, plain)
            store(sums, 2 * part + 1, c, weighted)


@kernel
def _through_norm(
    first: int, last: int, x: Rows, step: int, state: PerChannel, means: PerChannel, d_x: Rows
) -> None:
    for part in range(first, last):
        for c in range(0, x.shape[1], LANES):
            mean, inverse_std = load(state, _MEAN, c), load(state, _INVERSE_STD, c)
            gain = inverse_std * load(state, _SCALE, c)
            plain, weighted = load(means, 0, c), load(means, 1, c) * inverse_std
            for row in range(part * step, min(part * step + step, len(x))):
                centred = load(x, row, c) - mean
                store(d_x, row, c, gain * (load(d_x, row, c) - plain - centred * weighted))
