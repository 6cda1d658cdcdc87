"""Times as AIS exports and spreadsheets write them.

No part of a date is ever filled in or guessed, which rules out the general date parsers.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache

from hullsight.core.errors import InputError
from hullsight.core.times import split_zone

CLOCK = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)(?:[.,:](\d+))?)?(?: ?([AP])\.?M\b\.?)?(?![:.]?\d)", re.I
)
DATE = re.compile(r"\b\d{1,4}[-/.]\w{1,9}[-/.]\d{1,4}")
_DOTTED_CLOCK = re.compile(r"(?<=\d[ T])(\d\d?)\.(\d\d)\.(\d\d)\b")
_COMPACT = re.compile(
    r"^(20\d\d)-?(\d\d)-?(\d\d)[T _-]?(\d\d)(\d\d)(?:(\d\d)(?:\.?(\d{3}|(?<=\.)\d+))?)?(?!\d)"
)
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_GROUPED = re.compile(r"\d([,. '])\d{3}(\1\d{3}){2,}")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FILLER = re.compile(r"t|at|of|st|nd|rd|th|(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
# In a cell these are winter time. In a header they often mean local time all year.
_WINTER_HOURS = {"wet": 0, "cet": 1, "eet": 2}
# From 2001, so that no MMSI passes for a time.
_EARLIEST_S, _LATEST_S = 1e9, 4e9
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)  # noqa: DTZ001
# Ships have had to carry AIS since the end of 2004.
_FIRST_AIS_YEAR = 2005
_MAX_LENGTH = 100


class AmbiguousDateError(InputError):
    """The day, month and year could stand in more than one of these `orders`."""

    orders: frozenset[str] = frozenset()


class TimeParser:
    """Reads one file's times. An ambiguous date takes its order from the file's other dates."""

    def __init__(self, all_times: Callable[[], Iterable[str]]) -> None:
        self._all_times = all_times
        self._order: str | None = None

    def __call__(self, text: str, zone: tzinfo | None = UTC, order: str | None = None) -> float:
        try:
            return parse_timestamp(text, zone, order or self._order)
        except AmbiguousDateError as error:
            orders = error.orders
            for other in self._all_times():
                orders &= _possible_orders(other) or orders
                if len(orders) == 1:
                    (self._order,) = orders
                    return parse_timestamp(text, zone, self._order)
            raise


@lru_cache(4096)
def parse_timestamp(text: str, zone: tzinfo | None = UTC, order: str | None = None) -> float:
    """Seconds since 1970. Raises ValueError if it is no time, and InputError if it could be two.

    `zone` is for a time that states none; None is a local zone that is not known. `order`, such
    as "dmy", is for a date that can be read in several.
    """
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if len(text) > _MAX_LENGTH:
        raise ValueError("too long for a time")
    if _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", text)
    if _NUMBER.fullmatch(text) and not _COMPACT.fullmatch(text):
        number = float(text.replace(",", "."))
        for per_second in (1, 1e3, 1e6, 1e9):
            if _EARLIEST_S < number / per_second < _LATEST_S:
                return number / per_second
        if not 36_000 < number < 73_000 or not number % 1:
            raise ValueError(text)
        local = _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(number * 86_400))
    else:
        readings, clock, stated = _parts(text)
        if order not in readings and len(set(readings.values())) > 1:
            rival = "year" if "ymd" in readings else "month"
            error = AmbiguousDateError(
                f"'{text}' could be day-first or {rival}-first; write it as YYYY-MM-DD"
            )
            error.orders = frozenset(readings)
            raise error
        day = readings.get(order or "") or next(iter(readings.values()))
        local, zone = datetime.combine(day, time()) + clock, stated or zone
    if zone is None:
        raise InputError(f"'{text}' is in an unknown zone; name one in the header, like (UTC+2)")
    if zone.utcoffset(local) != zone.utcoffset(local.replace(fold=1)):
        raise ValueError("the hour in which the clocks change")
    return local.replace(tzinfo=zone).timestamp()


@lru_cache(4096)
def _possible_orders(text: str) -> frozenset[str]:
    with suppress(ValueError, InputError):
        return frozenset(_parts(text)[0])
    return frozenset()


def _parts(text: str) -> tuple[dict[str, date], timedelta, tzinfo | None]:
    """The date in each order that gives one, the time of day, and the zone."""
    text = _COMPACT.sub(lambda at: "{}-{}-{} {}:{}:{}.{}".format(*at.groups("00")), text)
    text = text if ":" in text else _DOTTED_CLOCK.sub(r"\1:\2:\3", text)
    clock = CLOCK.search(text)
    if clock is None:
        raise ValueError(text)
    hour, minute, second = (int(digits or 0) for digits in clock.group(1, 2, 3))
    if hour > (12 if clock[5] else 24) or minute > 59 or second > 60:
        raise ValueError(text)
    if clock[5]:
        hour = hour % 12 + 12 * (clock[5].upper() == "P")
    seconds = 3600 * hour + 60 * minute + second + float(f"0.{clock[4] or 0}")

    before, after = text[: clock.start()], text[clock.end() :]
    if late_date := DATE.search(after):
        before, after = before + late_date[0], after.replace(late_date[0], "")
    zone, after = split_zone(after)
    if zone:  # its name may follow: "+0200 CEST", "GMT+0200 (Central European Summer Time)"
        after = re.sub(r"\(.*\)|\[.*\]|\b[A-Z]{3,4}\b(?! \d)", "", after)
    if re.search(r"[-+\u2212]", after):
        raise ValueError(text)
    before = re.sub(r"^(20\d\d)(\d\d)(\d\d)(?!\d)", r"\1-\2-\3", before)
    fields, unknown = [], []
    for word in re.findall(r"\d+|[^\W\d_]+", f"{before} {after}"):
        if word.isdecimal() or word[:3].lower() in _MONTHS:
            fields.append(word.lower())
        elif word.lower() in _WINTER_HOURS:
            zone = timezone(timedelta(hours=_WINTER_HOURS[word.lower()]))
        elif not _FILLER.fullmatch(word.lower()):
            unknown.append(word)
    readings = _readings(fields, before)
    if unknown and unknown[0].isupper() and unknown[0] in after:
        raise InputError(f"the zone '{unknown[0]}' is ambiguous; write an offset, such as +02:00")
    if unknown:
        raise ValueError(text)
    return readings, timedelta(seconds=seconds), zone


def _readings(fields: list[str], written: str) -> dict[str, date]:
    readings = {}
    for order in ("dmy", "mdy", "ymd"):
        with suppress(ValueError, OverflowError):
            named = dict(zip(order, fields, strict=True))
            month = named["m"]
            number = int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1
            year, digits = int(named["y"]), len(named["y"])
            if digits == 2 and _FIRST_AIS_YEAR <= 2000 + year <= datetime.now(UTC).year:
                year += 2000
            if 2000 <= year < 2100 and len(named["d"]) <= 2:
                readings[order] = date(year, number, int(named["d"]))
    if not readings:
        raise ValueError(written)
    if "dmy" in readings and re.search(r"\d\. ?\d", written):
        return {"dmy": readings["dmy"]}
    # A two-digit year leads only in the ISO style, or where nothing else is possible.
    if len(readings) > 1 and not re.search(r"\d-\d", written):
        readings.pop("ymd", None)
    return readings
