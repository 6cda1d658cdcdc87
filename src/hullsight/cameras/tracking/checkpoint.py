"""Open tracks as plain values, so that the next run can go on with them."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

Checkpoint = dict[str, Any]
_Point = TypeVar("_Point")

# A checkpoint holds attributes by name. Raise this when one is renamed or changes its meaning.
CHECKPOINT_VERSION = 2
_MAX_PATH_POINTS = 32


def scalars(holder: object) -> Checkpoint:
    """The attributes that are numbers, text or None."""
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in vars(holder).items()
        if isinstance(value, int | float | str | np.generic | None)
    }


def thinned(path: Sequence[_Point]) -> list[_Point]:
    """With both its ends. A checkpoint is written often, so it must be small."""
    return [*path[: -1 : len(path) // _MAX_PATH_POINTS + 1], *path[-1:]]
