"""Events posted to a URL, from a thread of their own, so that no failure there stalls tracking."""

import base64
import http.client
import json
import logging
import queue
import threading
import urllib.error
import urllib.request
from urllib.parse import unquote, urlsplit

from hullsight.cameras.records import Row, Step
from hullsight.core.errors import InputError
from hullsight.util.logins import escape_login

log = logging.getLogger(__name__)

_MAX_WAITING = 1000
# A receiver that answers later than this is sent the event again, though it has it.
_TIMEOUT_S = 30.0
_CLOSING_S = 2.0
_RETRIES_S = (0, 0.5, 2, 8)
# These answers are about the event itself, not about the receiver's state.
_REFUSALS = (400, 409, 413, 422)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow one with an empty GET, and call that delivered."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class DeliveryError(Exception):
    """Its message holds no address. An event that is `refused` would be refused again."""

    def __init__(self, cause: object, *, refused: bool = False) -> None:
        super().__init__(cause)
        self.refused = refused


class Endpoint:
    def __init__(self, url: str) -> None:
        # Many services put the secret in the path, so only the host is ever named.
        try:
            parts = urlsplit(escape_login(url))
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise InputError("`webhook`: expected an http:// or https:// URL") from None
        self.host = parts.hostname
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._headers = {"Content-Type": "application/json"}
        if parts.username is not None:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._opener = urllib.request.build_opener(_NoRedirects)

    def post(self, event: Row) -> None:
        try:
            request = urllib.request.Request(self._url, json.dumps(event).encode(), self._headers)
            self._opener.open(request, timeout=_TIMEOUT_S).close()
        except urllib.error.HTTPError as error:
            error.close()
            raise DeliveryError(error.reason, refused=error.code in _REFUSALS) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise DeliveryError(getattr(error, "reason", type(error).__name__)) from None


class Webhook:
    def __init__(self, url: str) -> None:
        self._endpoint = Endpoint(url)
        self._host = self._endpoint.host
        self._waiting: queue.Queue[Row | None] = queue.Queue()
        self._given = self._delivered = 0
        self._failing = False
        self._closed = threading.Event()
        self._sender = threading.Thread(
            target=self._send_all, name="hullsight-webhook", daemon=True
        )

    def write(self, step: Step) -> None:
        for event in step.events:
            if not self._given:
                self._sender.start()
            self._given += 1
            if self._waiting.qsize() < _MAX_WAITING:
                self._waiting.put(event)

    def close(self) -> None:
        if self._given:
            self._waiting.put(None)
            self._sender.join(_CLOSING_S)
        self._closed.set()
        if lost := self._given - self._delivered:
            log.warning(
                "%d of %d events did not reach the webhook at %s", lost, self._given, self._host
            )

    def _send_all(self) -> None:
        while (event := self._waiting.get()) is not None:
            for wait_s in _RETRIES_S:
                if self._closed.wait(wait_s):
                    return
                try:
                    self._endpoint.post(event)
                except DeliveryError as cause:
                    if not self._failing:
                        log.warning("The webhook at %s is failing: %s", self._host, cause)
                    self._failing = True
                else:
                    self._delivered, self._failing = self._delivered + 1, False
                    break
