"""Running the detection pipeline into its outputs, and saving its result again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from hullsight.core.errors import IncompleteError, InputError, OutputError
from hullsight.core.geometry import Flags, Indices
from hullsight.core.ships import Ships, Value
from hullsight.outputs.targets import locked
from hullsight.outputs.writing import Outputs
from hullsight.scenes.options import SceneResult
from hullsight.scenes.pipeline import Pipeline
from hullsight.scenes.resume import cache_beside
from hullsight.util.files import StrPath, as_paths

_SCENE_INDEX = "scene_index"


@dataclass(frozen=True)
class _Run:
    results: Sequence[SceneResult]
    outputs: Outputs
    other_inputs: Sequence[Path]


@dataclass(frozen=True, eq=False, repr=False)
class Detections(Ships):
    """The ships of all scenes together. A selection of them can still be drawn and saved."""

    _run: _Run = _Run((), Outputs(), ())

    if TYPE_CHECKING:
        # Not on `Ships`, where overloads would make a selection by an untyped mask untyped too.
        @overload
        def __getitem__(self, key: Flags | Indices | list[int] | slice) -> Self: ...
        @overload
        def __getitem__(self, key: int) -> dict[str, Value]: ...
        @overload
        def __getitem__(self, key: str) -> NDArray[Any]: ...
        def __getitem__(self, key: Any) -> Any: ...

    @cached_property
    def scenes(self) -> list[SceneResult]:
        """These ships scene by scene, with the scenes that have none."""
        indices = self.column(_SCENE_INDEX).astype(np.intp)
        ends = np.bincount(indices, minlength=len(self._run.results)).cumsum()
        rows, ships = np.split(np.argsort(indices, kind="stable"), ends), Ships.concatenate([self])
        is_whole = len(self) == sum(len(result.ships) for result in self._run.results)
        return [
            replace(result, ships=ships[chosen], repeats=result.repeats if is_whole else None)
            for result, chosen in zip(self._run.results, rows, strict=False)
        ]

    def save(self, output: StrPath | Sequence[StrPath], *, labels: str | None = None) -> None:
        """Writes these ships; see `hullsight.save`."""
        save(self, output, labels=labels)


def save(ships: Ships, output: StrPath | Sequence[StrPath], *, labels: str | None = None) -> None:
    """Writes ships in any of the formats of `detect`.

    Args:
        ships: Any `Ships`. Images, reports and datasets need a result of `detect`, or a
            selection of one.
        output: A file or several, each in the format of its suffix, or a folder for images.
        labels: A dataset format, such as "yolo-obb", to fill a new folder with in place of images.

    Example:
        >>> import hullsight
        >>> ships = hullsight.detect("scene.tif")
        >>> hullsight.save(ships[ships["length_m"] > 100], ["large.gpkg", "large.png"])
    """
    run = ships._run if isinstance(ships, Detections) else Detections._run
    outputs = replace(run.outputs, paths=as_paths(output), labels=labels, append=False)
    if outputs.geographic and None in ships.footprints:
        raise OutputError(
            f"{outputs.geographic}: needs georeferenced ships; a .csv holds ships in pixels"
        )
    outputs.check(run.other_inputs)
    with locked(outputs.paths):
        outputs.write(ships.scenes if isinstance(ships, Detections) else (), ships)


def detect_into(outputs: Outputs, pipeline: Pipeline, other_inputs: Sequence[Path]) -> Detections:
    """If some inputs fail, the others are still written, and then `IncompleteError` is raised."""
    outputs.check(other_inputs)
    with locked(outputs.paths), cache_beside(outputs.paths[0] if outputs.paths else None) as cache:
        held, results, failures = pipeline.run(cache, outputs.held_scenes())
        causes = list(dict.fromkeys(failures))
        # A night without a new scene is no error.
        if not results and not held and (failures or not outputs.append):
            raise InputError("\n".join(causes) or "no scene lies within `aoi` and `dates`")
        outputs.write([*held, *results])
    ships = Ships.concatenate(
        [result.ships.with_details(**{_SCENE_INDEX: index}) for index, result in enumerate(results)]
    )
    detections = Detections(**vars(ships), _run=_Run(results, outputs, other_inputs))
    if failures:
        summary = f"{len(failures)} of {len(pipeline.sources)} inputs failed; the others are done"
        raise IncompleteError("\n".join([*causes, summary]), detections)
    return detections
