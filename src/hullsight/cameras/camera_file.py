"""A camera file: the camera's pose and lens, the lines and zones to count at, and masks."""

from pathlib import Path
from typing import Annotated, Any, Self

import shapely
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hullsight.util.settings import Settings

Point = tuple[float, float]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Polygon = Annotated[list[Point], Field(min_length=3)]
FieldOfView = Annotated[float, Field(gt=0, lt=180)]

POSE = ("longitude", "latitude", "height_m", "bearing_deg", "tilt_deg")
_LENS = ("horizontal_fov_deg", "vertical_fov_deg", "fx")
MIN_LANDMARKS = 4


class Landmark(Settings):
    """A known point and its pixel. Without a height, it lies at the water's level."""

    x: float
    y: float
    longitude: Longitude
    latitude: Latitude
    height_m: float | None = None


class Line(Settings):
    """`directions` name a crossing rightwards and leftwards; of a level line, down and up."""

    points: tuple[Point, Point]
    directions: tuple[str, str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _just_points(cls, given: Any) -> Any:
        return {"points": given} if isinstance(given, list) else given

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        if self.points[0] == self.points[1]:
            raise ValueError("its two points are the same")
        return self


class CameraFile(Settings):
    format_version: int = Field(default=1, ge=1, le=1)
    image_width: PositiveInt | None = None
    image_height: PositiveInt | None = None

    longitude: Longitude | None = None
    latitude: Latitude | None = None
    height_m: float | None = None
    water_level_m: float = 0
    bearing_deg: float | None = Field(default=None, ge=-360, le=360)
    tilt_deg: float | None = Field(default=None, ge=-90, le=90)
    roll_deg: float | None = Field(default=None, ge=-180, le=180)
    tilt_error_deg: float = Field(default=0.05, ge=0)

    horizontal_fov_deg: FieldOfView | None = None
    vertical_fov_deg: FieldOfView | None = None
    fx: PositiveFloat | None = None
    fy: PositiveFloat | None = None
    cx: float | None = None
    cy: float | None = None
    distortion: tuple[float, ...] = Field(default=(), max_length=5)

    landmarks: tuple[Landmark, ...] = ()
    lines: dict[str, Line] = Field(default_factory=dict)
    zones: dict[str, Polygon] = Field(default_factory=dict)
    masks: dict[str, Polygon] = Field(default_factory=dict)

    @property
    def has_pose(self) -> bool:
        return bool(self.landmarks) or self.longitude is not None

    @property
    def has_lens(self) -> bool:
        return any(getattr(self, name) for name in _LENS)

    def shapes(self) -> dict[str, shapely.Geometry]:
        """The lines, zones and masks, by their labels in messages."""
        return {
            **{
                f"line '{name}'": shapely.LineString(one.points) for name, one in self.lines.items()
            },
            **{f"zone '{name}'": shapely.Polygon(one) for name, one in self.zones.items()},
            **{f"mask '{name}'": shapely.Polygon(one) for name, one in self.masks.items()},
        }

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        for pair in (("image_width", "image_height"), ("longitude", "latitude"), ("cx", "cy")):
            if (getattr(self, pair[0]) is None) != (getattr(self, pair[1]) is None):
                raise ValueError(f"give both {pair[0]} and {pair[1]}")
        missing = [name for name in POSE if getattr(self, name) is None]
        if self.landmarks:
            if len(self.landmarks) < MIN_LANDMARKS:
                raise ValueError(f"a fit needs {MIN_LANDMARKS} landmarks or more")
        elif len(missing) < len(POSE):
            missing += [] if self.has_lens else ["horizontal_fov_deg or fx"]
            if missing:
                raise ValueError(f"to locate ships, also give {', '.join(missing)}, or landmarks")
        if self.height_m is not None and self.height_m <= self.water_level_m:
            raise ValueError("height_m must be above water_level_m")
        for label, shape in self.shapes().items():
            if not shape.is_valid:
                raise ValueError(f"the outline of {label} crosses itself")
            if min(shape.bounds) >= 0 and max(shape.bounds) <= 1:
                raise ValueError(f"{label} is in fractions of the image; give it in pixels")
        return self


def read_camera_file(path: Path) -> CameraFile:
    return CameraFile.read(path)
