"""What is learnt about one confirmed track, from its first row to its summary."""

from collections import Counter
from dataclasses import astuple, dataclass

from hullsight.cameras.ais_fusion import Identity
from hullsight.cameras.counting import LineCounter, Passage
from hullsight.cameras.geometry.geolocation import Geolocator
from hullsight.cameras.records import SUMMARY_FIELDS, Row, Summary, event, utc_text
from hullsight.cameras.sites import Site
from hullsight.cameras.tracking.checkpoint import Checkpoint, scalars
from hullsight.cameras.tracking.track import Track
from hullsight.cameras.video.frames import Moment
from hullsight.core.classes import is_vessel
from hullsight.core.geometry import Floats
from hullsight.core.ships import Value

# A boat without AIS may line up with a ship for a while; it takes this much to keep the MMSI.
_MIN_MATCHED_FRACTION = 1 / 3


class TrackState:
    """Boxes are in the camera file's pixels."""

    def __init__(self, source: str, track: Track, site: Site, start: Moment) -> None:
        self.identity = Identity()
        self._source, self._track = source, track
        self._counter = LineCounter(site.file)
        self._geolocator = Geolocator(site.camera) if site.camera else None
        self._start = self._last = start.times
        self._scores, self._speeds = _Mean(), _Mean()
        self._matches = Counter[int]()
        self._ais_names: dict[int, str] = {}
        # This period's events, and the passages held back while the track is typed as a buoy.
        self._events: list[Row] = []
        self._held: list[tuple[Passage, Moment]] = []

    @property
    def is_vessel(self) -> bool:
        return is_vessel(self._track.type)

    @property
    def names(self) -> dict[str, Value]:
        identity = self.identity if self.is_vessel else Identity()
        return {"track_id": self._track.id, "mmsi": identity.mmsi, "name": identity.name}

    @property
    def uncounted(self) -> list[Row]:
        """This period's events, under the track's latest type if that is a vessel's."""
        settled = {"class": self._track.type} if self.is_vessel else {}
        return [{**row, **settled} for row in self._events]

    def start_period(self) -> None:
        self._events, self._held = [], []

    def passages(self, box: Floats, moment: Moment) -> list[Row]:
        """The events of a newly detected box."""
        self._held += [(passage, moment.times) for passage in self._counter.advance(box)]
        if not self.is_vessel:
            return []
        events, self._held = [self._event(*one) for one in self._held], []
        self._events += events
        return events

    def exits(self) -> list[Row]:
        """The events of the track's end, if it ended now."""
        return [self._event(one, self._last) for one in self._counter.exits() if self.is_vessel]

    def fields(self, box: Floats, moment: Moment) -> dict[str, Value]:
        """This moment's row, besides the box."""
        detected, identity = self._track.seen_s == moment.time_s, self.identity
        geolocator = self._geolocator
        position = geolocator.fields(box, moment.time_s, detected=detected) if geolocator else {}
        if detected:
            self._last = moment.times
            self._scores.add(self._track.score)
            self._speeds.add(position.get("speed_kn"))
            if identity.mmsi:
                self._matches[identity.mmsi] += 1
                if identity.name:
                    self._ais_names[identity.mmsi] = identity.name
        return {**position, **self.names, "ais_status": identity.status if self.is_vessel else None}

    def summary(self) -> Summary:
        track, start, last = self._track, self._start, self._last
        row: dict[str, Value] = dict.fromkeys(SUMMARY_FIELDS)
        row |= {
            "source": self._source,
            **self.names,
            "class": track.type,
            "class_share": round(track.votes[track.type] / (sum(track.votes.values()) or 1), 2),
            "score": self._scores.value,
            "sightings": track.hits,
            "first_s": round(track.first_s, 3),
            "last_s": round(last.time_s, 3),
            "first_utc": utc_text(start.utc_s and start.utc_s - start.time_s + track.first_s),
            "last_utc": utc_text(last.utc_s),
            "speed_kn": self._speeds.value,
        }
        if self.is_vessel:
            row["ais_status"] = self.identity.status
            for mmsi, rows in self._matches.most_common(1):
                if rows >= _MIN_MATCHED_FRACTION * self._scores.count:
                    row.update(mmsi=mmsi, name=self._ais_names.get(mmsi), ais_status="matched")
        return Summary(row, self._geolocator.path if self._geolocator else [])

    def checkpoint(self) -> Checkpoint:
        return {
            "track": self._track.checkpoint(),
            "counter": self._counter.checkpoint(),
            "path": self._geolocator.checkpoint() if self._geolocator else [],
            "identity": scalars(self.identity),
            "moments": [astuple(self._start), astuple(self._last)],
            "means": [astuple(self._scores), astuple(self._speeds)],
            "matches": [[k, v, self._ais_names.get(k)] for k, v in self._matches.items()],
            "held": [[passage, astuple(moment)] for passage, moment in self._held],
        }

    def restore(self, stored: Checkpoint, scale: Floats) -> None:
        """`scale` multiplies a stored box into the camera file's pixels."""
        self._counter.restore(stored["counter"], scale)
        if self._geolocator:
            self._geolocator.restore(stored["path"])
        self.identity = Identity(**stored["identity"])
        self._start, self._last = (Moment(*times) for times in stored["moments"])
        self._scores, self._speeds = (_Mean(*sums) for sums in stored["means"])
        self._matches.update({mmsi: rows for mmsi, rows, _ in stored["matches"]})
        self._ais_names = {mmsi: name for mmsi, _, name in stored["matches"] if name}
        self._held = [(Passage(*passage), Moment(*times)) for passage, times in stored["held"]]

    def _event(self, passage: Passage, moment: Moment) -> Row:
        known = {**self.names, "class": self._track.type, "direction": passage.direction}
        return event(self._source, moment, passage.event, place=passage.place, **known)


@dataclass
class _Mean:
    total: float = 0
    count: int = 0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.total, self.count = self.total + float(value), self.count + 1

    @property
    def value(self) -> float | None:
        return round(self.total / self.count, 2) if self.count else None
