"""How well a camera's landmarks fit it, and what would make the fit better."""

import math

import numpy as np
from pydantic import BaseModel, Field

from hullsight.cameras.camera_file import CameraFile, Point
from hullsight.cameras.geometry.calibration import NUDGE, Calibration, fit_landmarks
from hullsight.cameras.geometry.projection import EARTH_M, Camera, stated_camera
from hullsight.cameras.video.frames import Size
from hullsight.core.earth import east_north_m, moved
from hullsight.core.geometry import Floats

# Of the image's width: 5 px in 1920. A careful click is better than this.
_LOOSE_FRACTION = 0.0025
_MAX_TRIED_LANDMARKS = 12
_STATE_POSITION = "or give the camera's longitude, latitude and height_m in the site file"


class LandmarkFit(BaseModel):
    seen_at: Point = Field(description="Where the fitted camera sees it.")
    error_px: float


class FitReport(BaseModel):
    quality: str = Field(description="none, stated, good, loose, or refused: it cannot be saved.")
    advice: str = ""
    error_px: float | None = None
    landmarks: list[LandmarkFit] = []
    horizon: list[Point] = []
    add_at: Point | None = Field(default=None, description="Where a landmark would help most.")
    pose: dict[str, float] = {}


def report_fit(file: CameraFile, size: Size, pixel_aspect: float) -> FitReport:
    stated = stated_camera(file, size, pixel_aspect)
    if not file.has_pose:
        return FitReport(quality="none")
    if not file.landmarks:
        return FitReport(quality="stated", horizon=_horizon(stated), pose=_pose(stated, file))
    fit = fit_landmarks(file, stated)
    if fit is None:
        advice = _blame(file, stated) or (
            "No camera above the water sees the landmarks like that. Check that no latitude and "
            f"longitude are swapped, and spread the landmarks over the image, {_STATE_POSITION}."
        )
        return FitReport(quality="refused", advice=advice)
    points = np.array([[one.x, one.y] for one in file.landmarks])
    report = FitReport(
        quality="good" if fit.is_consistent and fit.is_pinned else "refused",
        error_px=fit.error_px,
        landmarks=[
            LandmarkFit(seen_at=seen, error_px=error)
            for seen, error in zip((points + fit.residuals_px).tolist(), fit.errors_px, strict=True)
        ],
        horizon=_horizon(fit.camera),
        pose=_pose(fit.camera, file),
    )
    if not _agrees(fit):
        report.advice = _blame(file, stated) or (
            f"The landmarks disagree, and number {fit.errors_px.argmax() + 1} most. Check their "
            "coordinates and heights, and whatever the site file states of the camera. "
            "With more landmarks, a wrong one stands out."
        )
    elif not fit.is_pinned:
        report.advice = (
            "The landmarks do not pin the camera down. "
            f"Add {_missing(points, size)}, {_STATE_POSITION}."
        )
    elif weakest := _weakest_point(fit):
        report.add_at, error_px = weakest
        otherwise = f", {_STATE_POSITION}" if file.longitude is None else ""
        report.advice = (
            f"At the ring, {_region(report.add_at, size)}, the fit may be off by "
            f"{error_px:.0f} px. Add a landmark near it{otherwise}."
        )
    if report.advice and report.quality == "good":
        report.quality = "loose"
    return report


def _agrees(fit: Calibration | None) -> bool:
    return fit is not None and fit.error_px <= _LOOSE_FRACTION * fit.camera.size[0]


def _blame(file: CameraFile, stated: Camera) -> str:
    """Least squares spreads one wrong landmark's error over all, so each is left out in turn."""
    marks = file.landmarks
    # Any four fit some camera, which would clear the wrong one as well.
    if not 5 < len(marks) <= _MAX_TRIED_LANDMARKS:
        return ""
    errors_px = {}
    for index in range(len(marks)):
        others = file.model_copy(update={"landmarks": marks[:index] + marks[index + 1 :]})
        if (fit := fit_landmarks(others, stated)) and _agrees(fit):
            errors_px[index + 1] = fit.error_px
    if not errors_px:
        return ""
    number = min(errors_px, key=errors_px.__getitem__)
    return (
        f"Without landmark {number}, the others agree to {errors_px[number]:.1f} px. "
        "Check its place in the image, its coordinates and its height."
    )


def _weakest_point(fit: Calibration) -> tuple[Point, float] | None:
    """The point on the water whose pixel is least certain, if that is too uncertain."""
    camera = fit.camera
    grid = np.stack(np.meshgrid(np.linspace(0.1, 0.9, 5), np.linspace(0.1, 0.9, 9)), -1)
    pixels = grid.reshape(-1, 2) * camera.size
    found = [(pixel, camera.locate(np.tile(pixel, 2))) for pixel in pixels]
    water = [(pixel, position.east_north_m) for pixel, position in found if position]
    if not water or not fit.nudged:
        return None
    lonlat = moved(np.array(camera.lonlat), np.array([offset for _, offset in water]))

    def seen_by(one: Camera) -> Floats:
        return one.project(east_north_m(np.array(one.lonlat), lonlat), np.zeros(len(lonlat)))

    shifts = np.array([seen_by(one) for one in fit.nudged]) - seen_by(camera)
    errors_px = np.sqrt((shifts**2).sum((0, 2))) / NUDGE
    x, y = water[errors_px.argmax()][0].tolist()
    is_loose = errors_px.max() > 2 * _LOOSE_FRACTION * camera.size[0]
    return ((x, y), float(errors_px.max())) if is_loose else None


def _missing(points: Floats, size: Size) -> str:
    (left, top), (right, bottom) = points.min(0) / size, points.max(0) / size
    gaps = {
        "one at the left": left > 1 / 3,
        "one at the right": right < 2 / 3,
        "a near one, low in the image": bottom < 2 / 3,
        "a far one, close to the horizon": top > 1 / 2,
    }
    wanted = [words for words, is_missing in gaps.items() if is_missing]
    return " and ".join(wanted) or "some that are off the line of the others, near and far"


def _region(point: Point, size: Size) -> str:
    x, y = (int(3 * value / side) for value, side in zip(point, size, strict=True))
    row, column = ("high", "halfway up", "low")[y], ("at the left", "in the middle", "at the right")
    return f"{row} {column[x]}"


def _horizon(camera: Camera) -> list[Point]:
    """Only within the field of view, since a distorting lens folds back beyond it."""
    width, height = camera.size
    rays = camera.rays(np.array([[0, 0], [width, 0], [0, height], [width, height]], np.float64))
    widest = (rays @ camera.axes[2] / np.linalg.norm(rays, axis=1)).min()
    bearings = math.radians(camera.bearing_deg) + np.linspace(-1, 1, 41) * math.acos(widest)
    directions = np.column_stack([np.sin(bearings), np.cos(bearings)])
    directions = directions[directions @ camera.axes[2, :2] >= widest]
    if not len(directions):
        return []
    range_m = math.sqrt(2 * EARTH_M * camera.height_m)
    points = camera.project(directions * range_m, np.zeros(len(directions)))
    return [(x, y) for x, y in points.round(2).tolist()]


def _pose(camera: Camera, file: CameraFile) -> dict[str, float]:
    return {
        "longitude": camera.lonlat[0],
        "latitude": camera.lonlat[1],
        "height_m": camera.height_m + file.water_level_m,
        "bearing_deg": camera.bearing_deg % 360,
        "tilt_deg": camera.tilt_deg,
        "roll_deg": camera.roll_deg,
        "horizontal_fov_deg": math.degrees(2 * math.atan2(camera.size[0] / 2, camera.focal_px[0])),
    }
