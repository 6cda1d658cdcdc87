"""The models that jobs can name."""

from collections.abc import Sequence
from pathlib import Path

from hullsight.core.errors import InputError
from hullsight.inference.detector import Detector, NetworkDetector
from hullsight.inference.loading import load_detector
from hullsight.models.metadata import bundled_names
from hullsight.scenes.model_choice import VIEWS
from hullsight.server.schemas import ModelChoice
from hullsight.util.files import StrPath


class ModelList:
    """The bundled ones, those that the server was given, and those that it has trained."""

    def __init__(self, given: Sequence[StrPath], device: str) -> None:
        self._device = device
        self._loaded: dict[str, tuple[str, Detector]] = {}
        for name in bundled_names():
            self.add(name, name)
        for model in given:
            name = Path(model).resolve().stem
            self.add(f"{name}-{len(self._loaded)}" if name in self._loaded else name, model)

    def names(self) -> list[str]:
        return list(self._loaded)

    def add(self, name: str, source: StrPath) -> None:
        if name in self._loaded:
            raise InputError(f"the server was given another model called {name}")
        self._loaded[name] = str(source), load_detector(str(source), self._device)

    def remove(self, name: str) -> None:
        del self._loaded[name]

    def source(self, name: str) -> str:
        return self._entry(name)[0]

    def detector(self, name: str) -> Detector:
        return self._entry(name)[1]

    def choice(self, name: str) -> ModelChoice:
        one = self.detector(name)
        return ModelChoice(name=name, classes=list(one.classes), confidence=one.confidence)

    def measures_hulls(self, name: str) -> bool:
        _, detector = self._loaded.get(name, (None, None))
        if isinstance(detector, NetworkDetector):
            return detector.metadata.architecture.hulls
        return getattr(detector, "oriented", False)

    def view(self, name: str) -> str:
        _, detector = self._loaded.get(name, (None, None))
        if isinstance(detector, NetworkDetector):
            return detector.metadata.view
        return name if name in VIEWS else "unknown"

    def _entry(self, name: str) -> tuple[str, Detector]:
        if entry := self._loaded.get(name):
            return entry
        raise InputError(f"the server no longer offers the model {name}")
