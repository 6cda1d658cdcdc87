"""The registry of the writers of detections, by suffix."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hullsight.core.errors import OutputError
from hullsight.core.ships import Ships
from hullsight.datasets.dataset import Dataset
from hullsight.imagery.inputs import LABELS_MARKER
from hullsight.imagery.sources import Source
from hullsight.outputs import images
from hullsight.outputs.coco_results import write_coco_results
from hullsight.outputs.csv_file import write_csv
from hullsight.outputs.geojson import write_geojson
from hullsight.outputs.kml import write_kml
from hullsight.outputs.labels import write_labels
from hullsight.outputs.layers import NOT_SEEN, Layer
from hullsight.scenes.options import SceneOptions, SceneResult
from hullsight.util.files import write_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """Where results go. A folder gets images or, with a format for `labels`, a dataset."""

    paths: Sequence[Path] = ()
    sources: Sequence[Source] = ()
    options: SceneOptions = field(default_factory=SceneOptions)
    coco_ids: Dataset | None = None
    labels: str | None = None
    append: bool = False


@dataclass(frozen=True)
class Content:
    """What there is to write. Most writers need only the `layers`, which list the `ships`."""

    layers: Sequence[Layer]
    ships: Ships = field(default_factory=Ships.of)
    results: Sequence[SceneResult] = ()
    request: Request = Request()

    @cached_property
    def searched(self) -> list[SceneResult]:
        """Outputs that go by image leave out the scenes that were held from earlier runs."""
        return [result for result in self.results if not result.is_held]

    @cached_property
    def classes(self) -> list[str]:
        # The model with more classes goes first, so that its numbers hold in a mixed folder.
        by_model = sorted({result.classes for result in self.searched}, key=len, reverse=True)
        return list(dict.fromkeys(name for names in by_model for name in names))


@dataclass(frozen=True)
class Writer:
    write: Callable[[Path, Content], None]
    # Every file that it replaces or removes, so that none can be an input.
    files: Callable[[Path, Request], list[Path]] = lambda path, _: [path]
    needs_location: bool = False
    needs_images: bool = False
    # An overview of each scene and a chip of each ship, taken while the scene is open.
    needs_pictures: bool = False
    # Lower goes first.
    order: int = 0


def _file_per_layer(write: Callable[[Path, Layer], None], *, needs_location: bool) -> Writer:
    def files(path: Path, _: Request) -> list[Path]:
        return [path, path.with_name(f"{path.stem}.{NOT_SEEN}{path.suffix}")]

    def write_apart(path: Path, content: Content) -> None:
        write(path, content.layers[0])
        _, beside = files(path, content.request)
        if len(content.layers) > 1:
            write(beside, content.layers[1])
            log.info("Wrote %s", beside)
        elif beside.is_file():
            try:
                beside.unlink()
            except OSError as error:
                cause = error.strerror
                raise OutputError(f"{beside}: is out of date; delete it: {cause}") from error
            log.info("Removed %s, which belonged to the earlier result", beside)

    return Writer(write_apart, files, needs_location=needs_location)


def _write_geopackage(path: Path, content: Content) -> None:
    from hullsight.outputs.geopackage.writing import write_geopackage  # GDAL is slow to load

    write_geopackage(path, content.layers, content.results, append=content.request.append)


def _write_report(path: Path, content: Content) -> None:
    from hullsight.outputs.report.page import write_report  # and so is Jinja

    write_report(path, content.results, content.request.options)


def _write_coco(path: Path, content: Content) -> None:
    by_image = [(one.source.path, one.visible_ships) for one in content.searched]
    if not content.results:
        rows: dict[str, list[int]] = {}
        for row, source in enumerate(content.ships.column("source")):
            rows.setdefault(source or "image", []).append(row)
        by_image = [(Path(source), content.ships[chosen]) for source, chosen in rows.items()]
    write_coco_results(path, by_image, content.classes, content.request.coco_ids)


def _image_files(path: Path, request: Request) -> list[Path]:
    return images.image_paths(path, [source.path for source in request.sources])


def _write_images(path: Path, content: Content) -> None:
    request = content.request
    files = dict(zip(request.sources, _image_files(path, request), strict=True))
    for result in content.searched:
        images.write_image(files[result.source], result, request.options)


def _write_dataset(folder: Path, content: Content) -> None:
    write_labels(folder, str(content.request.labels), content.searched, content.classes)
    write_text(folder / LABELS_MARKER, "")


# First, because its folder must be empty and may hold the other outputs.
DATASET = Writer(_write_dataset, needs_images=True, order=-1)
IMAGES = Writer(_write_images, _image_files, needs_images=True)
# Last, or `append` would skip the scenes of an output that failed.
GEOPACKAGE = Writer(_write_geopackage, needs_location=True, order=1)
_REPORT = Writer(_write_report, needs_location=True, needs_images=True, needs_pictures=True)

WRITERS: Mapping[str, Writer] = {
    ".gpkg": GEOPACKAGE,
    ".geojson": _file_per_layer(write_geojson, needs_location=True),
    ".kml": Writer(lambda path, content: write_kml(path, content.layers), needs_location=True),
    ".csv": _file_per_layer(write_csv, needs_location=False),
    ".json": Writer(_write_coco),
    **dict.fromkeys((".html", ".htm"), _REPORT),
    **dict.fromkeys(images.SUFFIXES, IMAGES),
}
