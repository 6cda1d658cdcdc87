"""Events, availability and the cameras' states, to an MQTT broker."""

import json
import ssl
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from hullsight.cameras.records import Row
from hullsight.core.errors import InputError
from hullsight.outputs.tracks.webhook import DeliveryError
from hullsight.server.watch.site_file import Mqtt, expand

_PORT, _TLS_PORT = 1883, 8883
_KEEP_ALIVE_S, _LAST_RETRY_S = 20, 8
_CONNECTING_S, _ANSWER_S, _CLOSING_S = 1.0, 3.0, 1.0


def tls_context(settings: Mqtt, folder: Path) -> ssl.SSLContext | None:
    """A relative `ca_file` is in `folder`."""
    if not settings.tls and not settings.ca_file:
        return None
    authority = folder / settings.ca_file if settings.ca_file else None
    try:
        return ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"{authority}: not a readable certificate: {error.strerror}") from None


class MqttSender:
    """All is sent with QoS 1. The client reconnects and resends by itself.

    The retained states of the `removed` cameras are cleared.
    """

    key = name = "mqtt"

    def __init__(
        self,
        settings: Mqtt,
        folder: Path,
        client_id: str,
        states: Callable[[], Mapping[str, str]],
        removed: Iterable[str],
    ) -> None:
        self._prefix, self._states = settings.topic_prefix, states
        self._status_topic = f"{self._prefix}/status"
        self._changed = threading.Condition()
        self._problem: str | None = "the broker does not answer"
        self._announced = dict.fromkeys(removed, "")
        # The event that the client holds, and the number of its message.
        self._sending: tuple[object, int] | None = None
        self._acknowledged: set[int] = set()
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id)
        if settings.user:
            password = settings.password and expand(settings.password)
            client.username_pw_set(expand(settings.user), password)
        if context := tls_context(settings, folder):
            client.tls_set_context(context)
        client.will_set(self._status_topic, "offline", 1, retain=True)
        client.reconnect_delay_set(1, _LAST_RETRY_S)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_disconnect = lambda *_: self._set_problem(self._problem or "it hung up")
        client.on_connect_fail = lambda *_: self._set_problem("the broker cannot be reached")
        port = settings.port or (_TLS_PORT if context else _PORT)
        client.connect_async(expand(settings.host), port, _KEEP_ALIVE_S)
        client.loop_start()

    def tend(self) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._problem, _CONNECTING_S):
                raise DeliveryError(self._problem)
            before, self._announced = self._announced, (states := dict(self._states()))
        for camera in before.keys() | states.keys():
            if before.get(camera) != states.get(camera):
                # An empty message clears the retained one of a camera that was removed.
                topic = f"{self._prefix}/{camera}/state"
                self._client.publish(topic, states.get(camera), 1, retain=True)

    def send(self, event: Row) -> None:
        if not self._sending or self._sending[0] != event["id"]:
            topic = f"{self._prefix}/{event['camera']}/events"
            self._sending = event["id"], self._publish(topic, json.dumps(event))
        if not self._await(self._sending[1], _ANSWER_S):
            raise DeliveryError(self._problem or "the broker does not acknowledge")

    def close(self) -> None:
        """A clean disconnection cancels the last will, so its message is sent first."""
        if not self._problem:
            self._await(self._publish(self._status_topic, "offline", retain=True), _CLOSING_S)
        self._client.disconnect()
        self._client.loop_stop()

    def _publish(self, topic: str, payload: str, *, retain: bool = False) -> int:
        with self._changed:
            self._acknowledged.clear()
        return self._client.publish(topic, payload, 1, retain).mid

    def _await(self, number: int, timeout_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: number in self._acknowledged, timeout_s)

    def _on_connect(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if not reason.is_failure:
            client.publish(self._status_topic, "online", 1, retain=True)
        self._set_problem(f"the broker refuses: {reason}" if reason.is_failure else None)

    def _on_publish(self, _: Client, __: Any, number: int, *___: Any) -> None:
        with self._changed:
            self._acknowledged.add(number)
            self._changed.notify_all()

    def _set_problem(self, problem: str | None) -> None:
        with self._changed:
            # The broker may have lost its retained messages.
            self._problem, self._announced = problem, dict.fromkeys(self._announced, "")
            self._changed.notify_all()
