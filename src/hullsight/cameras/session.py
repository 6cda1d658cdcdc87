"""From one camera's frames to steps. It reads and writes nothing itself."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hullsight.cameras.ais_fusion import AisMatcher
from hullsight.cameras.records import (
    COUNT_FIELDS,
    CountKey,
    Row,
    Step,
    count_key,
    feed_event,
    utc_text,
)
from hullsight.cameras.sites import Site
from hullsight.cameras.track_state import TrackState
from hullsight.cameras.tracking.checkpoint import Checkpoint
from hullsight.cameras.tracking.motion_compensation import MotionCompensator
from hullsight.cameras.tracking.rules import Rule
from hullsight.cameras.tracking.track import Track
from hullsight.cameras.tracking.tracker import Tracker
from hullsight.cameras.video.frames import Frame, Moment, Notice, Size
from hullsight.cameras.video.sampling import FrameSampler
from hullsight.core.geometry import Floats
from hullsight.core.ships import Ships

# The ships in a frame, given the predicted boxes of the current tracks.
Detect = Callable[[Frame, Floats], Ships]

_COUNTING_PERIOD_S = 3600
# A live id is the hundredths of a second since 2020, so no restart can repeat one.
_ID_EPOCH_S, _IDS_PER_S = 1_577_836_800, 100


class TrackingSession:
    """`rate_hz` is the detector passes a second; 0 is every frame.

    `site` and `ais` may be set between steps, and apply to the tracks that begin afterwards.
    """

    def __init__(
        self, source: str, detect: Detect, tracker: Tracker, rate_hz: float, *, live: bool
    ) -> None:
        self.site = Site()
        self.ais: AisMatcher | None = None
        self._source, self._detect, self._tracker, self._live = source, detect, tracker, live
        self._sampler, self._compensator = FrameSampler(rate_hz), MotionCompensator()
        self._states: dict[Track, TrackState] = {}
        self._size: Size | None = None
        # Of the tracks that ended in this period.
        self._counts: Counter[CountKey] = Counter()
        self._period_start: Moment | None = None
        self._last = Moment(0, None)
        self._blind = False

    def advance(self, moment: Frame | Notice) -> Iterator[Step]:
        """The moment's step. A live hour's counts come before it, in a step of their own."""
        start = self._period_start = self._period_start or moment.times
        if self._live and _period(moment) != _period(start):
            yield self._end_period(moment)
        self._last, step = moment.times, self._step(moment)
        if self._blind:
            self._tracker.hold(moment.time_s, self._size)
            self._retire(step, self._size if isinstance(moment, Frame) else None)
        if isinstance(moment, Frame):
            self._blind = False
            self._follow_size(moment.size)
            step.detected = self._sampler.takes(moment.time_s)
            if step.detected:
                self._update(moment, step)
                self._retire(step, self._size)
            else:
                visible = self._tracker.visible(moment.time_s, self._size)
                rows = [(track, box, self._states[track].names) for track, box in visible]
                step.ships = self._ships(moment, rows)
        else:
            if moment.kind:
                step.events.append(feed_event(self._source, moment))
                self._blind |= moment.kind == "outage"
            # Without frames, nothing is known of who has left the image.
            self._retire(step, None)
        yield step

    def final_step(self) -> Step:
        """The open tracks' summaries and exits, and the period's counts. It changes nothing."""
        step, counts = Step(self._last, site=self.site), self._counts.copy()
        for state in self._states.values():
            _finish(state, step, counts)
        step.counts = self._count_rows(counts, self._last)
        return step

    def checkpoint(self) -> Checkpoint:
        """Without the period's counts: whoever stores it has the events."""
        return {
            "time_s": self._last.time_s,
            "size": self._size,
            "site_size": self.site.size,
            "tracker": self._tracker.checkpoint(),
            "tracks": [state.checkpoint() for state in self._states.values()],
        }

    def restore(self, stored: Checkpoint) -> None:
        """Set `site` first. The moments that follow must go on from the stored `time_s`."""
        self._tracker.restore(stored["tracker"])
        self._size, self._blind = stored["size"] and tuple(stored["size"]), True
        scale = self.site.scale_from(stored["site_size"])
        for one in stored["tracks"]:
            track = Track.restored(one["track"])
            self._tracker.tracks.append(track)
            self._states[track] = TrackState(self._source, track, self.site, self._last)
            self._states[track].restore(one, scale)

    def _step(self, moment: Moment) -> Step:
        return Step(moment, site=self.site, if_stopped=self.final_step, checkpoint=self.checkpoint)

    def _follow_size(self, size: Size | None) -> None:
        if self._size and size and size != self._size:
            self._tracker.warp(np.column_stack([np.diag(np.divide(size, self._size)), np.zeros(2)]))
        self._size = size or self.site.size

    def _update(self, frame: Frame, step: Step) -> None:
        tracker, to_site = self._tracker, self.site.scale_from(self._size)
        predicted = np.array([t.motion.box_at(frame.time_s) for t in tracker.tracks]).reshape(-1, 4)
        # A camera with a pose is fixed, and waves must not be taken for its motion.
        affine = None if self.site.camera else self._compensator.measure(frame, predicted)
        if affine is not None:
            tracker.warp(affine)
        min_id = int((frame.utc_s - _ID_EPOCH_S) * _IDS_PER_S) if self._live and frame.utc_s else 1
        ships = self._on_water(self._detect(frame, predicted), to_site)
        tracker.update(ships, frame.time_s, self._size, min_id)

        for track in tracker.tracks:
            if track.id is not None and track not in self._states:
                self._states[track] = TrackState(self._source, track, self.site, frame)
                step.new_ids.append(track.id)
        visible = tracker.visible(frame.time_s, self._size)
        if self.ais and frame.utc_s is not None:
            in_view = {track: box * to_site for track, box in visible if not track.occluded}
            vessels = [(s.identity, in_view.get(t)) for t, s in self._states.items() if s.is_vessel]
            self.ais.update(frame.utc_s, vessels)
        rows = []
        for track, box in visible:
            state = self._states[track]
            rows.append((track, box, state.fields(box * to_site, frame)))
            if track.seen_s == frame.time_s:
                step.events += state.passages(box * to_site, frame)
        step.ships = self._ships(frame, rows)

    def _on_water(self, ships: Ships, to_site: Floats) -> Ships:
        ships, rules = ships[~self.site.is_masked(ships.boxes * to_site)], self._tracker.rules
        if self.site.camera and len(ships) and Rule.HORIZON in rules:
            above = self.site.camera.is_above_horizon(ships.boxes * to_site)
            rules.rejected[Rule.HORIZON] += int(above.sum())
            return ships[~above]
        return ships

    def _ships(self, frame: Frame, rows: Sequence[tuple[Track, Floats, Row]]) -> Ships:
        """A predicted box has no score."""
        names = {"track_id", *(name for _, _, fields in rows for name in fields)}
        ships = Ships.of(
            [box for _, box, _ in rows],
            [track.score if track.seen_s == frame.time_s else np.nan for track, _, _ in rows],
            [track.type for track, _, _ in rows],
        )
        columns = {name: [fields.get(name) for _, _, fields in rows] for name in names}
        timing = {"time_s": frame.time_s, "time_utc": utc_text(frame.utc_s)}
        return ships.with_details(source=self._source, **timing, **columns)

    def _retire(self, step: Step, size: Size | None) -> None:
        for track in self._tracker.retire(step.moment.time_s, size):
            _finish(self._states.pop(track), step, self._counts)

    def _end_period(self, now: Moment) -> Step:
        """It is timed in the period that ends, and so goes into that day's files."""
        for state in self._states.values():
            self._counts.update(map(count_key, state.uncounted))
            state.start_period()
        step = replace(self._step(self._last), counts=self._count_rows(self._counts, now))
        self._counts, self._period_start = Counter(), now.times
        return step

    def _count_rows(self, counts: Counter[CountKey], end: Moment) -> list[Row]:
        period = utc_text((self._period_start or end).utc_s), utc_text(end.utc_s)
        return [
            dict(zip(COUNT_FIELDS, (self._source, *period, *key, count), strict=True))
            for key, count in sorted(counts.items())
        ]


def _finish(state: TrackState, step: Step, counts: Counter[CountKey]) -> None:
    exits = state.exits()
    step.summaries.append(state.summary())
    step.events += exits
    counts.update(map(count_key, [*state.uncounted, *exits]))


def _period(moment: Moment) -> float:
    return (moment.utc_s or 0) // _COUNTING_PERIOD_S
