"""`hullsight detect`."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import ArrayLike
from PIL.Image import Image

from hullsight.core.errors import InputError
from hullsight.core.times import parse_time
from hullsight.datasets.classes import ClassChoice
from hullsight.imagery.dates import DateRange
from hullsight.imagery.inputs import Query, find_sources
from hullsight.imagery.remote import is_remote
from hullsight.imagery.sources import Source
from hullsight.inference.detector import Detector
from hullsight.outputs.detections import Detections as Detections
from hullsight.outputs.detections import detect_into
from hullsight.outputs.writing import Outputs
from hullsight.scenes.job import SceneJob
from hullsight.scenes.model_choice import ModelChooser
from hullsight.scenes.options import SceneOptions
from hullsight.scenes.pipeline import Pipeline
from hullsight.scenes.tiling import Tiling
from hullsight.util.files import StrPath, as_paths
from hullsight.util.redaction import redact_url

if TYPE_CHECKING:
    from hullsight.imagery.areas import Areas

_GSD_RANGE_M = (0.001, 1000)


class HasGeoInterface(Protocol):
    @property
    def __geo_interface__(self) -> Mapping[str, Any]: ...


class RasterDataset(Protocol):
    def read_masks(self) -> Any: ...


Input = StrPath | ArrayLike | Image | RasterDataset
Polygons = StrPath | HasGeoInterface | Mapping[str, Any] | Sequence[float]


def detect(
    inputs: Input | Iterable[Input] = (),
    model: StrPath | Detector | ModelChooser | None = None,
    *,
    output: StrPath | Sequence[StrPath] | None = (),
    labels: str | None = None,
    classes: str | Sequence[str] | None = None,
    conf: float | None = None,
    gsd: float | None = None,
    bands: Sequence[str | int] = (),
    aoi: Polygons | None = None,
    land: Polygons | None = None,
    ais: StrPath | Sequence[StrPath] | None = None,
    time: str | datetime | None = None,
    tile: int | None = None,
    sea_height: float = 0,
    coco_ids: StrPath | None = None,
    ray: str | None = None,
    stac: str | None = None,
    collection: str | Sequence[str] = (),
    dates: str | date | Sequence[str | date] | None = None,
    append: bool = False,
    device: str = "auto",
) -> Detections:
    """Finds and measures the ships in images and scenes.

    Args:
        inputs: One input or a list: a file, product, folder or pattern, a raster's URL, a STAC
            item or collection as a file or URL, a PIL image, an open rasterio dataset,
            or an RGB or grey array with its bands first or last.
        model: A bundled model's name, a run folder, a model file, or a `Detector`. By default,
            "overhead" or "shore" is chosen for each image; see `model` in the result's `scenes`.
        output: Files to write, each in the format of its suffix, or a folder for images.
        labels: A dataset format, such as "yolo-obb", to fill the output folder with.
        classes: The classes to keep, rename or merge, as in "cargo=bulk+ore carrier,*",
            or a list of such parts.
        conf: The lowest score of a ship, from 0 to 1. By default, the model's own.
        gsd: Metres a pixel, for an image that is not georeferenced.
        bands: Red, green and blue, or one band for grey, by number from 1 or by name.
        aoi: Polygons to search in: a vector file, GeoJSON, anything with `__geo_interface__`,
            or west, south, east and north. An object is in longitude and latitude unless it has
            a `crs`.
        land: Polygons, given like `aoi`, inside which a ship is flagged `on_land`.
        ais: AIS files, or folders of them, to identify the ships from.
        time: The capture time, UTC if it has no zone. Of several scenes, it dates only those
            that have no time of their own.
        tile: The side of a tile, in pixels.
        sea_height: The sea's height above the ellipsoid in metres, for scenes with RPCs.
        coco_ids: A dataset whose image and category ids a .json output uses.
        ray: The address of a Ray cluster to spread the scenes over: "HOST:PORT" or "auto".
        stac: The URL of a STAC API to search, by `collection`, `aoi` and `dates`.
        collection: The collection or collections to search, such as "sentinel-2-l2a".
        dates: Keeps the scenes of a period: "2024-05-01/2024-05-31", "2024-05", "2024-05-01/.."
            or "30d" for the last days. Also a date, or the first and the last as a pair.
        append: Adds to the .gpkg among `output`, and skips the scenes that it holds. The other
            tables and the report then cover all its scenes.
        device: Where the model runs: "cpu", "cuda", or "auto" for CUDA wherever it works.

    Returns:
        The ships of the scenes searched; its `scenes` has them scene by scene.

    Raises:
        IncompleteError: Some inputs failed. The others were written, and are in its `ships`.
        HullsightError: An argument or an output cannot be used, or every input failed.

    Example:
        >>> import hullsight
        >>> ships = hullsight.detect("scene.tif", output="ships.gpkg")
        >>> ships[0]["source"]
        'scene.tif'
    """
    if conf is not None and not 0 <= conf <= 1:
        raise InputError(f"`conf` {conf}: must be from 0 to 1")
    if gsd is not None and not _GSD_RANGE_M[0] <= gsd <= _GSD_RANGE_M[1]:
        raise InputError(f"`gsd` {gsd}: must be from {_GSD_RANGE_M[0]} to {_GSD_RANGE_M[1]} metres")
    if not math.isfinite(sea_height):
        raise InputError(f"`sea_height` {sea_height}: must be a number of metres")
    band_names = tuple(
        filter(None, bands.split(",")) if isinstance(bands, str) else map(str, bands)
    )
    if len(band_names) not in (0, 1, 3):
        raise InputError("`bands` takes one band, or three in the order red, green, blue")
    query = Query(_areas(aoi, "aoi"), DateRange.parse(_joined(dates, "/")) if dates else None)
    sources = _sources(inputs, stac, collection, query)
    models = model if isinstance(model, ModelChooser) else ModelChooser(model, device=device)
    if models.given is not None:
        Tiling(models.given.reach_px, models.given.sampling, tile)
    options = SceneOptions(conf, gsd, band_names, query.aoi, tile, sea_height)
    choice = ClassChoice(_joined(classes, ","), models.classes) if classes else None
    ids = None
    if coco_ids is not None:
        from hullsight.datasets.reading import read_dataset

        ids = read_dataset(coco_ids)
    outputs = Outputs(as_paths(output or ()), sources, options, ids, labels, append)
    ais_paths = as_paths(ais or ())
    if ais_paths:
        from hullsight.ais.reading import check_readable

        check_readable(ais_paths)
    given = {"`aoi`": aoi is not None, "`land`": land is not None, "`ais`": ais_paths}
    needs_location = outputs.geographic or next(filter(given.get, given), None)
    job = SceneJob(
        options,
        classes=choice,
        land=_areas(land, "land"),
        time=parse_time(time) if time else None,
        dates=query.dates,
        needs_time=bool(ais_paths or dates),
        georeferencing_for=needs_location,
        is_only_scene=len(sources) == 1,
        in_series=append or len(sources) > 1,
        with_pictures=outputs.need_pictures,
    )
    pipeline = Pipeline(sources, models, job, ais_paths, ray)
    files = [one for one in (aoi, land, coco_ids) if isinstance(one, str | os.PathLike)]
    return detect_into(outputs, pipeline, [*as_paths(files), *ais_paths])


def _joined(given: object, separator: str) -> str:
    return separator.join(map(str, given)) if isinstance(given, list | tuple) else str(given)


def _sources(
    inputs: object, stac: str | None, collection: str | Sequence[str], query: Query
) -> list[Source]:
    has_inputs = not isinstance(inputs, list | tuple) or bool(inputs)
    if not stac:
        if collection:
            raise InputError("`collection` needs `stac`, the API to search")
        return find_sources(inputs, query)
    if not is_remote(stac) or stac.startswith("s3"):
        raise InputError(f"`stac` {redact_url(stac)}: must be an http or https URL")
    if not (collection and query.aoi and query.dates):
        raise InputError("`stac` needs `collection`, `aoi` and `dates`, such as 2024-05-01/..")
    from hullsight.imagery.stac.catalogues import search

    names = collection.split(",") if isinstance(collection, str) else collection
    given = find_sources(inputs, query) if has_inputs else []
    found = [*given, *search(stac, [name.strip() for name in names], query)]
    return list({source.identity or source: source for source in found}.values())


def _areas(given: Polygons | None, argument: str) -> "Areas | None":
    if given is None:
        return None
    from hullsight.imagery.areas import Areas  # GDAL is slow to load

    return Areas(given, argument)
