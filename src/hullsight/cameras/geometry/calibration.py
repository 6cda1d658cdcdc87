"""Fitting a camera to landmarks. Whatever the camera file states is held fixed."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import scipy

from hullsight.cameras.camera_file import CameraFile
from hullsight.cameras.geometry.projection import Camera, stated_camera
from hullsight.cameras.video.frames import Size
from hullsight.core.earth import east_north_m, moved
from hullsight.core.errors import InputError
from hullsight.core.geometry import Floats

log = logging.getLogger(__name__)

_ZOOMS = (0.5, 1, 2, 4, 10)
_MAX_ERROR_FRACTION = 0.02
# Nobody picks a landmark to better than a pixel, however well four of them happen to fit.
_MIN_ERROR_PX = 1.0
_MAX_POSITION_ERROR_FRACTION = 0.25
# Small enough for the projection to be linear.
NUDGE = 0.01


@dataclass(frozen=True)
class Calibration:
    """The camera that fits the landmarks best, however badly.

    `residuals_px` lead from each landmark's pixel to where the camera sees it. `nudged` is the
    camera moved by `NUDGE` standard deviations along each principal axis of the fit.
    """

    camera: Camera
    residuals_px: Floats
    is_pinned: bool = True
    nudged: tuple[Camera, ...] = ()

    @property
    def errors_px(self) -> Floats:
        return np.asarray(np.hypot(*self.residuals_px.T))

    @property
    def error_px(self) -> float:
        return float(np.sqrt(np.mean(self.errors_px**2)))

    @property
    def is_consistent(self) -> bool:
        return self.error_px <= _MAX_ERROR_FRACTION * self.camera.size[0]


def fit_landmarks(file: CameraFile, stated: Camera) -> Calibration | None:
    """None if no camera above the water sees them."""
    fit = _Fit(file, stated)
    if not fit.free.any():
        return fit.calibration(np.empty(0))
    solutions = [
        scipy.optimize.least_squares(fit.residuals_px, guess[fit.free], x_scale="jac", max_nfev=100)
        for guess in fit.guesses()
    ]
    plausible = (one for one in solutions if fit.is_plausible(one.x))
    best = min(plausible, key=lambda one: one.cost, default=None)
    if best is None:
        return None
    result = fit.calibration(best.x)
    _, singular_values, directions = np.linalg.svd(best.jac, full_matrices=False)
    axes = directions / np.maximum(singular_values, 1e-12)[:, None]
    axes *= max(result.error_px, _MIN_ERROR_PX)
    spread = np.zeros(len(fit.free))
    spread[fit.free] = np.linalg.norm(axes, axis=0)
    distance_m = np.median(np.hypot(*east_north_m(np.array(result.camera.lonlat), fit.lonlat).T))
    if (
        spread[:2].max() > _MAX_POSITION_ERROR_FRACTION * distance_m
        or spread[2] > result.camera.height_m
    ):
        return replace(result, is_pinned=False)
    return replace(result, nudged=tuple(fit.camera(best.x + NUDGE * axis) for axis in axes))


def calibrated(file: CameraFile, size: Size, pixel_aspect: float, name: str) -> Camera:
    stated = stated_camera(file, size, pixel_aspect)
    if not file.landmarks:
        return stated
    result = fit_landmarks(file, stated)
    if result is None:
        raise InputError(f"{name}: no camera above the water sees its landmarks like that")
    camera, errors_px, error_px = result.camera, result.errors_px, result.error_px
    worst = f"landmark {errors_px.argmax() + 1} is off by {errors_px.max():.1f} px"
    if not result.is_consistent:
        raise InputError(f"{name}: its landmarks do not fit one camera: {worst}")
    if not result.is_pinned:
        raise InputError(
            f"{name}: its landmarks do not pin the camera down; spread them over the image, "
            "near and far, or state the camera's position"
        )
    log.info(
        "Fitted the camera to %d landmarks with an error of %.1f px (%s): longitude %.6f, "
        "latitude %.6f, height_m %.1f, bearing_deg %.2f, tilt_deg %.2f, roll_deg %.2f, fx %.0f",
        *(len(errors_px), error_px, worst, *camera.lonlat, camera.height_m + file.water_level_m),
        *(camera.bearing_deg % 360, camera.tilt_deg, camera.roll_deg, camera.focal_px[0]),
    )
    tilt_error_deg = math.degrees(error_px / camera.focal_px[1])
    return replace(camera, tilt_error_deg=math.hypot(file.tilt_error_deg, tilt_error_deg))


class _Fit:
    """The parameters are east, north, height, bearing, tilt, roll and the log of the zoom."""

    def __init__(self, file: CameraFile, stated: Camera) -> None:
        landmarks = file.landmarks
        self.lonlat = np.array([[one.longitude, one.latitude] for one in landmarks])
        self._points = np.array([[one.x, one.y] for one in landmarks])
        self._heights_m = np.array(
            [0 if one.height_m is None else one.height_m - file.water_level_m for one in landmarks]
        )
        self._stated = stated
        self._origin = self.lonlat[0] if file.longitude is None else np.array(stated.lonlat)
        angles = stated.bearing_deg, stated.tilt_deg, stated.roll_deg
        self._fixed = np.array([0, 0, stated.height_m, *angles, 0], np.float64)
        given = file.longitude, file.latitude, file.height_m, file.bearing_deg, file.tilt_deg
        self.free = np.array([*(one is None for one in (*given, file.roll_deg)), not file.has_lens])

    def camera(self, free_values: Floats) -> Camera:
        values = self._fixed.copy()
        values[self.free] = free_values
        lon, lat = moved(self._origin, values[:2]).tolist()
        height_m, bearing_deg, tilt_deg, roll_deg = values[2:6].tolist()
        return replace(
            self._zoomed(math.exp(min(values[6], 10))),
            lonlat=(lon, lat),
            height_m=height_m,
            bearing_deg=bearing_deg,
            tilt_deg=tilt_deg,
            roll_deg=roll_deg,
        )

    def residuals_px(self, free_values: Floats) -> Floats:
        camera = self.camera(free_values)
        places_m = east_north_m(np.array(camera.lonlat), self.lonlat)
        return np.ravel(camera.project(places_m, self._heights_m) - self._points)

    def calibration(self, free_values: Floats) -> Calibration:
        return Calibration(self.camera(free_values), self.residuals_px(free_values).reshape(-1, 2))

    def is_plausible(self, free_values: Floats) -> bool:
        camera = self.camera(free_values)
        ahead_m = east_north_m(np.array(camera.lonlat), self.lonlat) @ camera.axes[2, :2]
        in_front = ahead_m + (self._heights_m - camera.height_m) * camera.axes[2, 2] > 0
        return camera.height_m > 0 and bool(in_front.all())

    def guesses(self) -> Iterator[Floats]:
        """OpenCV's pose for each of several lenses, and one from the stated position."""
        places_m = east_north_m(self._origin, self.lonlat)
        world = np.column_stack([places_m, self._heights_m])
        for zoom in _ZOOMS if self.free[6] else (1,):
            if not self.free[0]:
                bearing_deg = math.degrees(math.atan2(*places_m.mean(0)))
                yield np.array(
                    [0, 0, self._heights_m.max() + 20, bearing_deg, -3, 0, math.log(zoom)]
                )
            try:
                solved, rotation, translation = cv2.solvePnP(
                    world, self._points, *self._zoomed(zoom).lens, flags=cv2.SOLVEPNP_SQPNP
                )
            except cv2.error:  # the landmarks are all in one spot or on one line
                continue
            if solved:
                right, down, ahead = axes = np.asarray(cv2.Rodrigues(rotation)[0], np.float64)
                angles = np.arctan2(
                    [ahead[0], ahead[2], -right[2]], [ahead[1], np.hypot(*ahead[:2]), -down[2]]
                )
                yield np.array(
                    [*(-axes.T @ translation.ravel()), *np.degrees(angles), math.log(zoom)]
                )

    def _zoomed(self, zoom: float) -> Camera:
        fx, fy = self._stated.focal_px
        return replace(self._stated, focal_px=(fx * zoom, fy * zoom))
