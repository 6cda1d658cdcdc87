"""The routes."""

import shutil
from pathlib import Path as FilePath
from typing import Annotated

from fastapi import FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect

from hullsight.core.version import __version__
from hullsight.server import ais_files, corrections, downloads
from hullsight.server.auth import Access
from hullsight.server.jobs import MAX_WAITING, JobService
from hullsight.server.schemas import (
    Addition,
    AisMatches,
    Correction,
    Job,
    JobChange,
    ModelChoice,
    Selection,
    Ship,
    Threshold,
    TooLargeError,
)
from hullsight.server.trainings import Training, TrainingService
from hullsight.server.web import CACHED, STATIC, Jpeg, guarded_app

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_FILE_BODY = {"requestBody": {"content": _FILE}}
_FileName = Annotated[str, Query(max_length=255, description="The file's name.")]
_Number = Annotated[int, Path(ge=0, le=10**9)]


def create_app(service: JobService, trainings: TrainingService, access: Access) -> FastAPI:
    limits = f"Uploads may have {service.max_upload_mb} MB; {MAX_WAITING} jobs may wait."
    app = guarded_app(access, limits, service.store.folder)

    @app.get("/api/health")
    def health() -> dict[str, str]:
        """Answers 503 if jobs are no longer being worked on. It needs no token."""
        if not service.is_working:
            raise HTTPException(503, "the worker has stopped")
        return {"status": "ok", "version": __version__}

    @app.get("/api/models")
    def models() -> list[ModelChoice]:
        """The only models that a job can name."""
        return [service.models.choice(name) for name in service.models.names()]

    _add_job_routes(app, service)
    _add_ship_routes(app, service)
    _add_view_routes(app, service)
    _add_ais_routes(app, service)
    _add_collection_routes(app, service)
    _add_training_routes(app, trainings)
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


async def _receive(request: Request, path: FilePath, max_mb: int) -> None:
    def check(size: int) -> None:
        if size > max_mb << 20:
            raise TooLargeError(f"the file is over the limit of {max_mb} MB")

    check(int(request.headers.get("content-length", 0)))
    try:
        with path.open("wb") as file:
            async for chunk in request.stream():
                check(file.tell() + len(chunk))
                await run_in_threadpool(file.write, chunk)
    except ClientDisconnect as error:
        raise HTTPException(400, "the upload was broken off") from error


def _attachment(path: FilePath) -> Response:
    cleanup = BackgroundTask(shutil.rmtree, path.parent)
    return FileResponse(path, filename=path.name, background=cleanup)


def _add_job_routes(app: FastAPI, service: JobService) -> None:
    @app.post("/api/jobs", status_code=201, openapi_extra=_FILE_BODY)
    async def submit(
        request: Request,
        name: _FileName,
        model: Annotated[str | None, Query(description="Default: one that suits it.")] = None,
        gsd: Annotated[
            float | None, Query(ge=0.001, le=1000, description="Metres a pixel.")
        ] = None,
        bands: Annotated[str, Query(max_length=200, description="Such as 3,2,1.")] = "",
        collection: Annotated[str, Query(max_length=80, description="One to join or start.")] = "",
    ) -> Job:
        """Queues an image, a scene or a video. The request's body is the file itself."""
        job = service.new_job(name, model, gsd, bands.split(",") if bands else (), collection)
        with service.receiving(job) as path:
            await _receive(request, path, service.max_upload_mb)
        return job

    @app.get("/api/jobs")
    def jobs(collection: str | None = None) -> list[Job]:
        """Newest first."""
        return [service.present(job) for job in reversed(service.jobs(collection))]

    @app.get("/api/jobs/{job_id}")
    def job(job_id: str) -> Job:
        """With its status and progress."""
        return service.present(service.job(job_id))

    @app.patch("/api/jobs/{job_id}")
    def change(job_id: str, change: JobChange) -> Job:
        """Sets its confidence, or marks it as reviewed."""
        return service.present(service.change(job_id, change.model_dump(exclude_unset=True)))

    @app.post("/api/jobs/{job_id}/rerun", status_code=201)
    def rerun(job_id: str, model: Annotated[str, Query(min_length=1)]) -> Job:
        """Queues its file again as a new job, which takes its place in its collection."""
        return service.rerun(job_id, model)

    @app.post("/api/jobs/{job_id}/cancel")
    def cancel(job_id: str) -> Job:
        """A finished job is left as it is."""
        return service.present(service.cancel(job_id))

    @app.delete("/api/jobs/{job_id}", status_code=204)
    def delete(job_id: str) -> None:
        """With its files and its corrections."""
        service.delete(job_id)


def _add_ship_routes(app: FastAPI, service: JobService) -> None:
    @app.get("/api/jobs/{job_id}/ships")
    def ships(job_id: str) -> list[Ship]:
        """All of them: the doubtful and the rejected too."""
        return service.ships(job_id)

    @app.post("/api/jobs/{job_id}/ships", status_code=201)
    def add(job_id: str, addition: Addition) -> Ship:
        """Adds a ship that was missed."""
        return corrections.add(service, job_id, addition)

    @app.patch("/api/jobs/{job_id}/ships/{ship_id}")
    def correct(job_id: str, ship_id: _Number, correction: Correction) -> Ship:
        """Rejects or restores a ship, or confirms it with a new class, box or hull."""
        return corrections.correct(service, job_id, ship_id, correction)

    @app.delete("/api/jobs/{job_id}/ships/{ship_id}", status_code=204)
    def remove(job_id: str, ship_id: _Number) -> None:
        """Removes a ship that a person added. One that the model found is rejected instead."""
        corrections.remove(service, job_id, ship_id)

    @app.get("/api/jobs/{job_id}/download/{format_name}", response_class=FileResponse)
    def download(
        job_id: str, format_name: str, selection: Annotated[Selection, Query()]
    ) -> Response:
        """The corrected result, in one of the job's `formats`. A dataset comes zipped."""
        return _attachment(downloads.export_job(service, job_id, format_name, selection))


def _add_view_routes(app: FastAPI, service: JobService) -> None:
    @app.get("/api/jobs/{job_id}/ships/{ship_id}/thumbnail", response_class=Jpeg)
    def thumbnail(job_id: str, ship_id: _Number, version: str = "") -> Response:
        """128 px square. It follows the ship's box, so it is cached only under a `version`."""
        handler = service.handler(service.done(job_id))
        jpeg = handler.thumbnail(service.store.ship(job_id, ship_id))
        return Jpeg(jpeg, headers=CACHED if version else None)

    @app.get("/api/jobs/{job_id}/tiles/{level}/{column}/{row}", response_class=Jpeg)
    def tile(
        job_id: str, level: Annotated[int, Path(ge=0, le=20)], column: _Number, row: _Number
    ) -> Response:
        """512 px square. Level 0 is the image's own resolution, and each further one halves it."""
        return Jpeg(service.image(service.done(job_id)).tile(level, column, row), headers=CACHED)

    @app.get("/api/jobs/{job_id}/video", response_class=FileResponse)
    def video(job_id: str) -> Response:
        """An upright H.264 copy, without the tracks."""
        return FileResponse(service.video(service.done(job_id)).movie, media_type="video/mp4")

    @app.get("/api/jobs/{job_id}/frames")
    def frames(job_id: str) -> list[float]:
        """The time of each frame of a video, in seconds."""
        return service.video(service.done(job_id)).times_s()


def _add_ais_routes(app: FastAPI, service: JobService) -> None:
    @app.post("/api/jobs/{job_id}/ais", status_code=201, openapi_extra=_FILE_BODY)
    async def attach_ais(
        request: Request,
        job_id: str,
        name: _FileName,
        time: Annotated[
            str | None, Query(max_length=80, description="The capture time. Default: the scene's.")
        ] = None,
        fallback_time: Annotated[
            str | None, Query(max_length=80, description="Used only if the scene states none.")
        ] = None,
    ) -> Job:
        """Adds an AIS file, the request's body, to a georeferenced scene, even a queued one."""
        with ais_files.staging(service, job_id, name) as path:
            await _receive(request, path, service.max_upload_mb)
            return await run_in_threadpool(
                ais_files.attach, service, job_id, name, path, time, fallback_time
            )

    @app.get("/api/jobs/{job_id}/ais")
    def matches(job_id: str) -> AisMatches:
        """The identities of the ships as corrected, and the AIS vessels that were not seen."""
        return service.image(service.done(job_id)).matches(service.ships(job_id))

    @app.delete("/api/jobs/{job_id}/ais", status_code=204)
    def detach_ais(job_id: str) -> None:
        """Removes all of the job's AIS files."""
        ais_files.detach(service, job_id)


def _add_collection_routes(app: FastAPI, service: JobService) -> None:
    @app.patch("/api/collections/{name}", status_code=204)
    def change_collection(name: str, threshold: Threshold) -> None:
        """Sets the confidence of the jobs that are not reviewed yet."""
        for job in service.collection(name):
            if not job.reviewed and job.min_score != threshold.min_score:
                service.change(job.id, threshold.model_dump())

    @app.delete("/api/collections/{name}", status_code=204)
    def delete_collection(name: str) -> None:
        """With all of its jobs."""
        for job in service.collection(name):
            service.delete(job.id)

    @app.get("/api/collections/{name}/download/{format_name}", response_class=FileResponse)
    def download_collection(name: str, format_name: str, reviewed: bool = False) -> Response:
        """One zipped dataset of its jobs, or of the reviewed ones, each at its own confidence."""
        return _attachment(downloads.export_collection(service, name, format_name, reviewed))


def _add_training_routes(app: FastAPI, service: TrainingService) -> None:
    @app.post("/api/collections/{name}/train", status_code=201)
    def train(name: str) -> Training:
        """Fine-tunes the model that most of its reviewed jobs used, on those jobs."""
        return service.start(name)

    @app.get("/api/trainings")
    def trainings() -> list[Training]:
        """Newest first, with their progress, or before and after."""
        return service.trainings()[::-1]

    @app.get("/api/trainings/{training_id}/model", response_class=FileResponse)
    def model(training_id: str) -> Response:
        """The ONNX file, for the other commands."""
        path, name = service.model_file(training_id)
        return FileResponse(path, filename=name)

    @app.post("/api/trainings/{training_id}/cancel")
    def cancel_training(training_id: str) -> Training:
        """A finished one is left as it is."""
        return service.cancel(training_id)

    @app.delete("/api/trainings/{training_id}", status_code=204)
    def delete_training(training_id: str) -> None:
        """With its model. Jobs that used the model keep their results."""
        service.delete(training_id)
