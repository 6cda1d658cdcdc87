"""What the page may read and change of a site file: one camera's shapes and landmarks."""

import hashlib
import os
import re
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from hullsight.cameras.camera_file import CameraFile, Landmark, Point
from hullsight.cameras.video.frames import Size
from hullsight.core.errors import InputError, OutputError, validating
from hullsight.server.schemas import NotFoundError, NotReadyError
from hullsight.server.watch.site_file import SiteFile, read_site_file
from hullsight.server.watch.yaml_editing import edited, is_same
from hullsight.util.files import MAX_SETTINGS_MB, atomic_write, read_bytes
from hullsight.util.settings import normal_key, read_yaml

MAX_LANDMARKS = 100
_SHAPES = ("masks", "zones", "lines")
_EDITED = {"image_width", "image_height", "landmarks", *_SHAPES}
_SAVING = threading.Lock()
Name = Annotated[
    str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\p{Cc}\p{Zl}\p{Zp}]*$")
]
Side = Annotated[int, Field(ge=1, le=100_000)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Area(_Strict):
    name: Name
    points: list[Point]


class CountingLine(Area):
    directions: tuple[Name, Name] | None = None


class Landmarks(_Strict):
    image_width: Side
    image_height: Side
    landmarks: list[Landmark] = Field(max_length=MAX_LANDMARKS)


class Layout(Landmarks):
    """In the pixels of an image of the stated size."""

    revision: str = Field(description="Of the layout that this one was made from.")
    masks: list[Area]
    zones: list[Area]
    lines: list[CountingLine]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for kind in _SHAPES:
            names = [shape.name for shape in getattr(self, kind)]
            if twice := {name for name in names if names.count(name) > 1}:
                raise ValueError(f"two {kind} are called '{min(twice)}'")
        return self


def stored_camera(path: Path, name: str) -> CameraFile:
    """As it is on disk, which the running service may be a moment behind."""
    cameras = read_site_file(path).cameras
    if name not in cameras:
        raise NotFoundError("no such camera")
    return cameras[name].camera_file


def layout_of(file: CameraFile, frame_size: Size) -> Layout:
    """Unchecked, since a file may hold more than the page may send."""
    return Layout.model_construct(
        revision=_revision(file),
        image_width=file.image_width or frame_size[0],
        image_height=file.image_height or frame_size[1],
        landmarks=list(file.landmarks),
        masks=[
            Area.model_construct(name=name, points=points) for name, points in file.masks.items()
        ],
        zones=[
            Area.model_construct(name=name, points=points) for name, points in file.zones.items()
        ],
        lines=[
            CountingLine.model_construct(
                name=name, points=list(line.points), directions=line.directions
            )
            for name, line in file.lines.items()
        ],
    )


def with_changes(file: CameraFile, name: str, changes: dict[str, Any]) -> CameraFile:
    with validating(name):
        return CameraFile.model_validate(file.model_dump() | changes)


def save_layout(path: Path, name: str, layout: Layout, check: Callable[[SiteFile], None]) -> Layout:
    """Edits that were made meanwhile are kept, or, if they are to this layout, refuse the save."""
    path = path.resolve()  # a link to the file stays a link
    with _SAVING:
        before = read_bytes(path, MAX_SETTINGS_MB)
        old = stored_camera(path, name)
        if _revision(old) != layout.revision:
            raise NotReadyError("this camera's shapes were changed elsewhere since you opened them")
        if not os.access(path, os.W_OK):
            raise OutputError(f"{path.name}: is read-only to the service")
        new = with_changes(old, name, _as_settings(layout))
        wanted = read_yaml(path)
        cameras = wanted[_spelling(wanted, "cameras")]
        cameras[name] = _changed_entry(cameras[name], old, new)
        with atomic_write(path) as staged:
            staged.write_bytes(_edited_bytes(before, wanted, path.name))
            _copy_access(path, staged)
            site = read_site_file(staged)
            if not is_same(read_yaml(staged), wanted) or site.cameras[name].camera_file != new:
                raise InputError(f"{path.name}: cannot hold these names as they are typed")
            check(site)
            if read_bytes(path, MAX_SETTINGS_MB) != before:
                raise NotReadyError("the site file was being changed elsewhere; save again")
    return layout_of(new, (layout.image_width, layout.image_height))


def _revision(file: CameraFile) -> str:
    """Not of the whole text, whose digest would let a client test guesses at a password."""
    shapes = {kind: sorted(file.model_dump()[kind].items()) for kind in _SHAPES}
    return hashlib.sha256(repr(file.model_dump(include=_EDITED) | shapes).encode()).hexdigest()[:16]


def _as_settings(layout: Layout) -> dict[str, Any]:
    return layout.model_dump(include=_EDITED) | {
        "masks": {one.name: one.points for one in layout.masks},
        "zones": {one.name: one.points for one in layout.zones},
        "lines": {one.name: one.model_dump(exclude={"name"}) for one in layout.lines},
    }


def _changed_entry(given: Any, old: CameraFile, new: CameraFile) -> dict[str, Any]:
    """The camera's YAML values. What did not change keeps its spelling."""
    entry: dict[str, Any] = dict(given) if isinstance(given, dict) else {"source": given}
    before, after = (one.model_dump(exclude_none=True) for one in (old, new))
    for name in ("image_width", "image_height", "landmarks", *_SHAPES):
        if before.get(name) == after[name]:
            continue
        key = _spelling(entry, name)
        if not after[name]:
            del entry[key]
        elif name == "landmarks":
            typed = list(zip(before[name], entry.get(key) or [], strict=True))
            entry[key] = [_as_typed(one, typed) for one in after[name]]
        elif name in _SHAPES:
            typed = [(value, entry[key][label]) for label, value in before[name].items()]
            entry[key] = {label: _as_typed(one, typed) for label, one in after[name].items()}
        else:
            entry[key] = _as_text(after[name])
    return entry


def _spelling(settings: dict[str, Any], name: str) -> str:
    return next((key for key in settings if normal_key(key) == name), name)


def _as_typed(value: Any, typed: list[tuple[Any, Any]]) -> Any:
    return next((text for meant, text in typed if meant == value), _as_text(value))


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        is_plain_line = list(value) == ["points"]
        texts = {key: _as_text(one) for key, one in value.items()}
        return texts["points"] if is_plain_line else texts
    if isinstance(value, list | tuple):
        return [_as_text(one) for one in value]
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _edited_bytes(content: bytes, wanted: dict[str, Any], name: str) -> bytes:
    """A byte order mark, a title and the kind of line end are kept."""
    newline = next((end for end in ("\r\n", "\r") if end.encode() in content), "\n")
    text = re.sub("\r\n?", "\n", content.decode()).replace(":\xa0", ": ")
    first = re.search(r"^(?:\ufeff|(?!\ufeff))([^#\n]*[:{])", text, re.MULTILINE)
    start = first.start(1) if first else 0
    return (text[:start] + edited(text[start:], wanted, name)).replace("\n", newline).encode()


def _copy_access(source: Path, target: Path) -> None:
    """The file may hold passwords, so no more users may read it than before."""
    shutil.copystat(source, target)
    os.utime(target)
    status = source.stat()
    if not hasattr(os, "chown"):
        return
    with suppress(PermissionError):  # only root can give a file away
        os.chown(target, status.st_uid, -1)
    if target.stat().st_gid != status.st_gid:
        os.chown(target, -1, status.st_gid)
