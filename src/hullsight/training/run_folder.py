"""The files of a training run. Each is replaced in one step, so a kill leaves none half-written."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from hullsight.core.errors import OutputError, TrainingError, validating
from hullsight.evaluation.outcome import COMPARISON_NAME, PROGRESS_NAME, Outcome, RunProgress, Stage
from hullsight.models.metadata import BEST_NAME, EXPORT_NAME, LAST_NAME, MAX_MODEL_MB
from hullsight.training.config import RunConfig
from hullsight.training.data.mining import HardNegative
from hullsight.util.csv_dialect import csv_text
from hullsight.util.files import (
    MAX_JSON_MB,
    STAGING_PREFIX,
    read_bytes,
    require_unused_folder,
    write_bytes,
    write_text,
)
from hullsight.util.settings import read_yaml

EpochRow = dict[str, float]
HISTORY_KEY = "hullsight_history"
_LOCK_NAME = ".lock"
_FALSE_POSITIVES = TypeAdapter(list[HardNegative])


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.csv"
        self.tensorboard = path / "tensorboard"
        self.curves = path / "curves.png"
        self.batch_image = path / "batch.jpg"
        self.false_positives = path / "false-alarms.json"
        self.progress = path / PROGRESS_NAME
        self.comparison = path / COMPARISON_NAME
        self.last = path / LAST_NAME
        self.best = path / BEST_NAME
        self.rejected = path / "rejected.safetensors"
        self.export = path / EXPORT_NAME

    @property
    def start(self) -> Path | None:
        """The run's copy of its starting model, whose own file may be replaced or removed."""
        return next(self.path.glob("start.*"), None)

    def keep_start(self, parent: Path) -> None:
        write_bytes(self.path / f"start{parent.suffix}", read_bytes(parent, MAX_MODEL_MB))

    def require_unused(self) -> None:
        if self.config.exists():
            raise TrainingError(f"{self.path}: holds a run; add `resume`, or choose a new folder")
        require_unused_folder(self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps a second trainer out, and clears what a killed one left."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / _LOCK_NAME).acquire(timeout=0)
        except Timeout as error:
            raise TrainingError(f"{self.path}: another process is training here") from error
        except OSError as error:
            raise OutputError(f"{self.path}: cannot write: {error.strerror}") from error
        with lock:
            for leftover in self.path.glob(f"{STAGING_PREFIX}*"):
                shutil.rmtree(leftover)
            yield

    def read_config(self) -> RunConfig:
        with validating(self.config):
            return RunConfig.model_validate(read_yaml(self.config))

    def write_config(self, config: RunConfig) -> None:
        settings = config.model_dump(mode="json")
        write_text(self.config, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))

    def read_false_positives(self) -> list[HardNegative]:
        with validating(self.false_positives):
            return _FALSE_POSITIVES.validate_json(read_bytes(self.false_positives, MAX_JSON_MB))

    def write_false_positives(self, found: list[HardNegative]) -> None:
        write_bytes(self.false_positives, _FALSE_POSITIVES.dump_json(found, indent=1))

    def write_progress(self, stage: Stage, fraction: float) -> None:
        write_text(self.progress, RunProgress(stage=stage, fraction=fraction).model_dump_json())

    def write_outcome(self, outcome: Outcome) -> None:
        write_text(self.comparison, outcome.model_dump_json(indent=1))

    def write_metrics(self, history: Sequence[EpochRow]) -> None:
        names = list({name: None for row in history for name in row})
        rows = ([f"{row[name]:.6g}" if name in row else "" for name in names] for row in history)
        write_text(self.metrics, csv_text([names, *rows]))


def history_properties(history: Sequence[EpochRow]) -> dict[str, str]:
    return {HISTORY_KEY: json.dumps(history)}
