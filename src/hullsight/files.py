"""Reading and writing files, with errors that name them."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from hullsight.errors import InputError, OutputError

StrPath = str | os.PathLike[str]
STAGING_PREFIX = ".hullsight-partial-"


def as_paths(given: StrPath | Sequence[StrPath]) -> list[Path]:
    several = [given] if isinstance(given, str | os.PathLike) else given
    return [Path(path).expanduser() for path in several]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form 'name: value'")
    return content


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a place to write; it becomes `path` in one step, and only if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=path.parent) as staging:
            staged = Path(staging, path.name)
            yield staged
            with staged.open("rb+") as written:
                os.fsync(written.fileno())
            staged.replace(path)
    except OSError as error:
        raise OutputError(f"{path}: cannot write: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as staged:
        staged.write_bytes(content)
