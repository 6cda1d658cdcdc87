"""Which model searches a scene: the one that was asked for, or the bundled one for its view."""

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from functools import cached_property

from hullsight.imagery.scene import ArrayScene, Scene
from hullsight.inference import views
from hullsight.inference.backends.engines import check_device
from hullsight.inference.detector import Detector
from hullsight.inference.loading import check_loaded, load_detector, read_metadata
from hullsight.models.metadata import locate
from hullsight.util.files import StrPath

VIEWS = "shore", "overhead"
# A larger raster is a mosaic, and would not stay in GDAL's cache between two reads.
_MAX_JUDGED_PIXELS = 64_000_000


def view_of_scene(scene: Scene) -> str:
    if scene.georeference or scene.stated_pixel_m or scene.is_multiband:
        return "overhead"
    if isinstance(scene, ArrayScene):
        return views.view_of(scene.pixels)
    if scene.width * scene.height > _MAX_JUDGED_PIXELS:
        return "overhead"
    return views.view_of(scene.read(scene.extent, (views.SIDE_PX,) * 2).pixels)


class ModelChooser:
    """Without a `model`, `load` is called once for each view, when a scene first needs it."""

    def __init__(
        self,
        model: StrPath | Detector | None,
        load: Callable[[StrPath], Detector] | None = None,
        device: str = "auto",
    ) -> None:
        check_device(device)
        if model is not None and not isinstance(model, str | os.PathLike):
            check_loaded(device)
        self.model, self.device = model, device
        self._load = load or (lambda name: load_detector(name, device))
        self.given = self._load(model) if isinstance(model, str | os.PathLike) else model
        self._loaded: dict[str, Detector] = {}
        self._lock = threading.Lock()

    def choose(self, scene: Scene) -> tuple[str | None, Detector]:
        """The name is that of the bundled model, or None for the given one."""
        if self.given is not None:
            return None, self.given
        view = view_of_scene(scene)
        with self._lock:
            if view not in self._loaded:
                self._loaded[view] = self._load(view)
        return view, self._loaded[view]

    @property
    def thread_safe(self) -> bool:
        return self.given is None or self.given.thread_safe

    @property
    def classes(self) -> Sequence[str]:
        """Every name that a ship may get."""
        if self.given is not None:
            return self.given.classes
        names = (name for view in VIEWS for name in read_metadata(locate(view)).classes)
        return list(dict.fromkeys(names))

    @cached_property
    def identity(self) -> str:
        if self.given is not None:
            return self.given.identity
        files = views.CLASSIFIER, *map(locate, VIEWS)
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
