"""A job on an image or a scene."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from hullsight.api.detection import detect
from hullsight.core.errors import InputError
from hullsight.core.ships import Ships
from hullsight.core.times import format_time, parse_time
from hullsight.datasets.dataset import Sample
from hullsight.datasets.writing import FORMATS
from hullsight.imagery.sources import Source
from hullsight.outputs.coco_results import write_coco_results
from hullsight.outputs.csv_file import write_csv
from hullsight.outputs.formats import WRITERS, Content
from hullsight.outputs.images import write_image
from hullsight.outputs.labels import labels_of
from hullsight.outputs.layers import NOT_SEEN, layers_of
from hullsight.scenes import ground
from hullsight.scenes.model_choice import ModelChooser
from hullsight.scenes.options import SceneOptions, SceneResult
from hullsight.server import tiles
from hullsight.server.schemas import (
    AisMatches,
    Identity,
    Job,
    NotFoundError,
    Selection,
    Ship,
    to_items,
    to_ships,
)

_SHAPE_FIELDS = ("box", "hull", "has_bow", "length_m", "heading_deg", "lon", "lat")


class ImageJob:
    def __init__(self, job: Job, upload: Path) -> None:
        self._job, self._source = job, Source(upload)
        self._options = SceneOptions(None, job.gsd, tuple(job.bands))
        self._pyramid = upload.parents[1] / "view.tif"
        self.ais_folder = upload.parents[1] / "ais"

    def run(self, models: ModelChooser, conf: float) -> tuple[list[Ship], str | None]:
        """The ships from `conf` up, and the name of the model if that was chosen."""
        job = self._job
        # With an output, a scene that a restart interrupted is resumed.
        found = self._pyramid.with_name("found.csv")
        ships = detect(
            self._source.path, models, output=found, conf=conf, gsd=job.gsd, bands=job.bands
        )
        with self._options.open(self._source) as scene:
            tiles.write_rgb(scene, self._pyramid, as_pyramid=True)
            job.width, job.height = scene.width, scene.height
            job.georeferenced = scene.georeference is not None
        tables = [
            suffix[1:]
            for suffix, writer in WRITERS.items()
            if not writer.needs_images and (job.georeferenced or not writer.needs_location)
        ]
        job.formats = [*tables, "png", "jpg", *FORMATS]
        return to_items(ships), ships.scenes[0].model

    def reshape(self, ship: Ship, drawn: Ship) -> Ship:
        """The ship with the drawn shape, measured on the ground."""
        (measured,) = to_items(self._measure([drawn]).ships)
        return ship.model_copy(update={name: getattr(measured, name) for name in _SHAPE_FIELDS})

    def tile(self, level: int, column: int, row: int) -> bytes:
        return tiles.map_tile(self._pyramid, level, column, row)

    def thumbnail(self, ship: Ship) -> bytes:
        return tiles.thumbnail(self._pyramid, ship.box)

    def check_ais(self, file: Path, time: datetime | None, fallback: datetime | None) -> datetime:
        """Reads an AIS file through, and returns the time to match it at."""
        with self._options.open(self._source) as scene:
            if scene.georeference is None:
                raise InputError(f"{self._job.name}: is not georeferenced, which AIS needs")
            time = time or scene.captured or fallback or scene.stamped
            if time is None:
                raise InputError(
                    f"{self._job.name}: does not say when it was captured; give `time`"
                )
            empty = ground.measure(Ships.of(), scene)
        self._identify(SceneResult(self._source, scene.width, scene.height, empty, time), [file])
        return time

    def matches(self, ships: Sequence[Ship]) -> AisMatches:
        if not self._job.ais:
            raise NotFoundError("this job has no AIS")
        kept = Selection().confident(ships, self._job)
        result = self._result(kept)
        identities = [
            Identity.model_validate({**row, "id": ship.id})
            for ship, row in zip(kept, result.ships, strict=True)
        ]
        return AisMatches(ships=identities, not_seen=result.not_seen or [])

    def write(self, ships: Sequence[Ship], selection: Selection, path: Path) -> None:
        """AIS is matched before filtering, or a hidden ship's vessel would count as not seen."""
        kept = selection.confident(ships, self._job)
        result = self._result(kept)
        shown = result.ships[np.array([selection.shows(ship) for ship in kept], bool)]
        ids = [ship.id for ship in kept if selection.shows(ship)]
        if path.suffix != ".json" and not WRITERS[path.suffix].needs_images:
            layer, *others = layers_of(shown, [result])
            id_type = layer.fields.get("ship_id", int)
            rows = [{**row, "ship_id": id_type(n)} for row, n in zip(layer.rows, ids, strict=True)]
            layer = replace(layer, fields={**layer.fields, "ship_id": id_type}, rows=rows)
            if path.stem.endswith(f".{NOT_SEEN}"):
                write_csv(path, next(one for one in others if one.name == NOT_SEEN))
            else:
                WRITERS[path.suffix].write(path, Content([layer, *others]))
        elif path.suffix == ".json":
            write_coco_results(path, [(Path(self._job.name), shown)], self._job.model.classes, None)
            entries = zip(json.loads(path.read_bytes()), ids, strict=True)
            path.write_text(json.dumps([{**entry, "ship_id": n} for entry, n in entries]))
        else:
            names = [
                f"#{n} {row['name'] or row['class']}" for row, n in zip(shown, ids, strict=True)
            ]
            write_image(path, replace(result, ships=shown.with_details(name=names)), self._options)

    def samples(self, ships: Sequence[Ship], selection: Selection, folder: Path) -> list[Sample]:
        job, path = self._job, self._source.path
        if job.bands:  # a dataset cannot name bands, so its image holds only the chosen ones
            path = folder / f"{path.stem}.tif"
            with self._options.open(self._source) as scene:
                tiles.write_rgb(scene, path, as_pyramid=False)
        labels = labels_of(to_ships(selection.confident(ships, job)))
        return [Sample(path, job.width, job.height, labels)]

    def _measure(self, ships: Sequence[Ship]) -> SceneResult:
        job = self._job
        with self._options.open(self._source) as scene:
            measured = ground.measure(to_ships(ships), scene)
            time = parse_time(job.time_utc) if job.time_utc else scene.captured
        measured = measured.with_details(source=job.name, time_utc=time and format_time(time))
        return SceneResult(self._source, job.width, job.height, measured, time)

    def _result(self, ships: Sequence[Ship]) -> SceneResult:
        result = self._measure(ships)
        if not self._job.ais:
            return result
        return self._identify(result, sorted(self.ais_folder.glob("*/*")))

    def _identify(self, result: SceneResult, files: Sequence[Path]) -> SceneResult:
        from hullsight.scenes.identification import identify  # SciPy is slow to load

        (result,) = identify([result], files, self._options)
        not_seen = [{**row, "source": self._job.name} for row in result.not_seen or ()]
        return replace(result, not_seen=not_seen)
