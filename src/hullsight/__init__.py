"""Hullsight finds, measures and tracks ships in optical imagery."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from hullsight.core.version import __version__ as __version__

# These libraries report to their makers unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

__all__ = [
    "Detections",
    "HullsightError",
    "IncompleteError",
    "Ships",
    "ablate",
    "check_data",
    "convert_data",
    "demo",
    "detect",
    "evaluate",
    "evaluate_tracks",
    "explain",
    "export",
    "info",
    "iter_track",
    "load_detector",
    "save",
    "serve",
    "split_data",
    "track",
    "train",
    "watch",
]

if TYPE_CHECKING:
    from hullsight.api.ablation import ablate
    from hullsight.api.data import check_data, convert_data, split_data
    from hullsight.api.demonstration import demo
    from hullsight.api.detection import detect
    from hullsight.api.evaluation import evaluate
    from hullsight.api.explanation import explain
    from hullsight.api.models import export, info
    from hullsight.api.tracking import evaluate_tracks, iter_track, track
    from hullsight.api.training import train
    from hullsight.core.errors import HullsightError, IncompleteError
    from hullsight.core.ships import Ships
    from hullsight.inference.loading import load_detector
    from hullsight.outputs.detections import Detections, save
    from hullsight.server.serving import serve
    from hullsight.server.watch.running import watch

_MODULES = {
    "Detections": "outputs.detections",
    "HullsightError": "core.errors",
    "IncompleteError": "core.errors",
    "Ships": "core.ships",
    "ablate": "api.ablation",
    "explain": "api.explanation",
    "check_data": "api.data",
    "convert_data": "api.data",
    "split_data": "api.data",
    "demo": "api.demonstration",
    "detect": "api.detection",
    "evaluate": "api.evaluation",
    "export": "api.models",
    "info": "api.models",
    "evaluate_tracks": "api.tracking",
    "load_detector": "inference.loading",
    "save": "outputs.detections",
    "serve": "server.serving",
    "iter_track": "api.tracking",
    "track": "api.tracking",
    "train": "api.training",
    "watch": "server.watch.running",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> object:
    """Imports on first use, so that `hullsight --help` waits for no library."""
    if name not in _MODULES:
        raise AttributeError(f"module 'hullsight' has no attribute '{name}'")
    return getattr(import_module(f"hullsight.{_MODULES[name]}"), name)
