"""AIS as NMEA sentences. A sentence holds no date, so its time must be written around it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pyais import decode
from pyais.exceptions import AISBaseException

from hullsight.ais.reports import Registry, Report, is_position, motion
from hullsight.ais.timestamps import parse_timestamp

SENTENCE = re.compile(r"![A-Z]{2}VD[MO],(\d),(\d),([^,]*),([^,]*),[^,]*,\d\*[0-9A-Fa-f]{2}")
UNTIMED = "positions without a receive time"
_TAG_BLOCK_TIME = re.compile(r"[\\,]c:(\d+)")
_SHIP_MESSAGES = {1, 2, 3, 5, 18, 19, 24, 27}
_BASE_STATION, _LONG_RANGE = 4, 27
_OTHER_POSITIONS = {_BASE_STATION, 9, 21}


class NmeaDecoder:
    """Takes one line at a time, from a file or a live feed."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._fragments: dict[tuple[str, str], list[str]] = {}
        self._station_clock_s: float | None = None

    def feed(self, line: str, place: str, received_s: float | None = None) -> Report | None:
        """Without a time on the line or `received_s`, the last shore station's clock serves."""
        found = SENTENCE.search(line)
        if found is None:
            if "VDM" in line or "VDO" in line:
                self._registry.skip("damaged sentences", place)
            return None
        message = self._assembled(found, place)
        if message is None:
            return None
        self._note(message)
        lon, lat = getattr(message, "lon", None), getattr(message, "lat", None)
        positional = message.msg_type in _SHIP_MESSAGES | _OTHER_POSITIONS
        if not positional or lon is None or lat is None or not is_position(lon, lat):
            return None
        time_s = _time_around(line, found) or received_s or self._station_clock_s
        if time_s is None:
            self._registry.skip(UNTIMED, place)
            return None
        self._registry.positions += 1
        speed, course, heading = (getattr(message, k, None) for k in ("speed", "course", "heading"))
        if message.msg_type == _LONG_RANGE and speed == 63:  # its own "not available"
            speed = None
        return Report(message.mmsi, time_s, lon, lat, *motion(speed, course, heading))

    def _assembled(self, found: re.Match[str], place: str) -> Any:
        count, number, key = int(found[1]), int(found[2]), (found[3], found[4])
        parts = [found[0]]
        if count > 1:
            parts = [*(self._fragments.pop(key, []) if number > 1 else []), found[0]]
            if number < count:
                self._fragments[key] = parts
                return None
        try:
            return decode(*parts, error_if_checksum_invalid=True)
        except (AISBaseException, ValueError):
            self._registry.skip("damaged sentences", place)
            return None

    def _note(self, message: Any) -> None:
        if message.msg_type in _OTHER_POSITIONS:
            self._registry.vessel(message.mmsi).is_ship = False
        if message.msg_type == _BASE_STATION:
            fields = ("year", "month", "day", "hour", "minute", "second")
            with suppress(ValueError, TypeError):  # a station without a clock sends year 0
                parts: Any = [getattr(message, field) for field in fields]
                self._station_clock_s = datetime(*parts).replace(tzinfo=UTC).timestamp()  # noqa: DTZ001
        elif message.msg_type in _SHIP_MESSAGES:
            name, to_bow, to_stern = (
                getattr(message, field, None) for field in ("shipname", "to_bow", "to_stern")
            )
            self._registry.describe(message.mmsi, name, None, to_bow, to_stern)


def _time_around(line: str, sentence: re.Match[str]) -> float | None:
    """From a tag block's `c:` field, or a time that a logger put before or after the sentence."""
    before, after = line[: sentence.start()], line[sentence.end() :]
    tagged = _TAG_BLOCK_TIME.search(before)
    for text in [tagged[1]] if tagged else [before, after, after.rpartition(",")[2]]:
        with suppress(ValueError):
            return parse_timestamp(text.strip(' \t\r\n,;[]"'))
    return None
