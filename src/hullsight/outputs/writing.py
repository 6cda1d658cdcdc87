"""Choosing each output's writer by its extension."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hullsight.datasets.dataset import Dataset
from hullsight.errors import OutputError
from hullsight.outputs import pictures
from hullsight.outputs.coco_results import write_coco_results
from hullsight.outputs.geojson import write_geojson
from hullsight.outputs.kml import write_kml
from hullsight.outputs.layers import layers_of
from hullsight.outputs.spreadsheet import write_csv
from hullsight.scenes.survey import Findings, Survey

log = logging.getLogger(__name__)

GEOGRAPHIC = (".gpkg", ".geojson", ".kml")
_TABLES = (*GEOGRAPHIC, ".csv", ".json")
_ONE_LAYER_A_FILE = {".csv": write_csv, ".geojson": write_geojson}


@dataclass(frozen=True)
class Outputs:
    """Where a job's results go. `scenes` are all of its inputs' paths, in order."""

    paths: Sequence[Path]
    scenes: Sequence[Path]
    survey: Survey
    classes: Sequence[str] = ()
    coco_ids: Dataset | None = None

    @property
    def geographic(self) -> Path | None:
        return next((path for path in self.paths if path.suffix.lower() in GEOGRAPHIC), None)

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuses, before any work, a format that we lack and an output that is also an input."""
        protected = {path.resolve() for path in inputs}
        for path in self.paths:
            if path.suffix.lower() not in (*_TABLES, *pictures.SUFFIXES, "") and not path.is_dir():
                known = ", ".join((*_TABLES, *pictures.SUFFIXES))
                raise OutputError(f"{path}: unknown format; use {known}, or a folder for pictures")
            for file in [path] if _is_table(path) else pictures.picture_paths(path, self.scenes):
                if file.resolve() in protected:
                    raise OutputError(f"{file}: is one of the inputs; write to another name")

    def write(self, findings: Sequence[Findings]) -> None:
        layers = layers_of(findings)
        for path in self.paths:
            suffix = path.suffix.lower()
            if not _is_table(path):
                paths = dict(
                    zip(self.scenes, pictures.picture_paths(path, self.scenes), strict=True)
                )
                for found in findings:
                    pictures.write_picture(paths[found.source.path], found, self.survey)
            elif suffix == ".json":
                images = [(found.source.path, found.ships) for found in findings]
                write_coco_results(path, images, self.classes, self.coco_ids)
            elif suffix == ".kml":
                write_kml(path, layers)
            elif suffix == ".gpkg":
                from hullsight.outputs.geopackage import write_geopackage  # GDAL is slow to load

                write_geopackage(path, layers)
            else:
                _ONE_LAYER_A_FILE[suffix](path, layers[0])
                for layer in layers[1:]:
                    _ONE_LAYER_A_FILE[suffix](layer.path_beside(path), layer)
                    log.info("Wrote %s", layer.path_beside(path))
            log.info("Wrote %s", path)


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES
