"""From one camera's steps to the store."""

import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from hullsight.cameras.camera_file import CameraFile
from hullsight.cameras.pipeline import TrackOptions
from hullsight.cameras.records import Row, Step, Summary
from hullsight.cameras.tracking.checkpoint import CHECKPOINT_VERSION, Checkpoint, thinned
from hullsight.cameras.video.frames import MAX_REPLAY_S
from hullsight.core.geometry import Floats, box_sides
from hullsight.server.watch.pictures import BestView
from hullsight.server.watch.store import Batch, Store, new_event

# Checkpoints between events: often while a ship has moved this much of its size, else rarely.
_MOVING_EVERY_S, _MOVED_FRACTION, _STILL_EVERY_S = 1.0, 0.25, 15.0


class CameraRecorder:
    """Each event is stored with a checkpoint of the open tracks, and a run goes on from the last.

    A ship that was counted is then known to be past its line, and one that crosses while the
    service is down is counted when it is seen again. The checkpoint also holds how its tracks
    would end, for when they cannot be continued.

    Attributes:
        fault: The event that the feed has not recovered from.
        passages: By place and direction, since the service started.
        outages: Likewise.
    """

    def __init__(self, camera: str, store: Store) -> None:
        self._camera, self._store = camera, store
        self._stored: Checkpoint = store.checkpoints().get(camera, {})
        self.fault: Row | None = self._stored.get("fault")
        self.passages, self.outages = Counter[tuple[str, str]](), 0
        self._fault_is_inherited = True
        self._rows: dict[Any, Row] = {}
        self._views: defaultdict[Any, BestView] = defaultdict(BestView)
        self._stamp_s: float | None = None
        self._saved_s = -np.inf
        self._saved_boxes: dict[Any, Floats] = {}
        # A digest of each shape and landmark.
        self._typed: list[int] = []

    @property
    def open_tracks(self) -> int:
        return len(self._stored.get("rows", ()))

    def resuming(self, options: TrackOptions, view: str) -> TrackOptions:
        """The options of the next run. Tracks go on if `view`, any text, is as it was."""
        if (self._stored.get("version"), self._stored.get("view")) != (CHECKPOINT_VERSION, view):
            self.close_tracks()
            self._stored |= {"version": CHECKPOINT_VERSION, "view": view, "session": None}
        stored, self._fault_is_inherited = self._stored, True
        self._rows = {row["track_id"]: row for row in stored.get("rows", ())}
        self._views = defaultdict(
            BestView, {k: v for k, v in self._views.items() if k in self._rows}
        )
        paused_s = max(time.time() - stored.get("saved_utc_s", 0), 0)
        self._stamp_s = stored.get("stamp_s") if paused_s < MAX_REPLAY_S else None
        self._saved_s = -np.inf
        return replace(
            options,
            camera=self._with_image_size(options.camera),
            resume=stored["session"],
            paused_s=paused_s,
            seen_stamp_s=self._stamp_s,
        )

    def write(self, step: Step) -> None:
        pictures = self._look(step) if step.detected else {}
        events: list[Row] = []
        if step.frame and self._fault_is_inherited:
            events += self._feed_changes(self._event("recovery", step.frame.utc_s))
        for event in map(self._described, step.events):
            if event["place"] is None:
                events += self._feed_changes(event)
            else:
                events.append(event)
                view = self._views[event["track_id"]]
                pictures |= view.add_passage(str(event["id"]), step.moment.time_s)
        for summary in step.summaries:
            self._rows.pop(summary.row["track_id"], None)
            self._views.pop(summary.row["track_id"], None)
        if events or pictures or step.summaries or step.new_ids or self._is_due(step):
            self.save(step, events, pictures, step.summaries)

    def save(
        self,
        step: Step,
        events: Sequence[Row] = (),
        pictures: dict[str, bytes] | None = None,
        summaries: Sequence[Summary] = (),
    ) -> None:
        """`step` must be the latest."""
        assert step.checkpoint and step.if_stopped
        final, ended = step.if_stopped(), [_ended(one.row, one.path) for one in summaries]
        self._stored |= {
            "saved_utc_s": time.time(),
            "stamp_s": self._stamp_s,
            "typed": self._typed,
            "session": step.checkpoint(),
            "rows": list(self._rows.values()),
            "exits": list(map(self._described, final.events)),
            "ended": [_ended(one.row, thinned(one.path)) for one in final.summaries],
        }
        self._saved_s = step.moment.time_s
        self._saved_boxes = {key: _box(row) for key, row in self._rows.items()}
        rows = [one.row for one in (*summaries, *final.summaries)]
        self._record(Batch(self._camera, events, pictures or {}, ended, rows))

    def fail(self, cause: str) -> None:
        """A run has ended in an error."""
        if events := self._feed_changes(self._event("outage", time.time(), detail=cause)):
            self._record(Batch(self._camera, events))

    def close_tracks(self) -> None:
        """Ends them as they were at the last checkpoint."""
        exits, ended = self._stored.pop("exits", []), self._stored.pop("ended", [])
        self._stored["rows"] = []
        if session := self._stored.get("session"):
            self._stored["session"] = {**session, "tracks": []}
        if ended:
            views = {one["id"]: self._views[one["track_id"]].jpeg for one in exits}
            pictures = {key: jpeg for key, jpeg in views.items() if jpeg}
            self._record(Batch(self._camera, exits, pictures, ended))

    def _with_image_size(self, file: CameraFile) -> CameraFile:
        """Pixels that were typed for one resolution must not be taken for another's, as they would
        be if a run began after the camera's had changed."""
        before, session = self._stored.get("typed", ()), self._stored["session"]
        typed = [one.wkt for one in file.shapes().values()] + list(map(repr, file.landmarks))
        self._typed = [zlib.crc32(one.encode()) for one in typed]
        size = session and session["site_size"]
        if file.image_width or not size or set(before).isdisjoint(self._typed):
            return file
        return file.model_copy(update={"image_width": size[0], "image_height": size[1]})

    def _record(self, batch: Batch) -> None:
        self._stored["fault"] = self.fault
        batch.checkpoint = dict(self._stored)
        self._store.record(batch)
        self.passages += Counter(
            (str(one["place"]), str(one["direction"])) for one in batch.events if one["place"]
        )

    def _look(self, step: Step) -> dict[str, bytes]:
        """Notes where each ship is, and returns the pictures that have improved."""
        assert step.frame
        self._stamp_s, pictures = step.frame.stamp_s, dict[str, bytes]()
        is_counting = step.site.file.lines or step.site.file.zones
        for row in step.rows:
            if row["score"] is not None:
                self._rows[row["track_id"]] = {k: v for k, v in row.items() if v is not None}
                if is_counting:
                    view = self._views[row["track_id"]]
                    pictures |= view.offer(step.frame, _box(row), float(row["score"]))
        return pictures

    def _is_due(self, step: Step) -> bool:
        waited_s = step.moment.time_s - self._saved_s
        if not step.detected or not self._rows or waited_s < _MOVING_EVERY_S:
            return False
        return waited_s >= _STILL_EVERY_S or any(
            np.abs(_box(row) - box).max() > _MOVED_FRACTION * box_sides(box).max()
            for key, row in self._rows.items()
            if (box := self._saved_boxes.get(key)) is not None
        )

    def _described(self, event: Row) -> Row:
        """With the ship's box and position, as last detected."""
        known = {**self._rows.get(event["track_id"], {}), **event}
        return new_event(self._camera, _utc_s(event["time_utc"]), known)

    def _event(self, kind: str, utc_s: float | None, detail: str | None = None) -> Row:
        return new_event(self._camera, utc_s or 0, {"event": kind, "detail": detail})

    def _feed_changes(self, event: Row) -> list[Row]:
        """A fault may outlast a run, and is announced once. So is its recovery."""
        before, kind = self.fault, event["event"]
        if kind == "recovery":
            self.fault, self._fault_is_inherited = None, False
            if not before:
                return []
            lasted_s = round(float(event["utc_s"] or 0) - float(before["utc_s"] or 0), 1)
            return [{**event, "duration_s": max(lasted_s, float(event["duration_s"] or 0))}]
        if before and before["event"] == kind:
            self.fault = {**before, "detail": event["detail"]}
            return []
        self.fault, self.outages = event, self.outages + (kind == "outage")
        return [event]


def _box(row: Row) -> Floats:
    return np.array([row[name] for name in ("x_min", "y_min", "x_max", "y_max")], np.float64)


def _ended(row: Row, path: Sequence[Floats]) -> dict[str, Any]:
    summary = {name: value for name, value in row.items() if name != "source"}
    points = np.round(path, 7).tolist()
    return {"utc_s": _utc_s(row["last_utc"]), "summary": summary, "path": points}


def _utc_s(text: object) -> float:
    return datetime.fromisoformat(str(text)).timestamp()
