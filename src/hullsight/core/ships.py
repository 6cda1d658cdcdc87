"""The one result type, shared by every stage from the detector to the writers."""

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import shapely
import shapely.affinity
from numpy.typing import ArrayLike, NDArray

from hullsight.core import geometry
from hullsight.core.geometry import BEAM, DIRECTION, LENGTH, Flags, Floats, Indices

Value = str | float | int | bool | None

_SHARED_FIELDS: Mapping[str, type] = {
    "source": str,
    "class": str,
    "score": float,
    "x_min": float,
    "y_min": float,
    "x_max": float,
    "y_max": float,
    "length_px": float,
    "beam_px": float,
    "lon": float,
    "lat": float,
    "length_m": float,
    "beam_m": float,
    "axis_deg": float,
    "heading_deg": float,
    "on_land": bool,
    "time_utc": str,
    "mmsi": int,
    "name": str,
    "ais_status": str,
}
FIELDS: Mapping[str, type] = {
    **_SHARED_FIELDS,
    "vessel_type": str,
    "imo": int,
    "call_sign": str,
    "ais_distance_m": float,
    "in_cloud": bool,
    "offshore": bool,
    "fixed": bool,
    "ship_id": str,
    "scene_id": str,
}
TRACK_FIELDS: Mapping[str, type] = {
    "time_s": float,
    "track_id": int,
    **_SHARED_FIELDS,
    "speed_kn": float,
    "course_deg": float,
    "range_m": float,
    "range_error_m": float,
}
# The detail that holds a located ship's outline, as a polygon in longitude and latitude.
FOOTPRINT = "footprint"
_TYPES = {**FIELDS, **TRACK_FIELDS}
_NOTEBOOK_ROWS = 20
_DECIMALS = {"score": 4, "lon": 7, "lat": 7, "time_s": 3}
_PERIODS_DEG = {"axis_deg": 180, "heading_deg": 360, "course_deg": 360}


@dataclass(frozen=True, eq=False)
class Ships:
    """Parallel arrays, one entry a ship. `geometry` gives the conventions for boxes and hulls.

    Attributes:
        boxes: [ships, 4] as x_min, y_min, x_max, y_max, in pixels.
        scores: [ships], from 0 to 1.
        classes: [ships] class names.
        hulls: [ships, 5] as x, y, length, beam, direction_deg; NaN where not measured.
        has_bow: [ships], whether a hull's direction is that of its bow.
        details: The columns that later stages add, under the names in `FIELDS`.

    Example:
        >>> from hullsight import Ships
        >>> ships = Ships.of([[0, 0, 40, 10], [50, 0, 60, 5]], scores=[0.9, 0.4])
        >>> ships[0]["x_max"]
        40.0
        >>> len(ships[ships["score"] > 0.5])
        1
    """

    boxes: Floats
    scores: Floats
    classes: NDArray[np.object_]
    hulls: Floats
    has_bow: Flags
    details: Mapping[str, NDArray[np.object_]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = self.scores.size
        shapes = self.boxes.shape, self.hulls.shape
        vectors = self.scores, self.classes, self.has_bow, *self.details.values()
        if shapes != ((count, 4), (count, 5)) or any(one.shape != (count,) for one in vectors):
            names = "boxes", "hulls", "scores", "classes", "has_bow", *self.details
            arrays = zip(names, (self.boxes, self.hulls, *vectors), strict=True)
            raise ValueError(
                "Ships needs boxes of shape (n, 4), hulls of (n, 5) and other columns of (n,); got "
                + ", ".join(f"{name} {array.shape}" for name, array in arrays)
            )

    @classmethod
    def of(
        cls,
        boxes: ArrayLike = (),
        scores: ArrayLike = 1.0,
        classes: ArrayLike = "ship",
        hulls: ArrayLike = np.nan,
        has_bow: ArrayLike = False,
    ) -> Self:
        """Build from anything array-like; a single value stands for every ship."""
        corners = np.asarray(boxes, np.float64)
        if corners.ndim < 2 or not corners.size:
            corners = corners.reshape(-1, 4)
        count = len(corners)
        return cls(
            corners,
            np.full(count, scores, np.float64),
            np.full(count, np.asarray(classes, object), object),
            np.full((count, 5), hulls, np.float64),
            np.full(count, has_bow, bool),
        )

    @staticmethod
    def concatenate(parts: Sequence["Ships"]) -> "Ships":
        parts = [Ships.of(), *parts]
        names = dict.fromkeys(name for part in parts for name in part.details)
        return Ships(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.hulls for part in parts]),
            np.concatenate([part.has_bow for part in parts]),
            {name: np.concatenate([part.column(name) for part in parts]) for name in names},
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, key: Flags | Indices | list[int] | slice) -> Self:
        """A number gives a ship's dictionary, a name a column, and a mask or slice those ships."""
        if isinstance(key, int | np.integer):
            return next(iter(self[[int(key)]]))
        if isinstance(key, str):
            if key not in self.fields:
                raise KeyError(f"{key}: not one of the fields {', '.join(self.fields)}")
            values = [_rounded(key, value) for value in self.column(key).tolist()]
            kind = self.fields[key]
            typed = kind is float or (kind is not str and None not in values)
            return np.array(values, kind if typed else object)
        if isinstance(key, np.ndarray) and key.dtype == object:
            if any(isinstance(value, str) for value in key.flat):
                raise TypeError("text selects no ships; compare it, as in ships[column == 'cargo']")
            key = key.astype(bool)  # a flag that is not known selects nothing
        return replace(
            self,
            boxes=self.boxes[key],
            scores=self.scores[key],
            classes=self.classes[key],
            hulls=self.hulls[key],
            has_bow=self.has_bow[key],
            details={name: values[key] for name, values in self.details.items()},
        )

    def __iter__(self) -> Iterator[dict[str, Value]]:
        """One dictionary a ship, with every name in `fields`; what is not known is None."""
        fields, known = self.fields, self._columns()
        columns = [
            [_rounded(name, value) for value in known[name].tolist()]
            if name in known
            else [None] * len(self)
            for name in fields
        ]
        return (dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True))

    def __repr__(self) -> str:
        return f"<Ships: {len(self)}>"

    def _repr_html_(self) -> str:
        """The table that a notebook shows."""
        rows = list(self[:_NOTEBOOK_ROWS])
        names = [name for name in self.fields if any(row[name] is not None for row in rows)]
        lines = ["".join(f"<th>{name}</th>" for name in names)]
        for row in rows:
            cells = ("" if row[name] is None else html.escape(str(row[name])) for name in names)
            lines.append("".join(f"<td>{cell}</td>" for cell in cells))
        count = f"first {len(rows)} of {len(self)}" if len(rows) < len(self) else len(self)
        table = "".join(f"<tr>{line}</tr>" for line in lines)
        return f"<table><caption>Ships: {count}</caption>{table}</table>"

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A GeoJSON feature collection in WGS 84. A ship that is not located has no geometry."""
        features = [
            {"type": "Feature", "properties": row, "geometry": shape and shape.__geo_interface__}
            for row, shape in zip(self, self.footprints, strict=True)
        ]
        return {"type": "FeatureCollection", "features": features}

    @property
    def fields(self) -> Mapping[str, type]:
        return TRACK_FIELDS if "track_id" in self.details else FIELDS

    @property
    def footprints(self) -> list[shapely.Geometry | None]:
        """Each ship's outline in longitude and latitude; None where it is not located."""
        return [shape and _as_rfc_7946(shape) for shape in self.column(FOOTPRINT)]

    @property
    def measured(self) -> Flags:
        return ~np.isnan(self.hulls[:, LENGTH])

    @property
    def centres(self) -> Floats:
        return np.where(self.measured[:, None], self.hulls[:, :2], geometry.box_centres(self.boxes))

    @property
    def corners(self) -> Floats:
        """[ships, 4, 2]: the hull where there is one, and the box elsewhere."""
        hulls, boxes = geometry.hull_corners(self.hulls), geometry.box_corners(self.boxes)
        return np.where(self.measured[:, None, None], hulls, boxes)

    def column(self, name: str) -> NDArray[Any]:
        """One field of every ship, unrounded."""
        return self._columns().get(name, np.full(len(self), None))

    def _columns(self) -> dict[str, NDArray[Any]]:
        direction_deg = self.hulls[:, DIRECTION]
        return {
            "class": self.classes,
            "score": self.scores,
            **dict(zip(("x_min", "y_min", "x_max", "y_max"), self.boxes.T, strict=True)),
            "length_px": self.hulls[:, LENGTH],
            "beam_px": self.hulls[:, BEAM],
            "axis_deg": direction_deg % 180,
            "heading_deg": np.where(self.has_bow, direction_deg, np.nan),
            **self.details,
        }

    def with_details(self, **columns: object) -> Self:
        added = {
            name: np.full(len(self), np.asarray(values, object), object)
            for name, values in columns.items()
        }
        return replace(self, details={**self.details, **added})

    def mapped(self, scale: ArrayLike, shift: ArrayLike) -> Self:
        """In the pixels of another image: scaled by (x, y), then shifted."""
        factors, offset = np.asarray(scale, np.float64), np.asarray(shift, np.float64)
        return replace(
            self,
            boxes=self.boxes * np.tile(factors, 2) + np.tile(offset, 2),
            hulls=geometry.map_hulls(self.hulls, np.diag(factors), offset),
        )

    def nms(self, slack_px: float = 0) -> Self:
        grown = self.boxes + np.array([-1, -1, 1, 1]) * slack_px
        return self[geometry.nms(grown, self.hulls, self.scores)]


def _rounded(name: str, value: Any) -> Value:
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return None
    if _TYPES[name] is not float:
        converted: Value = _TYPES[name](value)
        return converted
    rounded = round(float(value), _DECIMALS.get(name, 2))
    return rounded % _PERIODS_DEG[name] if name in _PERIODS_DEG else rounded


def _as_rfc_7946(footprint: shapely.Polygon) -> shapely.Geometry:
    """Anticlockwise, and cut in two where it crosses the antimeridian."""
    ring = shapely.get_coordinates(footprint)
    shape = footprint
    if isinstance(footprint, shapely.Polygon) and np.ptp(ring[:, 0]) > 180:
        ring[:, 0] %= 360
        east, west = (shapely.Polygon(ring) & shapely.box(x, -90, x + 180, 90) for x in (0, 180))
        parts = [east, shapely.affinity.translate(west, -360)]
        shape = shapely.MultiPolygon([part for part in parts if part.area])
    return shapely.orient_polygons(shapely.transform(shape, lambda points: points.round(8)))
