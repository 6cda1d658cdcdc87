"""The outbox: each destination gets the stored events in order, at least once."""

import hashlib
import logging
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Protocol

from hullsight.cameras.records import Row
from hullsight.core.errors import OutputError
from hullsight.outputs.tracks.webhook import DeliveryError, Endpoint
from hullsight.server.watch import queries
from hullsight.server.watch.site_file import expand
from hullsight.server.watch.store import Store
from hullsight.util.logins import without_password

log = logging.getLogger(__name__)

_EVENTS_AT_ONCE = 100
_IDLE_S, _FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 0.5, 8.0
_DRAINING_S, _STOPPING_S = 1.0, 6.0


class Sender(Protocol):
    """`key` names its place in the outbox, and `name` is for messages. Neither holds a secret."""

    key: str
    name: str

    def tend(self) -> None:
        """Called before sending and when idle. It raises `DeliveryError` while it is down."""

    def send(self, event: Row) -> None:
        """Returns once the event is acknowledged, or raises `DeliveryError`."""

    def close(self) -> None: ...


class WebhookSender:
    def __init__(self, url: str, number: int) -> None:
        self._endpoint = Endpoint(expand(url))
        # What waits is still sent after a change of password.
        self.key = hashlib.sha256(without_password(url).encode()).hexdigest()
        self.name = f"webhook {number}"

    def tend(self) -> None:
        pass

    def send(self, event: Row) -> None:
        self._endpoint.post(event)

    def close(self) -> None:
        pass


class Delivery:
    """A thread for one destination. A new destination starts with the next event.

    `link` turns a route's path into the URL that the destination is given.
    """

    def __init__(self, store: Store, sender: Sender, link: Callable[[str], str]) -> None:
        self.sender = sender
        self.failure: str | None = None
        self._store, self._link = store, link
        known = store.read("SELECT seq FROM outbox WHERE destination = ?", [sender.key])
        self._acknowledge(known[0]["seq"] if known else store.last_seq)
        self._draining, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="hullsight-outbox", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self._store.last_seq - self._seq

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        """What cannot be sent at once stays for the next start."""
        self._draining.set()
        with self._store.changed:
            self._store.changed.notify_all()
        self._thread.join(_DRAINING_S)
        self._stop.set()
        self._thread.join(_STOPPING_S)
        self.sender.close()

    def _run(self) -> None:
        retry_s, name = _FIRST_RETRY_S, self.sender.name
        while not self._stop.is_set() and (self.waiting or not self._draining.is_set()):
            try:
                self.sender.tend()
                self._send_waiting()
            except (DeliveryError, OutputError) as error:
                if not self.failure:
                    log.warning("%s is failing: %s. Its events wait", name, error)
                self.failure = str(error)
                if self._draining.wait(retry_s):
                    return
                retry_s = min(2 * retry_s, _LAST_RETRY_S)
                continue
            if self.failure:
                log.info("%s works again", name)
            self.failure, retry_s = None, _FIRST_RETRY_S
            with self._store.changed:
                self._store.changed.wait_for(
                    lambda: self.waiting or self._draining.is_set(), _IDLE_S
                )

    def _send_waiting(self) -> None:
        last_seq = self._store.last_seq
        if self._seq >= last_seq:
            return
        events = queries.events_after(self._store, self._seq, _EVENTS_AT_ONCE)
        if gone := min(events, default=last_seq + 1) - self._seq - 1:
            log.warning("Retention deleted %d events before %s got them", gone, self.sender.name)
            self._acknowledge(self._seq + gone)
        for seq, event in events.items():
            if self._stop.is_set():
                return
            link = self._link(f"/api/passages/{event['id']}/picture")
            event["picture_url"] = link if event.pop("has_picture") else None
            try:
                self.sender.send(event)
            except DeliveryError as error:
                if not error.refused:
                    raise
                log.warning("%s refused the event %s: %s", self.sender.name, event["id"], error)
            self._acknowledge(seq)

    def _acknowledge(self, seq: int) -> None:
        self._seq = seq
        # If it cannot be stored, the next start sends these events again.
        with suppress(OutputError), self._store.transaction() as database:
            database.execute("REPLACE INTO outbox VALUES (?, ?)", (self.sender.key, seq))


def forget_others(store: Store, keys: Collection[str]) -> None:
    """A destination that comes back after it was removed gets no backlog."""
    with suppress(OutputError), store.transaction() as database:
        for key, seq in database.execute("SELECT * FROM outbox").fetchall():
            if key not in keys:
                database.execute("DELETE FROM outbox WHERE destination = ?", [key])
                if unsent := store.last_seq - seq:
                    log.warning("A destination was removed, and will not get %d events", unsent)
