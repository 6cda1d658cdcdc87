"""The routes of the live view and the editor. None of them gives or takes a camera's source."""

import base64
import math
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import cv2
from fastapi import FastAPI, Query, Response

from hullsight.cameras.camera_file import MIN_LANDMARKS
from hullsight.cameras.records import Step
from hullsight.cameras.video.frames import Frame, Size
from hullsight.core.errors import HullsightError
from hullsight.server.schemas import NotFoundError, NotReadyError
from hullsight.server.watch import site_editing
from hullsight.server.watch.camera import CameraStatus
from hullsight.server.watch.fit_report import FitReport, report_fit
from hullsight.server.watch.service import WatchService
from hullsight.server.watch.site_editing import Landmarks, Layout
from hullsight.server.web import Jpeg
from hullsight.util.redaction import redact

_FRESH = {"Cache-Control": "no-store"}
_Width = Annotated[int | None, Query(ge=16, le=16384, description="At most; by default, its own.")]


def add_camera_routes(app: FastAPI, service: WatchService) -> None:
    @app.get("/api/site")
    def site() -> dict[str, Any]:
        """Each camera's state, the site's clock, and whatever is wrong."""
        health, zone = service.health(), service.site.zone
        path = service.site_path
        problems = [redact(one).replace(str(path), path.name) for one in health.problems]
        return {
            "status": health.status,
            "problems": problems,
            "time_zone": zone.key,
            "today": datetime.now(zone).date(),
            "cameras": [_state(status) for status in service.cameras().values()],
        }

    @app.get("/api/cameras/{name}/frame", response_class=Jpeg)
    def frame(name: str, width: _Width = None) -> Response:
        """The last frame that the detector searched, with nothing drawn on it."""
        return Jpeg(_jpeg(_latest(service, name)[1], width, 90), headers=_FRESH)

    @app.get("/api/cameras/{name}/live", response_model=None)
    def live(
        name: str,
        width: _Width = None,
        after: Annotated[float | None, Query(description="A `utc_s` that gives 204.")] = None,
    ) -> dict[str, Any] | Response:
        """That frame as a data URL, with its tracks and the shapes in force."""
        step, frame, size = _latest(service, name)
        if after is not None and after == frame.utc_s:
            return Response(status_code=204)
        picture = base64.b64encode(_jpeg(frame, width, 75)).decode()
        return {
            "utc_s": frame.utc_s,
            "size": size,
            "picture": f"data:image/jpeg;base64,{picture}",
            "tracks": [{**row, "source": name} for row in step.rows],
            "layout": site_editing.layout_of(step.site.file, step.site.size or size),
        }


def add_editor_routes(app: FastAPI, service: WatchService) -> None:
    @app.get("/api/cameras/{name}/layout")
    def layout(name: str) -> Layout:
        """Its masks, zones, lines and landmarks, from the site file."""
        step, _, size = _latest(service, name)
        file = site_editing.stored_camera(service.site_path, name)
        return site_editing.layout_of(file, step.site.size or size)

    @app.put("/api/cameras/{name}/layout")
    def save_layout(name: str, layout: Layout) -> Layout:
        """Writes them to the site file and puts it in force. 409 if `revision` is out of date."""
        _latest(service, name)  # without a frame, they could not be checked
        saved = site_editing.save_layout(service.site_path, name, layout, service.check)
        with suppress(HullsightError):  # a later edit is at fault, and /api/site says so
            service.reload()
        return saved

    @app.post("/api/cameras/{name}/fit")
    def fit(name: str, given: Landmarks) -> FitReport:
        """Fits the camera to these landmarks, and saves nothing."""
        _, frame, frame_size = _latest(service, name)
        file = site_editing.stored_camera(service.site_path, name)
        missing = MIN_LANDMARKS - len(given.landmarks)
        if missing > 0 and (given.landmarks or file.landmarks or not file.has_pose):
            advice = (
                f"To locate ships, add {missing}{' more' * bool(given.landmarks)} "
                f"landmark{'s' * (missing > 1)} with coordinates: near and far, left and right."
            )
            return FitReport(quality="none", advice=advice)
        size = given.image_width, given.image_height
        as_stored = math.isclose(size[0] / frame_size[0], size[1] / frame_size[1], rel_tol=0.02)
        file = site_editing.with_changes(file, name, given.model_dump())
        return report_fit(file, size, frame.pixel_aspect if as_stored else 1)


def _state(status: CameraStatus) -> dict[str, Any]:
    fields = "name", "state", "frame_age_s", "tracks", "passes", "drops", "outages"
    return {name: getattr(status, name) for name in fields} | {
        "detail": status.detail and redact(status.detail),
        "has_frame": status.step is not None,
    }


def _latest(service: WatchService, name: str) -> tuple[Step, Frame, Size]:
    status = service.cameras().get(name)
    if status is None:
        raise NotFoundError("no such camera")
    if not (status.step and status.step.frame and status.step.frame.size):
        raise NotReadyError("this camera has sent no frame yet")
    return status.step, status.step.frame, status.step.frame.size


def _jpeg(frame: Frame, max_width: int | None, quality: int) -> bytes:
    """With square pixels."""
    square = frame.square
    assert square.size and frame.pixels is not None
    width = min(max_width or square.size[0], square.size[0])
    size = width, max(round(square.size[1] * width / square.size[0]), 1)
    pixels = cv2.cvtColor(cv2.resize(frame.pixels, size), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
