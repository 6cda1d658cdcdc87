"""The routes of what is stored: passages, their pictures and the counts."""

from datetime import datetime, timedelta, tzinfo
from typing import Annotated, Any

from fastapi import FastAPI, Query, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from hullsight.core.errors import InputError
from hullsight.outputs.csv_file import spreadsheet_text
from hullsight.server.schemas import NotFoundError
from hullsight.server.watch import queries
from hullsight.server.watch.service import WatchService
from hullsight.server.web import Jpeg

_MAX_CHART_DAYS = {"hour": 93, "day": 3660}


def _is_real(time: datetime) -> datetime:
    if not 1971 <= time.year < 2200:
        raise ValueError("expected a time between 1971 and 2200")
    return time


_Time = Annotated[datetime, AfterValidator(_is_real)]


class _Filters(BaseModel):
    """A misspelt filter is refused, since without it the answer would be wrong."""

    model_config = ConfigDict(extra="forbid")

    camera: str | None = None
    place: str | None = Field(default=None, description="A line or a zone.")
    direction: str | None = None
    type: str | None = None
    start: _Time | None = None
    end: _Time | None = Field(default=None, description="The first moment that is left out.")

    def in_zone(self, zone: tzinfo) -> queries.Filters:
        start, end = (t and t.replace(tzinfo=t.tzinfo or zone) for t in (self.start, self.end))
        if start and end and end <= start:
            raise InputError("the end must come after the start")
        return queries.Filters(
            camera=self.camera,
            place=self.place,
            direction=self.direction,
            kind=self.type,
            start=start,
            end=end,
        )


class PassageFilters(_Filters):
    name: str | None = Field(default=None, description="A part of a ship's name, or an MMSI.")
    limit: int = Field(default=48, ge=1, le=1000)
    offset: int = Field(default=0, ge=0, le=10**9)


class CountFilters(_Filters):
    by: queries.Period = "hour"


class _Csv(Response):
    media_type = "text/csv"


def add_passage_routes(app: FastAPI, service: WatchService) -> None:
    @app.get("/api/passages")
    def passages(asked: Annotated[PassageFilters, Query()]) -> dict[str, Any]:
        """Newest first, and how many there are in all."""
        filters = asked.in_zone(service.site.zone)
        filters["name"] = asked.name and asked.name.strip()
        found = queries.passages(service.store, limit=asked.limit, offset=asked.offset, **filters)
        return {"total": queries.count_passages(service.store, **filters), "passages": found}

    @app.get("/api/passages/{passage_id}/picture", response_class=Jpeg)
    def picture(passage_id: str) -> Response:
        """The ship at its best. It may still improve in the minute after the passage."""
        jpeg = queries.picture(service.store, passage_id)
        if jpeg is None:
            raise NotFoundError("no such picture; it was not kept, or has been deleted since")
        return Jpeg(jpeg, headers={"Cache-Control": "private, max-age=60"})

    @app.get("/api/choices")
    def choices() -> dict[str, list[str]]:
        """The cameras, places and types that have been counted."""
        found = queries.choices(service.store)
        return {"camera": found["camera"], "place": found["place"], "type": found["class"]}


def add_count_routes(app: FastAPI, service: WatchService) -> None:
    @app.get("/api/counts")
    def counts(asked: Annotated[CountFilters, Query()]) -> dict[str, Any]:
        """The counts that are not zero, and every period of the range. By default, of today."""
        zone = service.site.zone
        filters = asked.in_zone(zone)
        end = filters["end"] = filters["end"] or datetime.now(zone)
        midnight = (end - timedelta(seconds=1)).astimezone(zone).replace(hour=0, minute=0, second=0)
        start = filters["start"] = filters["start"] or midnight.replace(microsecond=0)
        if (end - start).days > (max_days := _MAX_CHART_DAYS[asked.by]):
            raise InputError(f"by {asked.by}, a chart holds up to {max_days:,} days; the CSV, any")
        return {
            "periods": queries.periods(zone, asked.by, start, end),
            "counts": queries.counts(service.store, zone, asked.by, **filters),
        }

    @app.get("/api/counts.csv", response_class=_Csv)
    def counts_csv(asked: Annotated[CountFilters, Query()]) -> Response:
        """The counts that are not zero. By default, of all time."""
        zone = service.site.zone
        rows = queries.counts(service.store, zone, asked.by, **asked.in_zone(zone))
        cells = ([row[name] for name in queries.COUNT_FIELDS] for row in rows)
        headers = {"Content-Disposition": f'attachment; filename="counts-by-{asked.by}.csv"'}
        return _Csv(spreadsheet_text([queries.COUNT_FIELDS, *cells]), headers=headers)
