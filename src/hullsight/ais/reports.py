"""What a vessel says of itself, with AIS's "not available" values taken out."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

# Whether the reports at a longitude and latitude are of any use.
Wanted = Callable[[float, float], bool]

_MAX_SPEED_KN = 102.2
_MAX_LENGTH_M = 500
_NOT_AVAILABLE = {"", "unknown", "undefined", "n/a", "null"}
# The ship types of ITU-R M.1371, by code and by its first digit.
_TYPES = {
    30: "fishing", 31: "towing", 32: "towing", 33: "dredging", 34: "diving", 35: "military",
    36: "sailing", 37: "pleasure", 50: "pilot", 51: "search and rescue", 52: "tug",
    53: "port tender", 54: "anti-pollution", 55: "law enforcement", 58: "medical",
}  # fmt: skip
_TYPE_DECADES = {
    2: "wing in ground", 3: "other", 4: "high-speed craft", 5: "other", 6: "passenger",
    7: "cargo", 8: "tanker", 9: "other",
}  # fmt: skip
# By their MMSI: shore stations, rescue aircraft, distress beacons and aids to navigation.
_NOT_SHIPS = (
    range(2_010_000, 7_760_000),
    range(111_201_000, 111_776_000),
    range(970_000_000, 975_000_000),
    range(992_010_000, 997_760_000),
)


class Report(NamedTuple):
    """One position. `time_s` counts from 1970, in UTC."""

    mmsi: int
    time_s: float
    lon: float
    lat: float
    speed_kn: float | None = None
    course_deg: float | None = None
    heading_deg: float | None = None
    # Standard deviations of a coarse time and of a rounded position.
    time_error_s: float = 0
    position_error_m: float = 0


@dataclass
class Vessel:
    name: str | None = None
    length_m: float | None = None
    # How far the antenna, whose position is reported, lies ahead of the hull's middle.
    antenna_ahead_m: float = 0
    is_ship: bool = True
    vessel_type: str | None = None
    imo: int | None = None
    call_sign: str | None = None


@dataclass
class Registry:
    """What readers learn besides positions: who the senders are, and what had to be skipped."""

    vessels: dict[int, Vessel] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: dict[str, str] = field(default_factory=dict)
    positions: int = 0

    def vessel(self, mmsi: int) -> Vessel:
        if mmsi not in self.vessels:
            self.vessels[mmsi] = Vessel(is_ship=not any(mmsi in span for span in _NOT_SHIPS))
        return self.vessels[mmsi]

    def describe(
        self,
        mmsi: int,
        name: str | None,
        length_m: float | None,
        to_bow_m: float | None,
        to_stern_m: float | None,
    ) -> None:
        vessel = self.vessel(mmsi)
        vessel.name = _text(name) or vessel.name
        length_m = length_m or (to_bow_m or 0) + (to_stern_m or 0)
        if 0 < length_m < _MAX_LENGTH_M:
            vessel.length_m = length_m
            # Zero to the bow means that only the length is known, not the antenna's position.
            if to_bow_m and to_stern_m:
                vessel.antenna_ahead_m = (to_stern_m - to_bow_m) / 2

    def register(self, mmsi: int, vessel_type: object, imo: object, call_sign: str | None) -> None:
        """The type is AIS's code, or a provider's own words."""
        vessel, particulars = self.vessel(mmsi), _particulars(vessel_type, imo, call_sign)
        vessel.vessel_type = particulars[0] or vessel.vessel_type
        vessel.imo = particulars[1] or vessel.imo
        vessel.call_sign = particulars[2] or vessel.call_sign

    def skip(self, reason: str, where: str) -> None:
        self.skipped[reason] += 1
        self.first_skipped.setdefault(reason, where)


def _text(value: str | None) -> str | None:
    text = " ".join((value or "").split()).rstrip("@ \0")
    return None if text.lower() in _NOT_AVAILABLE else text


@lru_cache(1 << 14)  # a table repeats them on every row
def _particulars(
    vessel_type: Any, imo: Any, call_sign: str | None
) -> tuple[str | None, int | None, str | None]:
    kind = _text(str(int(vessel_type)) if isinstance(vessel_type, int) else vessel_type)
    if code := re.fullmatch(r"(\d+)(?:[.,]0+)?", kind or ""):
        number = int(code[1])
        kind = (
            _TYPES.get(number) or _TYPE_DECADES.get(number // 10) or (code[1] if number else None)
        )
    digits = re.fullmatch(r"(?:IMO ?)?([1-9]\d{6})(?:[.,]0+)?", str(imo).strip(), re.IGNORECASE)
    return kind and kind.lower(), int(digits[1]) if digits else None, _text(call_sign)


def is_position(lon: float, lat: float) -> bool:
    """181 and 91 mean "not available"; exactly 0, 0 is a receiver without a fix."""
    return abs(lon) <= 180 and abs(lat) <= 90 and bool(lon or lat)


def motion(
    speed_kn: float | None, course_deg: float | None, heading_deg: float | None
) -> tuple[float | None, float | None, float | None]:
    """102.3 knots, a course of 360 and a heading of 511 mean "not available"."""
    return (
        speed_kn if speed_kn is not None and 0 <= speed_kn < _MAX_SPEED_KN else None,
        course_deg if course_deg is not None and 0 <= course_deg < 360 else None,
        heading_deg if heading_deg is not None and 0 <= heading_deg < 360 else None,
    )
