"""The service's SQLite file. A camera's events and the state that follows them are one
transaction, so a kill at any moment leaves both or neither."""

import json
import logging
import shutil
import sqlite3
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from hullsight.cameras.records import Row
from hullsight.core.classes import is_vessel
from hullsight.core.errors import InputError, OutputError
from hullsight.util.files import exclusive

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
FILE_NAME = "watch.sqlite"
EVENT_FIELDS = (
    *("id", "camera", "utc_s", "event", "place", "direction", "track_id", "class", "mmsi", "name"),
    *("score", "x_min", "y_min", "x_max", "y_max", "lon", "lat", "speed_kn", "course_deg"),
    *("duration_s", "detail"),
)
_MAX_UNSTORED_BATCHES = 20_000
_RESERVE_BYTES, _MAX_WAL_BYTES = 4 << 20, 8 << 20
_RESERVE_PAGES = _RESERVE_BYTES // 4096


def new_event(camera: str, utc_s: float, known: Row) -> Row:
    own: Row = {"id": uuid.uuid4().hex, "camera": camera, "utc_s": utc_s}
    return {name: own.get(name, known.get(name)) for name in EVENT_FIELDS}


@dataclass
class Batch:
    """What one camera stores at once.

    Attributes:
        camera: Its name.
        events: Rows made by `new_event`.
        pictures: JPEGs by event id, of these events or of earlier ones.
        ended: The finished tracks, each with `utc_s`, `summary` and `path`.
        summaries: Of tracks, open or finished, whose passages take their type and identity.
        checkpoint: Replaces the camera's stored one, unless it is None.
    """

    camera: str
    events: Sequence[Row] = ()
    pictures: Mapping[str, bytes] = field(default_factory=dict)
    ended: Sequence[Mapping[str, Any]] = ()
    summaries: Sequence[Row] = ()
    checkpoint: Mapping[str, Any] | None = None


class Store:
    """One connection writes. Each read has its own, so that a long query delays no camera."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.min_free_bytes = 0.0
        self.pictures_stopped = False
        # Why the last write failed. Batches then wait in memory.
        self.failure: str | None = None
        # Notified when `last_seq`, the number of the newest event, grows.
        self.changed = threading.Condition()
        self._unstored: list[Batch] = []
        self._has_reserved = False
        self._lock = threading.RLock()
        with ExitStack() as opened:
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
                opened.enter_context(exclusive(self.path))
                self._database = sqlite3.connect(self.path, check_same_thread=False)
                opened.callback(self._database.close)
                self._prepare()
            except (OSError, sqlite3.Error) as error:
                raise OutputError(f"{self.path}: cannot be used: {error}") from error
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, self._opened:
            self.flush()
            if lost := sum(len(batch.events) for batch in self._unstored):
                log.error("%s: %d events could not be stored: %s", self.path, lost, self.failure)

    def read(self, query: str, values: Sequence[object] = ()) -> list[dict[str, Any]]:
        try:
            with closing(sqlite3.connect(self.path)) as database:
                database.row_factory = sqlite3.Row
                return [dict(row) for row in database.execute(query, values)]
        except sqlite3.Error as error:
            raise OutputError(f"{self.path}: cannot be read: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise OutputError(f"{self.path}: cannot write: {error}") from error

    @property
    def free_bytes(self) -> int:
        with suppress(OSError):  # the folder may have been unmounted
            return shutil.disk_usage(self.path.parent).free
        return 0

    @property
    def size_bytes(self) -> int:
        (row,) = self.read(
            "SELECT (page_count - freelist_count) * page_size AS size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(row["size"])

    def checkpoints(self) -> dict[str, Any]:
        with self._lock:
            rows = self.read("SELECT * FROM checkpoints")
            newer = {one.camera: one.checkpoint for one in self._unstored if one.checkpoint}
        return {row["camera"]: json.loads(row["state"]) for row in rows} | newer

    def record(self, batch: Batch) -> None:
        """It never fails: what cannot be written waits, without its pictures, for `flush`."""
        with self._lock:
            if batch.checkpoint:
                for earlier in self._unstored:
                    if earlier.camera == batch.camera:
                        earlier.checkpoint = None
            waiting = [one for one in self._unstored if one.events or one.ended or one.checkpoint]
            if len(waiting) >= _MAX_UNSTORED_BATCHES:
                log.error("No room for %d events; they are lost", len(waiting.pop(0).events))
            self._unstored = [*waiting, batch]
            if self.failure:
                batch.pictures = {}
            else:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            if not self._unstored:
                return
            with_pictures = self.has_room_for_pictures() and not self.failure
            try:
                try:
                    self._write(with_pictures=with_pictures)
                except OutputError as error:
                    with self.transaction() as database:  # the log's room can then be used again
                        database.execute("PRAGMA wal_checkpoint")
                    self._write(with_pictures=False)
                    if with_pictures and any(batch.pictures for batch in self._unstored):
                        log.warning("%s. A picture is left out", error)
            except OutputError as error:
                if not self.failure:
                    log.error("%s. Events wait in memory until it works again", error)
                self.failure = str(error)
            else:
                if self.failure:
                    log.info("%s: can be written again", self.path)
                self._unstored, self.failure = [], None

    def has_room_for_pictures(self) -> bool:
        needed = max(self.min_free_bytes, _RESERVE_BYTES + _MAX_WAL_BYTES)
        stopped = self.free_bytes < needed
        if stopped and not self.pictures_stopped:
            log.warning(
                "%s: the disk has under %g GB free, so pictures are not kept. Counting goes on",
                *(self.path.parent, round(needed / 1e9, 3)),
            )
        elif self.pictures_stopped and not stopped:
            log.info("%s: the disk has room for pictures again", self.path.parent)
        self.pictures_stopped = stopped
        return not stopped

    def keep_reserve(self) -> None:
        """Free pages in the file and its log, for the events after others have filled the disk."""
        with suppress(OutputError), self.transaction() as database:
            if not self._has_reserved or self._spare_pages() < -_RESERVE_PAGES / 2:
                # Each is committed by itself, so that the pages are really written.
                database.executescript(
                    "DROP TABLE IF EXISTS reserve;"
                    f"CREATE TABLE reserve AS SELECT zeroblob({_RESERVE_BYTES}); DROP TABLE reserve"
                )
                self._has_reserved = True

    def shrink(self) -> None:
        """Gives the disk back what was deleted."""
        with self.transaction() as database:
            if (spare := self._spare_pages()) > 0:
                database.executescript(f"PRAGMA incremental_vacuum({spare})")

    def _spare_pages(self) -> int:
        """The free ones beyond the reserve."""
        return int(self._database.execute("PRAGMA freelist_count").fetchone()[0]) - _RESERVE_PAGES

    def _prepare(self) -> None:
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path}: written by a newer Hullsight; upgrade to read it")
        if not version:
            schema = Path(__file__).with_name("schema.sql").read_text()
            self._database.executescript(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
                f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )
        self._database.executescript(
            f"PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = {_MAX_WAL_BYTES};"
            f"PRAGMA wal_autocheckpoint = {_RESERVE_PAGES // 4};"
        )
        self._note_last_seq()

    def _note_last_seq(self) -> None:
        row = self._database.execute("SELECT seq FROM sqlite_sequence").fetchone()
        with self.changed:
            self.last_seq: int = row[0] if row else 0
            self.changed.notify_all()

    def _write(self, *, with_pictures: bool) -> None:
        # A power cut may lose the latest checkpoints, but no event.
        durable = any(batch.events for batch in self._unstored)
        with self.transaction() as database:
            database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            for batch in self._unstored:
                _insert(database, batch, with_pictures=with_pictures)
        if durable:
            self._note_last_seq()


def _insert(database: sqlite3.Connection, batch: Batch, *, with_pictures: bool) -> None:
    camera, places = batch.camera, ", ".join(f":{name}" for name in EVENT_FIELDS)
    database.executemany(
        f"INSERT INTO events ({', '.join(EVENT_FIELDS)}) VALUES ({places})", batch.events
    )
    database.executemany(
        "REPLACE INTO pictures SELECT seq, ?2 FROM events WHERE id = ?1",
        batch.pictures.items() if with_pictures else (),
    )
    # A ship that was not seen again after a restart ends with its earlier picture.
    database.executemany(
        "INSERT OR IGNORE INTO pictures SELECT (SELECT seq FROM events WHERE id = :id), jpeg"
        " FROM events JOIN pictures USING (seq) WHERE camera = :camera AND track_id = :track_id"
        " ORDER BY seq DESC LIMIT 1",
        [event for event in batch.events if with_pictures and event["id"] not in batch.pictures],
    )
    database.executemany(
        "UPDATE events SET (class, mmsi, name) = (:class, :mmsi, :name)"
        " WHERE camera = :camera AND track_id = :track_id"
        " AND (class, mmsi, name) IS NOT (:class, :mmsi, :name)",
        [{**row, "camera": camera} for row in batch.summaries if is_vessel(str(row["class"]))],
    )
    for track in batch.ended:
        texts = json.dumps(track["summary"]), json.dumps(track["path"])
        values = camera, track["summary"]["track_id"], track["utc_s"], *texts
        database.execute("REPLACE INTO tracks VALUES (?, ?, ?, ?, ?)", values)
    if batch.checkpoint:
        state = json.dumps(batch.checkpoint)
        database.execute("REPLACE INTO checkpoints VALUES (?, ?)", (camera, state))
