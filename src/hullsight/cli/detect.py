import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

import hullsight
from hullsight.cli.options import MODEL_HELP, Classes, Confidence, InferenceDevice
from hullsight.cli.table import format_table
from hullsight.core.errors import IncompleteError

if TYPE_CHECKING:
    from hullsight.api.detection import Detections

log = logging.getLogger(__name__)

_NOTES = {
    "unmatched": "silent",
    "flagged": "flagged and not counted",
    "hidden": "AIS vessels under cloud",
    "missed": "AIS vessels not seen",
}
_MODEL_HELP = f"{MODEL_HELP} Default: overhead or shore, whichever suits each image."
_OUTPUT_HELP = (
    "By extension: .gpkg, .geojson, .kml, .csv, .html (a report), .json (COCO results), .png or "
    ".jpg; or a folder for images. May be repeated."
)


def detect(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            help="Images, products, folders, patterns, URLs, STAC items or collections."
        ),
    ] = None,
    model: Annotated[str | None, typer.Option("--model", "-m", help=_MODEL_HELP)] = None,
    output: Annotated[list[Path] | None, typer.Option("--output", "-o", help=_OUTPUT_HELP)] = None,
    labels: Annotated[
        str | None,
        typer.Option(
            help="Fill the -o folder with a dataset to correct: yolo, yolo-obb, coco, voc, dota."
        ),
    ] = None,
    classes: Classes = None,
    conf: Confidence = None,
    gsd: Annotated[float | None, typer.Option(help="Metres a pixel, for a plain image.")] = None,
    bands: Annotated[str, typer.Option(help="Red, green and blue by number or name: 3,2,1.")] = "",
    aoi: Annotated[
        str | None, typer.Option(help="Look only inside a vector file, or W,S,E,N.")
    ] = None,
    land: Annotated[Path | None, typer.Option(help="Flag ships inside these polygons.")] = None,
    ais: Annotated[
        list[Path] | None, typer.Option(help="AIS as NMEA or CSV, or a folder. May be repeated.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(help="Capture time, ISO 8601; UTC if no zone.")
    ] = None,
    tile: Annotated[int | None, typer.Option(help="Tile side in pixels. Default: 1728.")] = None,
    sea_height: Annotated[float, typer.Option(help="Metres above the ellipsoid, for RPCs.")] = 0,
    coco_ids: Annotated[Path | None, typer.Option(help="A dataset whose COCO ids to use.")] = None,
    ray: Annotated[str | None, typer.Option(help="A Ray cluster's address.")] = None,
    stac: Annotated[str | None, typer.Option(help="A STAC API to search.")] = None,
    collection: Annotated[
        list[str] | None, typer.Option(help="A collection of that API. May be repeated.")
    ] = None,
    dates: Annotated[
        str | None, typer.Option(help="Only scenes of FROM/TO, 2024-05, 2024-05-01/.. or 30d.")
    ] = None,
    append: Annotated[
        bool, typer.Option("--append", help="Add to the .gpkg, and skip the scenes that it holds.")
    ] = False,
    device: InferenceDevice = "auto",
) -> None:
    """Find and measure the ships in images and scenes."""
    if not inputs and not stac and not collection:
        raise typer.BadParameter("give images, or a catalogue with --stac", param_hint="INPUTS")
    # In MB. With a small block cache, the library need not reopen a large raster to free memory.
    os.environ.setdefault("GDAL_CACHEMAX", "192")
    try:
        ships = hullsight.detect(
            inputs or (),
            model,
            output=output or (),
            labels=labels,
            classes=classes,
            conf=conf,
            gsd=gsd,
            bands=bands,
            aoi=aoi,
            land=land,
            ais=ais,
            time=time,
            tile=tile,
            sea_height=sea_height,
            coco_ids=coco_ids,
            ray=ray,
            stac=stac,
            collection=",".join(collection or ()),
            dates=dates,
            append=append,
            device=device,
        )
    except IncompleteError as error:
        print_ships(cast("Detections", error.ships), () if output else None)
        raise
    print_ships(ships, () if output else None)


def print_ships(ships: "Detections", fields: Sequence[str] | None) -> None:
    """A count, and a table of the given fields; None means all but the ids."""
    from hullsight.core.status import status_of

    rows = list(ships)
    not_seen = [row for scene in ships.scenes for row in scene.not_seen or ()]
    counts = Counter(map(status_of, [*rows, *not_seen]))
    counted = _counted(len(rows) - counts["flagged"], "ship")
    notes = [f"{note}: {counts[status]}" for status, note in _NOTES.items() if counts[status]]
    log.info("; ".join([f"{counted} in {_counted(len(ships.scenes), 'image')}", *notes]))
    if rows and fields != ():
        print(_table(rows, fields))
    if not_seen and fields is None:
        print(f"\nAIS vessels that were not seen:\n{_table(not_seen, None)}")


def _table(rows: Sequence[Mapping[str, object]], fields: Sequence[str] | None) -> str:
    names = fields or [name for name in rows[0] if name not in ("ship_id", "scene_id")]
    return format_table([{name: row[name] for name in names} for row in rows])


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
