"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hullsight.core.ships import Ships


class HullsightError(Exception):
    """Base of every error that names its own cause."""


class InputError(HullsightError):
    """A file or option cannot be used as it is."""


class OutputError(HullsightError):
    """A result cannot be written."""


class TrainingError(HullsightError):
    """A run cannot start or go on."""


class MissingExtraError(HullsightError):
    """An optional part of Hullsight is not installed."""


class IncompleteError(InputError):
    """Some inputs failed. The others' results were written, and are in `ships`."""

    def __init__(self, message: str, ships: "Ships") -> None:
        super().__init__(message)
        self.ships = ships

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (*self.args, self.ships), vars(self)


_EXTRA_PACKAGES = {
    "train": {
        "torch",
        "torchvision",
        "lightning_fabric",
        "timm",
        "tensorboardX",
        "numba",
        "llvmlite",
        "matplotlib",
    },
    "plots": {"matplotlib"},
    "openvino": {"openvino"},
    "ray": {"ray"},
    "video": {"av"},
    "stac": {"pystac_client", "pystac", "requests", "urllib3"},
    "serve": {"fastapi", "starlette", "uvicorn"},
    "watch": {"av", "fastapi", "starlette", "uvicorn", "paho", "prometheus_client"},
}


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports that only work with an extra installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA_PACKAGES[extra]:
            raise
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra (hullsight[{extra}]). "
            f"In a checkout of Hullsight, run: pip install '.[{extra}]'"
        ) from error


@contextmanager
def validating(subject: object) -> Iterator[None]:
    """Turn pydantic's report into one line about `subject`, a file or a group of options."""
    from pydantic import ValidationError  # slow to import, and `--help` does without it

    try:
        yield
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"{key}: {message}" if key else message)
        more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
        raise InputError(f"{subject}: {'; '.join(problems[:3])}{more}") from error
