"""Giving each output to its writer, and the checks that keep them off the inputs."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from hullsight.core.errors import OutputError
from hullsight.core.ships import Ships
from hullsight.outputs.coco_results import is_coco_index
from hullsight.outputs.csv_file import is_other_csv
from hullsight.outputs.formats import DATASET, GEOPACKAGE, IMAGES, WRITERS, Content, Request, Writer
from hullsight.outputs.labels import check_label_output
from hullsight.outputs.layers import layers_of
from hullsight.outputs.targets import (
    check_suffix,
    existing,
    input_error,
    is_in_input_folder,
    refuse_inputs,
)
from hullsight.scenes.options import SceneResult

log = logging.getLogger(__name__)


class Outputs(Request):
    @property
    def geographic(self) -> Path | None:
        return next((path for path, one in self._writers.items() if one.needs_location), None)

    @property
    def need_pictures(self) -> bool:
        """A GeoPackage that grows keeps them for later reports."""
        return self.append or self._show_pictures

    def held_scenes(self) -> list[SceneResult]:
        """Those of the GeoPackage that is appended to."""
        if not self.append:
            return []
        from hullsight.outputs.geopackage.reading import read_scenes  # GDAL is slow to load

        return read_scenes(self._written_by(GEOPACKAGE)[0], self._show_pictures)

    def check(self, other_inputs: Iterable[Path] = ()) -> None:
        """Refuses, before any work, an unknown format and an output that is also an input."""
        if self.append and len(self._written_by(GEOPACKAGE)) != 1:
            raise OutputError("`append` needs one .gpkg as an `output`")
        list(existing(self.paths))  # refuses a name that the file system cannot take
        if self.labels:
            check_label_output(self._written_by(DATASET), self.labels, self.sources)
        replaced: list[Path] = []
        for path, writer in self._writers.items():
            if path.suffix and not path.is_dir():
                check_suffix(path, WRITERS, ", or a folder for images")
            if writer.needs_images and not self.sources and not self.append:
                raise OutputError(f"{path}: needs the ships' images; save what `detect` returned")
            replaced += existing(writer.files(path, self))
        if not replaced:
            return
        others = list(other_inputs)
        refuse_inputs(replaced, [*others, *(file for one in self.sources for file in one.files())])
        reads_json = self.coco_ids or any(source.identity for source in self.sources)
        for file in replaced:
            # A folder of AIS or labels may hold an earlier result too, which can be replaced.
            is_data = is_other_csv(file) and is_in_input_folder(file, others)
            if is_data or (reads_json and is_coco_index(file)):
                raise input_error(file)

    def write(self, results: Sequence[SceneResult], ships: Ships | None = None) -> None:
        """Tables list `ships`: by default, those of `results` in turn."""
        if ships is None:
            ships = Ships.concatenate([result.ships for result in results])
        if self._show_pictures:
            from hullsight.outputs.report.page import with_pictures

            results = [with_pictures(result, self.options) for result in results]
        content = Content(layers_of(ships, results), ships, results, self)
        for path, writer in sorted(self._writers.items(), key=lambda item: item[1].order):
            if content.searched or writer is not IMAGES:
                writer.write(path, content)
                log.info("Wrote %s", path)

    @property
    def _writers(self) -> dict[Path, Writer]:
        for_folders = DATASET if self.labels else IMAGES
        return {path: WRITERS.get(path.suffix.lower(), for_folders) for path in self.paths}

    @property
    def _show_pictures(self) -> bool:
        return any(writer.needs_pictures for writer in self._writers.values())

    def _written_by(self, writer: Writer) -> list[Path]:
        return [path for path, one in self._writers.items() if one is writer]
