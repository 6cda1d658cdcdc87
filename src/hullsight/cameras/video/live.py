"""A live stream: always its newest frame, through stalls and reconnections."""

import errno
import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import av
from av.container import InputContainer

from hullsight.cameras.video.decoding import (
    READ_TIMEOUT_S,
    UNTIMED_FORMATS,
    main_stream,
    open_container,
    to_frame,
)
from hullsight.cameras.video.frames import MAX_REPLAY_S, Frame, Moment, Notice
from hullsight.cameras.video.hls import SEGMENT_TIMEOUT_S, JitterBuffer, decode_time_s
from hullsight.core.errors import InputError

_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 8.0
_TICK_S = 0.25
# Data without an image for this long is an outage too. It must outlast the wait for a key frame.
_UNDECODABLE_S = 20.0
# This far behind, only key frames are decoded, until the decoder has caught up.
_BEHIND_S, _CAUGHT_UP_S = 1.2, 0.5
# A lag that skipping does not cure in this time is a jump in the camera's timestamps.
_MAX_LATE_S = 3.0
# How much slower than ours a camera's clock may run.
_CLOCK_DRIFT = 0.002
_FATAL = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError, av.ProtocolNotFoundError)
_FILE_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg")
_NO_DATA = "no data arrived"


def is_live(url: str) -> bool:
    """All but a finite file on a web server. A camera that is not up yet counts as live."""
    if not url.lower().startswith("http"):
        return True
    path = url.lower().partition("?")[0]
    try:
        with open_container(url) as container:
            return not container.duration
    except av.error.HTTPNotFoundError:
        return not path.endswith(_FILE_SUFFIXES)
    except av.InvalidDataError:
        return path.endswith(".m3u8")  # a playlist without segments yet
    except (av.FFmpegError, OSError):
        return True


class StreamClock:
    """Ties one connection's timestamps to the clock by the frame that arrived soonest."""

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._last_s = 0.0
        self._late_since_s: float | None = None

    def time_of(self, timestamp_s: float, now_s: float) -> float:
        drifted_s = self._offset_s + _CLOCK_DRIFT * (now_s - self._last_s)
        self._offset_s, self._last_s = min(drifted_s, now_s - timestamp_s), now_s
        if now_s - timestamp_s - self._offset_s < _BEHIND_S:
            self._late_since_s = None
        elif self._late_since_s is None:
            self._late_since_s = now_s
        elif now_s - self._late_since_s > _MAX_LATE_S:
            self._offset_s, self._late_since_s = now_s - timestamp_s, None
        return timestamp_s + self._offset_s


def _finish(closed: threading.Event, reader: "weakref.ref[threading.Thread]") -> None:
    closed.set()
    if thread := reader():
        thread.join(SEGMENT_TIMEOUT_S + READ_TIMEOUT_S)


class LiveSource:
    """A thread decodes, and keeps one frame. Frame numbers count the dropped ones too.

    Args:
        url: The stream.
        name: What messages call it.
        stop: Ends `moments`.
        start_s: The elapsed time to go on from.
        seen_stamp_s: The timestamp of the last frame that the run before has seen. HLS starts
            in the past, and is not played a second time up to there.
    """

    def __init__(
        self,
        url: str,
        name: str,
        stop: threading.Event,
        start_s: float = 0,
        seen_stamp_s: float | None = None,
    ) -> None:
        self._url, self._name, self._stop, self._seen_stamp_s = url, name, stop, seen_stamp_s
        self._closed = threading.Event()
        self._started_s = time.monotonic() - start_s
        self._changed = threading.Condition()
        self._newest: Frame | None = None
        self._notices: deque[Notice] = deque()
        self._failure: BaseException | None = None
        self._hls: JitterBuffer | None = None
        self._received = 0
        self._last_frame_s = start_s
        self._in_outage = False

    def moments(self) -> Generator[Frame | Notice, None, None]:
        reader = threading.Thread(target=self._read_forever, name="hullsight-camera", daemon=True)
        # FFmpeg cannot be interrupted, and crashes if the interpreter ends while it is waiting.
        weakref.finalize(reader, _finish, self._closed, weakref.ref(reader))
        reader.start()
        try:
            while not self._stop.is_set():
                with self._changed:
                    self._changed.wait_for(lambda: self._newest or self._notices, _TICK_S)
                    if self._failure:
                        raise self._failure
                    if self._notices:
                        item: Frame | Notice = self._notices.popleft()
                    else:
                        item, self._newest = self._newest or Notice(*self._times()), None
                yield item
        finally:
            self._closed.set()
            reader.join(1)

    def _times(self, time_s: float | None = None) -> tuple[float, float]:
        """Elapsed time is monotonic; UTC follows the clock, also when that is corrected."""
        now_s = time.monotonic() - self._started_s
        time_s = now_s if time_s is None else time_s
        return time_s, time.time() - (now_s - time_s) - (self._hls.latency_s if self._hls else 0)

    def _read_forever(self) -> None:
        try:
            retry_s = _FIRST_RETRY_S
            while not self._closed.is_set():
                received = self._received
                self._start_outage(self._connect())
                worked = self._received > received
                retry_s = _FIRST_RETRY_S if worked else min(2 * retry_s, _LAST_RETRY_S)
                self._closed.wait(retry_s)
        except BaseException as error:  # raised again in the tracking thread
            self._failure = error

    def _connect(self) -> str:
        """Reads one connection to its end, and returns the cause of that."""
        name, timeout_s = self._name, SEGMENT_TIMEOUT_S if self._hls else READ_TIMEOUT_S
        try:
            with open_container(self._url, timeout_s) as container:
                if container.duration and self._url.lower().startswith("http"):
                    # Reading it after each reconnection would count its ships again and again.
                    if not self._received:
                        raise InputError(f"{name}: has come up as a recording; track it again")
                elif container.format.name == "hls" and not self._hls:
                    self._hls = JitterBuffer(self._closed, lambda: self._start_outage(_NO_DATA))
                    return self._connect()  # with the longer timeout
                elif container.streams.video:
                    self._decode(container)
        except (av.FFmpegError, OSError) as error:
            # The error's own text holds the URL with its password.
            cause = _NO_DATA if isinstance(error, av.ExitError) else str(error.strerror)
            if error.errno == errno.EIO:  # all that FFmpeg says of a name that does not resolve
                cause = "its host is unknown, or hung up"
            if not self._received and isinstance(error, _FATAL):
                raise InputError(f"{name}: {cause}") from None
            return cause
        return "the stream ended"

    def _decode(self, container: InputContainer) -> None:
        stream = main_stream(container)
        for other in container.streams if self._hls else ():
            if other is not stream:
                other.discard = av.stream.Discard.all  # or every variant is downloaded
        skipping = True  # until a key frame: what comes before one decodes to grey
        decoded_s = time.monotonic() - self._started_s
        with closing(self._packets(container, stream)) as packets:
            for packet, shift_s in packets:
                self._received += 1
                now_s = time.monotonic() - self._started_s
                if now_s - decoded_s > _UNDECODABLE_S:
                    self._start_outage("its data cannot be decoded")
                lag_s = 0 if shift_s is None else now_s - (decode_time_s(packet) or 0) - shift_s
                if packet.is_keyframe and lag_s < _CAUGHT_UP_S:
                    skipping = False
                skipping = skipping or lag_s > _BEHIND_S
                if skipping and not packet.is_keyframe:
                    continue
                with suppress(av.InvalidDataError):
                    for decoded in stream.decode(packet):
                        untimed, decoded_s = shift_s is None or decoded.pts is None, now_s
                        time_s = now_s if untimed else decoded.time + (shift_s or 0)
                        if now_s - time_s <= _BEHIND_S and not self._is_replayed(decoded):
                            self._offer(decoded, stream, time_s)

    def _is_replayed(self, decoded: av.VideoFrame) -> bool:
        if self._hls and self._seen_stamp_s is not None and decoded.pts is not None:
            if 0 <= self._seen_stamp_s - decoded.time <= MAX_REPLAY_S:
                return True
            self._seen_stamp_s = None
        return False

    def _packets(
        self, container: InputContainer, stream: av.VideoStream
    ) -> Generator[tuple["av.Packet[Any]", float | None], None, None]:
        """Each packet with what to add to its timestamps for elapsed time, if it has any."""
        if self._hls:
            with closing(self._hls.play(container, stream)) as played:
                for packet, due_s in played:
                    stamp_s = decode_time_s(packet)
                    yield packet, None if stamp_s is None else due_s - self._started_s - stamp_s
            return
        clock, timed = StreamClock(), container.format.name not in UNTIMED_FORMATS
        packets: Iterator[av.Packet[Any]] = container.demux(stream)
        for packet in packets:
            if self._closed.is_set():
                return
            if packet.size:
                stamp_s = decode_time_s(packet) if timed else None
                now_s = time.monotonic() - self._started_s
                yield packet, None if stamp_s is None else clock.time_of(stamp_s, now_s) - stamp_s

    def _offer(self, decoded: av.VideoFrame, stream: av.VideoStream, time_s: float) -> None:
        time_s = max(time_s, self._last_frame_s + 1e-3)
        times = self._times(time_s)
        if self._in_outage:
            self._in_outage = False
            self._announce(Notice(*times, "recovery", None, time_s - self._last_frame_s))
        self._last_frame_s = time_s
        frame = to_frame(decoded, stream, Moment(*times), self._received)
        with self._changed:
            self._newest = replace(frame, stamp_s=decoded.time) if self._hls else frame
            self._changed.notify()

    def _start_outage(self, cause: str) -> None:
        if not self._in_outage and not self._closed.is_set():
            self._in_outage = True
            self._announce(Notice(*self._times(self._last_frame_s), "outage", cause))

    def _announce(self, notice: Notice) -> None:
        with self._changed:
            self._notices.append(notice)
            self._changed.notify()
