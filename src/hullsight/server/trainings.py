"""Fine-tuning on a collection's reviewed files, and offering the models that come of it.

Each training has a folder under `trainings/` in the job folder, with its record and its run.
"""

import logging
import secrets
import shutil
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError

from hullsight.core.errors import HullsightError, InputError, needs_extra
from hullsight.core.times import format_time
from hullsight.evaluation.outcome import (
    COMPARISON_NAME,
    MIN_IMAGES,
    PROGRESS_NAME,
    Outcome,
    RunProgress,
)
from hullsight.models.metadata import EXPORT_NAME
from hullsight.server.downloads import write_jobs_dataset
from hullsight.server.jobs import JobService, safe_stem
from hullsight.server.messages import describe
from hullsight.server.schemas import BusyError, Job, NotFoundError, NotReadyError, Selection
from hullsight.util.files import write_text

log = logging.getLogger(__name__)

_COMMAND = (sys.executable, "-P", "-m", "hullsight.server.training_process")
_RECORD_NAME = "training.json"
_INTERNAL_ERROR = "training ended unexpectedly, perhaps for lack of memory; see the server's log"
_OWN_BOXES = "The boxes that you left as they were are the starting model's, which flatters it."


class Training(BaseModel):
    id: str
    name: str = Field(description="The new model's.")
    parent: str = Field(description="The model that it starts from.")
    collection: str
    files: int
    left_out: list[str] = Field(description="Reviewed files of another view than the parent's.")
    created_utc: str
    status: Literal["running", "done", "failed", "cancelled"] = "running"
    stage: str = "preparing"
    progress: float = 0
    error: str | None = None
    outcome: Outcome | None = None
    offered: bool = Field(default=False, description="Whether jobs can name the model.")


class TrainingService:
    """One training runs at a time, in a process of its own."""

    def __init__(self, jobs: JobService) -> None:
        self._jobs, self._folder = jobs, jobs.store.folder / "trainings"
        self._lock = threading.RLock()
        self._trainings: dict[str, Training] = {}
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        for path in self._folder.glob(f"*/{_RECORD_NAME}"):
            try:
                training = Training.model_validate_json(path.read_bytes())
            except (OSError, ValidationError):
                log.warning("%s: cannot be read, so its model is not offered", path)
                continue
            self._trainings[training.id] = training
            if training.status == "running":
                self._interrupt(training)
                self._remove_work(training)
            elif training.status == "done":
                self._offer(training)
        return self

    def __exit__(self, *_: object) -> None:
        for training in self.trainings():
            self._interrupt(self._get(training.id))
        if self._thread:
            self._thread.join(10)

    def trainings(self) -> list[Training]:
        """Oldest first."""
        with self._lock:
            found = [self._with_progress(one) for one in self._trainings.values()]
        return sorted(found, key=lambda one: datetime.fromisoformat(one.created_utc))

    def start(self, collection: str) -> Training:
        with needs_extra("train", "Training"):
            if not find_spec("torch"):  # the server itself is spared the import
                raise ModuleNotFoundError(name="torch")
        reviewed = [
            self._jobs.present(job)
            for job in self._jobs.collection(collection)
            if job.reviewed and job.status == "done"
        ]
        _require_images(reviewed)
        with self._lock:
            if any(one.status == "running" for one in self._trainings.values()):
                raise BusyError("a model is being trained already; wait for it, or cancel it")
            parent = self._parent(reviewed)
            views = (self._jobs.models.view(parent), "unknown")
            used = [job for job in reviewed if self._jobs.models.view(job.model.name) in views]
            _require_images(used, f" of the view that {parent} is for")
            training = Training(
                id=secrets.token_hex(8),
                name=self._free_name(f"{parent}-{safe_stem(collection).strip('_')}"),
                parent=parent,
                collection=collection,
                files=len(used),
                left_out=[job.name for job in reviewed if job not in used],
                created_utc=format_time(datetime.now(UTC)),
            )
            self._save(training)
            self._trainings[training.id] = training
            self._thread = threading.Thread(target=self._run, args=(training, used), daemon=True)
            self._thread.start()
            return training.model_copy()

    def cancel(self, training_id: str) -> Training:
        training = self._get(training_id)
        self._end(training, "cancelled")
        return training

    def delete(self, training_id: str) -> None:
        with self._lock:
            training = self.cancel(training_id)
            if training.offered:
                self._jobs.models.remove(training.name)
            del self._trainings[training_id]
            shutil.rmtree(self._folder / training_id, ignore_errors=True)

    def model_file(self, training_id: str) -> tuple[Path, str]:
        training = self._get(training_id)
        if not training.offered:
            raise NotReadyError("this training has no model to offer")
        return self._run_folder(training) / EXPORT_NAME, f"{training.name}.onnx"

    def _get(self, training_id: str) -> Training:
        if training := self._trainings.get(training_id):
            return training
        raise NotFoundError("no such training")

    def _run_folder(self, training: Training) -> Path:
        return self._folder / training.id / "run"

    def _parent(self, jobs: Sequence[Job]) -> str:
        """The commonest model. One that has learnt this collection gives way to its own parent,
        or the images that are held out would not be new to it."""
        parents = {
            one.name: one.parent
            for one in self._trainings.values()
            if one.collection == jobs[0].collection
        }
        ((name, _),) = Counter(parents.get(j.model.name, j.model.name) for j in jobs).most_common(1)
        return name

    def _free_name(self, stem: str) -> str:
        """Nor one that a job still bears, though its model was deleted."""
        taken = {*self._jobs.models.names(), *(job.model.name for job in self._jobs.jobs())}
        taken |= {one.name for one in self._trainings.values() if one.status == "done"}
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if name not in taken)

    def _with_progress(self, training: Training) -> Training:
        if training.status == "running":
            with suppress(OSError):  # the first seconds have none
                text = (self._run_folder(training) / PROGRESS_NAME).read_bytes()
                found = RunProgress.model_validate_json(text)
                training.stage, training.progress = found.stage, found.fraction
        return training.model_copy()

    def _run(self, training: Training, jobs: Sequence[Job]) -> None:
        try:
            if outcome := self._train(training, jobs):
                self._end(training, "done", outcome=outcome)
        except (HullsightError, OSError) as error:
            self._end(training, "failed", describe(error, self._jobs.store.folder))
        except Exception:  # the page must not wait for ever
            log.exception("Training %s failed", training.name)
            self._end(training, "failed", "an internal error; the server's log has more")
        finally:
            self._remove_work(training)

    def _train(self, training: Training, jobs: Sequence[Job]) -> Outcome | None:
        """None if it was ended before its process began."""
        run, parent = self._run_folder(training), self._jobs.models.source(training.parent)
        folder = run.with_name(safe_stem(training.collection) + "-dataset")
        samples = write_jobs_dataset(self._jobs, jobs, folder, "coco", Selection())
        _require_count(sum(bool(sample.labels) for sample in samples))
        with self._lock:
            if training.status != "running":
                return None
            # In a session of its own, Ctrl+C reaches only the server, which then ends it.
            process = self._process = subprocess.Popen(
                [*_COMMAND, folder, parent, run],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        with process:
            assert process.stdout
            refusal = process.stdout.read().decode(errors="replace").strip()
            if process.wait():
                raise InputError(refusal or _INTERNAL_ERROR)
        outcome = Outcome.model_validate_json((run / COMPARISON_NAME).read_bytes())
        if any(job.model.name == training.parent for job in jobs):
            outcome.caveats.append(_OWN_BOXES)
        return outcome

    def _interrupt(self, training: Training) -> None:
        self._end(training, "failed", "the server was stopped before it finished; train again")

    def _end(
        self,
        training: Training,
        status: Literal["done", "failed", "cancelled"],
        error: str | None = None,
        outcome: Outcome | None = None,
    ) -> None:
        """Only the first end counts: a cancelled process also fails."""
        with self._lock:
            if training.status != "running":
                return
            if self._process:
                self._process.kill()
            self._process = None
            training.status, training.error, training.outcome = status, error, outcome
            self._offer(training)
            try:
                self._save(training)
            except HullsightError as failure:  # it is still offered until a restart
                log.error("%s", failure)

    def _offer(self, training: Training) -> None:
        outcome, training.offered = training.outcome, False
        if outcome is None or outcome.verdict == "worse" or outcome.reverted:
            return
        training.error = None
        try:
            self._jobs.models.add(training.name, self._run_folder(training))
            training.offered = True
        except HullsightError as error:
            training.error = describe(error, self._jobs.store.folder)

    def _save(self, training: Training) -> None:
        write_text(self._folder / training.id / _RECORD_NAME, training.model_dump_json())

    def _remove_work(self, training: Training) -> None:
        """All but the record, and the run of one that was done."""
        folder = self._folder / training.id
        for path in folder.glob("*/"):
            if path != self._run_folder(training) or training.status != "done":
                shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):  # it is empty only if the training was deleted meanwhile
            folder.rmdir()


def _require_images(jobs: Sequence[Job], which: str = "") -> None:
    """A video's frames can be counted only once they are written."""
    if not any(job.kind == "video" for job in jobs):
        _require_count(sum(bool(job.ship_count) for job in jobs), which)


def _require_count(images: int, which: str = "") -> None:
    if images < MIN_IMAGES:
        raise InputError(
            f"training needs {MIN_IMAGES} reviewed images{which} that hold a ship, and does better "
            f"with 20; this collection has {images}"
        )
