"""What tracking reports: rows, events, summaries and counts, one step at a time."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from hullsight.cameras.sites import Site
from hullsight.cameras.tracking.checkpoint import Checkpoint
from hullsight.cameras.video.frames import Frame, Moment, Notice
from hullsight.core.geometry import Floats
from hullsight.core.ships import Ships, Value
from hullsight.core.times import format_time

Row = Mapping[str, Value]
# A line or zone, a direction and a class.
CountKey = tuple[str, str, str]

SUMMARY_FIELDS = (
    *("source", "track_id", "class", "class_share", "score", "sightings"),
    *("first_s", "last_s", "first_utc", "last_utc", "speed_kn", "mmsi", "name", "ais_status"),
)
EVENT_FIELDS = (
    *("source", "time_s", "time_utc", "event", "place", "direction"),
    *("track_id", "class", "mmsi", "name", "duration_s", "detail"),
)
COUNT_FIELDS = ("source", "first_utc", "last_utc", "place", "direction", "class", "count")


@dataclass(frozen=True)
class Summary:
    """A finished track, and its path in longitude and latitude."""

    row: Row
    path: Sequence[Floats]


@dataclass
class Step:
    """The result of one frame, or of a moment without one, such as an outage or the end.

    Attributes:
        moment: Its `time_s` and, where known, `utc_s`.
        ships: The tracks in the frame. Between detector passes they are predicted.
        detected: Whether the detector ran on this frame.
        events: Crossings, entries and exits; outages, frozen and black feeds, and recoveries.
        summaries: The tracks that ended.
        counts: The passages of a period that ended.
        new_ids: The tracks that began.
        site: The camera file in force.
        if_stopped: Gives the step that would end the run now, so that it can be stored against a
            kill. Call it before taking the next step.
        checkpoint: Gives the open tracks, for another run to go on with. Call it likewise.
    """

    moment: Moment
    ships: Ships = field(default_factory=Ships.of)
    detected: bool = False
    events: list[Row] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    counts: list[Row] = field(default_factory=list)
    new_ids: list[int] = field(default_factory=list)
    site: Site = field(default_factory=Site, repr=False)
    if_stopped: Callable[[], "Step"] | None = field(default=None, repr=False)
    checkpoint: Callable[[], Checkpoint] | None = field(default=None, repr=False)

    @property
    def frame(self) -> Frame | None:
        """The frame, whose `pixels` are an RGB array."""
        return self.moment if isinstance(self.moment, Frame) else None

    @property
    def rows(self) -> list[Row]:
        """One row a track if the detector ran, as in a CSV output."""
        return list(self.ships) if self.detected else []


@dataclass
class Tracking:
    """A run's totals. Of a live source, `tracks` holds only the latest thousand summaries."""

    tracks: deque[Row] = field(default_factory=deque)
    counts: Counter[CountKey] = field(default_factory=Counter)
    frames: int = 0
    passes: int = 0
    duration_s: float = 0

    def add(self, step: Step) -> None:
        self.tracks.extend(summary.row for summary in step.summaries)
        for row in step.counts:
            self.counts[count_key(row)] += int(row["count"] or 0)
        self.frames += step.frame is not None
        self.passes += step.detected
        self.duration_s = step.moment.time_s


def count_key(row: Row) -> CountKey:
    return str(row["place"]), str(row["direction"]), str(row["class"])


def utc_text(utc_s: float | None) -> str | None:
    return None if utc_s is None else format_time(datetime.fromtimestamp(round(utc_s, 3), UTC))


def event(source: str, moment: Moment, kind: str, **known: Value) -> Row:
    timing = {"time_s": round(moment.time_s, 3), "time_utc": utc_text(moment.utc_s)}
    return dict.fromkeys(EVENT_FIELDS) | {"source": source, **timing, "event": kind, **known}


def feed_event(source: str, notice: Notice) -> Row:
    duration_s = notice.duration_s and round(notice.duration_s, 1)
    return event(source, notice, str(notice.kind), detail=notice.detail, duration_s=duration_s)
