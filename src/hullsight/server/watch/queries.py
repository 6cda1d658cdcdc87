"""Questions to the store. A range includes its start and not its end; None is no filter."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Any, Literal, TypedDict, Unpack

from hullsight.cameras.records import utc_text
from hullsight.server.watch.store import Store

Period = Literal["hour", "day"]
COUNT_FIELDS = ("period", "camera", "place", "direction", "class", "count")
_QUARTER_S = 900
_EVENTS = "SELECT *, seq IN (SELECT seq FROM pictures) AS has_picture FROM events"
_CONDITIONS = {
    "camera": "camera = ?{0}",
    "start": "utc_s >= ?{0}",
    "end": "utc_s < ?{0}",
    "kind": "class = ?{0}",
    "place": "place = ?{0}",
    "direction": "direction = ?{0}",
    "name": "(instr(upper(name), upper(?{0})) OR CAST(mmsi AS TEXT) = ?{0})",
}


class Filters(TypedDict, total=False):
    """`kind` is the class, and `name` a part of a ship's name or a whole MMSI."""

    camera: str | None
    start: datetime | None
    end: datetime | None
    kind: str | None
    place: str | None
    direction: str | None
    name: str | None


def passages(
    store: Store, *, limit: int = 100, offset: int = 0, **filters: Unpack[Filters]
) -> list[dict[str, Any]]:
    """Newest first."""
    where, values = _conditions(filters)
    order = "ORDER BY utc_s DESC, seq DESC LIMIT ? OFFSET ?"
    query = f"{_EVENTS} WHERE place IS NOT NULL{where} {order}"
    rows = store.read(query, [*values, limit, offset])
    return list(map(_as_event, rows))


def count_passages(store: Store, **filters: Unpack[Filters]) -> int:
    where, values = _conditions(filters)
    (row,) = store.read(f"SELECT count(*) AS n FROM events WHERE place IS NOT NULL{where}", values)
    return int(row["n"])


def events_after(store: Store, seq: int, limit: int) -> dict[int, dict[str, Any]]:
    """In the order in which they were stored, by their number in it."""
    rows = store.read(f"{_EVENTS} WHERE seq > ? ORDER BY seq LIMIT ?", (seq, limit))
    return {row["seq"]: _as_event(row) for row in rows}


def picture(store: Store, event_id: str) -> bytes | None:
    rows = store.read("SELECT jpeg FROM pictures JOIN events USING (seq) WHERE id = ?", [event_id])
    return rows[0]["jpeg"] if rows else None


def counts(
    store: Store, zone: tzinfo, by: Period = "hour", **filters: Unpack[Filters]
) -> list[dict[str, Any]]:
    """Oldest first, by any filter but `name`. A range has the quarter hours that start in it."""
    where, values = _conditions(filters)
    totals: dict[str, Counter[tuple[str, ...]]] = {}
    for row in store.read(f"SELECT * FROM counts WHERE count{where} ORDER BY utc_s", values):
        key = tuple(row[name] for name in COUNT_FIELDS[1:-1])
        totals.setdefault(_period(row["utc_s"], zone, by), Counter())[key] += row["count"]
    return [
        dict(zip(COUNT_FIELDS, (period, *key, count), strict=True))
        for period, counted in totals.items()
        for key, count in sorted(counted.items())
    ]


def periods(zone: tzinfo, by: Period, start: datetime, end: datetime) -> list[str]:
    """Every period of a range, as `counts` names them."""
    first_s = int(start.timestamp()) // _QUARTER_S * _QUARTER_S
    quarters = range(first_s, int(end.timestamp()), _QUARTER_S)
    return list(dict.fromkeys(_period(utc_s, zone, by) for utc_s in quarters))


def choices(store: Store) -> dict[str, list[str]]:
    """The cameras, places and classes that have been counted."""
    rows = store.read("SELECT DISTINCT camera, place, class FROM counts WHERE count")
    return {name: sorted({row[name] for row in rows}) for name in ("camera", "place", "class")}


def _period(utc_s: int, zone: tzinfo, by: Period) -> str:
    """An hour has its offset, which tells the two apart when the clocks go back."""
    local = datetime.fromtimestamp(utc_s, zone)
    text = local.isoformat(timespec="minutes")
    return str(local.date()) if by == "day" else f"{text[:14]}00{text[16:]}"


def _conditions(filters: Mapping[str, object]) -> tuple[str, list[object]]:
    given = {name: value for name, value in filters.items() if value}
    where = "".join(f" AND {_CONDITIONS[name].format(n)}" for n, name in enumerate(given, 1))
    return where, [one.timestamp() if isinstance(one, datetime) else one for one in given.values()]


def _as_event(row: dict[str, Any]) -> dict[str, Any]:
    first = {"id": row["id"], "camera": row["camera"], "time_utc": utc_text(row["utc_s"])}
    rest = {name: value for name, value in row.items() if name not in ("seq", "utc_s")}
    return first | rest | {"has_picture": bool(row["has_picture"])}
