"""The jobs in one folder: their files, their queue and their state."""

import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Literal, Self

from hullsight.core.errors import InputError, needs_extra
from hullsight.core.times import format_time
from hullsight.imagery.sources import IMAGE_SUFFIXES
from hullsight.outputs.layers import NOT_SEEN
from hullsight.scenes.model_choice import VIEWS, ModelChooser
from hullsight.server.image_jobs import ImageJob
from hullsight.server.model_list import ModelList
from hullsight.server.schemas import (
    BusyError,
    Job,
    NotFoundError,
    NotReadyError,
    Selection,
    Ship,
)
from hullsight.server.store import Store
from hullsight.server.worker import Worker
from hullsight.util.files import StrPath

if TYPE_CHECKING:
    from hullsight.server.video_jobs import VideoJob

MAX_WAITING = 50
# Doubtful ships are kept down to this, so that the page's filter can be lowered.
_MIN_SCORE = 0.1
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mpg"})
# A VRT is a list of other files to read.
UPLOAD_SUFFIXES = (IMAGE_SUFFIXES - {".vrt"}) | VIDEO_SUFFIXES


def safe_stem(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:48]


class JobService:
    """Hold `lock` from reading a job or a ship until its change is saved."""

    def __init__(
        self, folder: Path, models: Sequence[StrPath], max_upload_mb: int, device: str = "auto"
    ) -> None:
        self.max_upload_mb = max_upload_mb
        self.models = ModelList(models, device)
        self.store = Store(folder.resolve() / "jobs.sqlite")
        self._scratch = self.store.folder / "hullsight-scratch"
        self._worker = Worker(self.store, self._find_ships)
        self.lock, self._unfinished = self._worker.lock, self._worker.unfinished
        self._uploading = 0
        self._ship_counts: dict[str, int] = {}

    def __enter__(self) -> Self:
        shutil.rmtree(self._scratch, ignore_errors=True)
        for job in self.store.jobs():
            if job.status == "queued":
                self._worker.enqueue(job)
        self._worker.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.close()
        self.store.close()

    @property
    def is_working(self) -> bool:
        return self._worker.thread.is_alive()

    def new_job(
        self, name: str, model: str | None, gsd: float | None, bands: Sequence[str], collection: str
    ) -> Job:
        name, collection = PureWindowsPath(name).name, collection.strip()
        suffix = Path(name).suffix.lower()
        if suffix not in UPLOAD_SUFFIXES:
            raise InputError(
                f"{name}: not a kind of file that is taken: {' '.join(sorted(UPLOAD_SUFFIXES))}"
            )
        # The name becomes one segment of a URL.
        if re.search(r"^\.|[/\\\x00-\x1f]", collection):
            raise InputError("a collection's name cannot hold a slash or start with a dot")
        kind: Literal["image", "video"] = "video" if suffix in VIDEO_SUFFIXES else "image"
        if model and model not in self.models.names():
            raise InputError(f"no such model; there are: {', '.join(self.models.names())}")
        return Job(
            id=secrets.token_hex(8),
            name=name,
            kind=kind,
            model=self.models.choice(model or ("shore" if kind == "video" else "overhead")),
            chooses_model=not model and kind == "image",
            gsd=gsd,
            bands=list(bands),
            created_utc=format_time(datetime.now(UTC)),
            collection=collection or None,
        )

    def new_scratch_folder(self) -> Path:
        """The caller removes it; so does the next start."""
        self._scratch.mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @contextmanager
    def staging(self) -> Iterator[Path]:
        folder = self.new_scratch_folder()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def receiving(self, job: Job) -> Iterator[Path]:
        """Yields the path for the job's file, and queues the job once that is written."""
        with self.lock:
            if len(self._unfinished) + self._uploading >= MAX_WAITING:
                raise BusyError(
                    f"{MAX_WAITING} jobs are waiting, which is the limit; try again later"
                )
            self._uploading += 1
        upload = self.upload_path(job)
        try:
            with self.staging() as staging:
                yield staging / upload.name
                upload.parent.mkdir(parents=True)
                (staging / upload.name).replace(upload)
            with self.lock:
                self.store.save(job)
                self._worker.enqueue(job.model_copy())
        except BaseException:
            self._remove_files(job.id)
            raise
        finally:
            with self.lock:
                self._uploading -= 1

    def rerun(self, job_id: str, model: str) -> Job:
        """A new job on the same file, which takes the old one's place in its collection.

        The old one keeps its corrections. In the collection it would label the image twice.
        """
        old = self.job(job_id)
        job = self.new_job(old.name, model, old.gsd, old.bands, old.collection or "")
        job.ais, job.time_utc, job.created_utc = old.ais, old.time_utc, old.created_utc
        with self.receiving(job) as path:
            shutil.copyfile(self.upload_path(old), path)
            if old.ais:
                shutil.copytree(self.image(old).ais_folder, self.image(job).ais_folder)
        if old.collection:
            self.change(old.id, {"collection": None})
        return job

    def jobs(self, collection: str | None = None) -> list[Job]:
        """Oldest first."""
        with self.lock:
            jobs = [self._unfinished.get(job.id, job) for job in self.store.jobs()]
        chosen = (job for job in jobs if collection in (None, job.collection))
        return sorted(chosen, key=lambda job: datetime.fromisoformat(job.created_utc))

    def collection(self, name: str) -> list[Job]:
        if jobs := self.jobs(name):
            return jobs
        raise NotFoundError("no such collection")

    def job(self, job_id: str) -> Job:
        with self.lock:
            return self._unfinished.get(job_id) or self.store.job(job_id)

    def done(self, job_id: str) -> Job:
        job = self.job(job_id)
        if job.status != "done":
            raise NotReadyError(f"this job is {job.status}, and has no results")
        return job

    def ships(self, job_id: str) -> list[Ship]:
        return self.store.ships(self.done(job_id).id)

    def present(self, job: Job) -> Job:
        """With what is derived, not stored: its ship count, its formats and `measures_hulls`."""
        if job.status != "done":
            return job
        with self.lock, suppress(NotFoundError):  # it may have been deleted since it was listed
            if job.id not in self._ship_counts:
                ships = Selection().confident(self.ships(job.id), self.job(job.id))
                self._ship_counts[job.id] = len(ships)
        formats = [*job.formats, f"{NOT_SEEN}.csv"] if job.ais else job.formats
        count = self._ship_counts.get(job.id)
        hulls = job.kind == "image" and self.models.measures_hulls(job.model.name)
        derived = {"ship_count": count, "formats": formats, "measures_hulls": hulls}
        return job.model_copy(update=derived)

    def change(
        self,
        job_id: str,
        fields: Mapping[str, object],
        ships: Sequence[Ship] = (),
        removed_id: int | None = None,
    ) -> Job:
        """Saves a client's change to a job, finished or not, as its next revision."""
        with self.lock:
            stored = self.store.job(job_id)
            fields = {**fields, "revision": stored.revision + 1}
            self.store.save(stored.model_copy(update=fields), ships, removed_id)
            self._ship_counts.pop(job_id, None)
            for name, value in fields.items() if job_id in self._unfinished else ():
                setattr(self._unfinished[job_id], name, value)
            return self.job(job_id)

    def cancel(self, job_id: str) -> Job:
        with self.lock:
            if (job := self.job(job_id)).is_unfinished:
                self.store.save(job.model_copy(update={"status": "cancelled", "stage": ""}))
                self._unfinished.pop(job_id, None)
            return self.job(job_id)

    def delete(self, job_id: str) -> None:
        """The files go first, since on a full disk that makes room for the rest."""
        with self.lock:
            job = self.job(job_id)
            self._unfinished.pop(job.id, None)
            self._remove_files(job.id)
            self.store.delete(job.id)
            self._ship_counts.pop(job.id, None)

    def upload_path(self, job: Job) -> Path:
        name = Path(job.name)
        return self.store.folder / job.id / "upload" / (safe_stem(name.stem) + name.suffix.lower())

    def handler(self, job: Job) -> "ImageJob | VideoJob":
        return self.image(job) if job.kind == "image" else self.video(job)

    def image(self, job: Job) -> ImageJob:
        if job.kind != "image":
            raise NotFoundError("a video has no tiles and takes no AIS")
        return ImageJob(job, self.upload_path(job))

    def video(self, job: Job) -> "VideoJob":
        if job.kind != "video":
            raise NotFoundError("this job is not a video")
        with needs_extra("video", "Reading video"):
            from hullsight.server.video_jobs import VideoJob
        return VideoJob(job, self.upload_path(job))

    def _remove_files(self, job_id: str) -> None:
        shutil.rmtree(self.store.folder / job_id, ignore_errors=True)

    def _find_ships(self, job: Job) -> list[Ship]:
        try:
            if job.kind == "video":
                return self.video(job).run(self.models.detector(job.model.name))
            given, names = (
                (None, VIEWS) if job.chooses_model else (job.model.name, [job.model.name])
            )
            models = ModelChooser(given, lambda name: self.models.detector(str(name)))
            conf = min(_MIN_SCORE, *(self.models.detector(name).confidence for name in names))
            ships, chosen = self.image(job).run(models, conf)
            job.model = self.models.choice(chosen or job.model.name)
            return ships
        finally:
            # A job that was deleted while it ran may have written files since.
            if not self.upload_path(job).exists():
                self._remove_files(job.id)
