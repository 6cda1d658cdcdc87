"""Video files, through PyAV."""

import heapq
import logging
import math
import struct
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from pathlib import Path
from uuid import UUID

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from hullsight.cameras.video.frames import Frame, Moment
from hullsight.core.errors import InputError
from hullsight.core.geometry import Pixels
from hullsight.util.logins import escape_login
from hullsight.util.progress import Progress
from hullsight.util.redaction import is_url, redact, redact_url

log = logging.getLogger(__name__)

# A stalled stream keeps its socket open, so reads need a timeout too.
CONNECT_TIMEOUT_S, READ_TIMEOUT_S = 8.0, 4.0
MAX_FRAME_PIXELS = 100_000_000
# Containers that hold their own video. A playlist could point at any file or address.
_FILE_FORMATS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,dhav,gif"
# These have no timestamps, and FFmpeg makes some up. H.264 and H.265 may state a frame rate.
UNTIMED_FORMATS, _RAW_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe"}, {"h264", "hevc"}
# These state their length in the header, so a file that was cut short can be recognised.
_SIZED_FORMATS = {"mov", "matroska", "avi", "flv", "asf", "mxf"}
_ASF_FILE_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_CAUSES: dict[type, str] = {
    av.ArgumentError: "this format is not read, nor are playlists and stills",
    av.InvalidDataError: "it is damaged, cut short before its index, or no video",
}
_MAX_REORDERED_FRAMES = 8
_MAX_PIXEL_ASPECT = 4

_Stamped = tuple[av.VideoFrame, float]


def open_container(source: str, read_timeout_s: float = READ_TIMEOUT_S) -> InputContainer:
    options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    if not is_url(source):
        options["format_whitelist"] = ",".join([_FILE_FORMATS, *UNTIMED_FORMATS, *_RAW_FORMATS])
        # The prefix keeps a name with a colon in it from being taken for a protocol.
        return av.open(f"file:{source}", options=options, metadata_errors="replace")
    options |= {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000", "live_start_index": "-2"}
    timeout = CONNECT_TIMEOUT_S, read_timeout_s
    return av.open(
        escape_login(source), options=options, timeout=timeout, metadata_errors="replace"
    )


def main_stream(container: InputContainer) -> av.VideoStream:
    """The largest video stream, of an HLS playlist's variants for instance; not cover art."""
    return max(
        container.streams.video,
        key=lambda one: (not one.disposition & av.stream.Disposition.attached_pic, one.width),
    )


def to_frame(decoded: av.VideoFrame, stream: av.VideoStream, at: Moment, number: int) -> Frame:
    """Upright, by the rotation metadata."""
    turns, aspect = round(decoded.rotation / 90) % 4, float(stream.sample_aspect_ratio or 1)
    if not 1 / _MAX_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT:
        raise InputError(
            f"the video's pixel aspect ratio, {aspect:g}, is beyond {_MAX_PIXEL_ASPECT}"
        )
    size = decoded.width, decoded.height
    if turns % 2:
        size, aspect = size[::-1], 1 / aspect
    return Frame(at.time_s, at.utc_s, number, size, partial(_pixels, decoded, turns), aspect)


class _Converters(threading.local):
    """One for each thread. A frame's own converter would be set up anew for each frame."""

    def __init__(self) -> None:
        self.own = VideoReformatter()


_converters = _Converters()


def _pixels(decoded: av.VideoFrame, turns: int) -> Pixels:
    rgb = _converters.own.reformat(decoded, format="rgb24").to_ndarray()
    return np.ascontiguousarray(np.rot90(rgb, turns), np.uint8)


def read_video(
    source: str, start_utc_s: float | None = None, fps: float | None = None
) -> Generator[Frame, None, None]:
    """Every frame, timed by its presentation timestamp or, if it is given, by `fps`."""
    name = redact_url(source)
    try:
        with open_container(source) as container:
            if not container.streams.video:
                raise InputError(f"{name}: holds no video")
            yield from _VideoFile(container, name, fps).frames(start_utc_s)
            if container.format.name == "asf" and not is_url(source):
                _check_asf_size(Path(source))
    except (av.FFmpegError, OSError) as error:
        # The error's own text holds the URL with its password.
        cause = _CAUSES.get(type(error), error.strerror)
        raise InputError(f"{redact(name)}: not a readable video: {cause}") from None


class _VideoFile:
    def __init__(self, container: InputContainer, name: str, fps: float | None) -> None:
        self._container, self._name = container, name
        self._format = container.format.name.split(",")[0]
        self._stream = stream = main_stream(container)
        stream.thread_type = "AUTO"
        is_raw = self._format in _RAW_FORMATS
        rate = stream.codec_context.framerate if is_raw else stream.guessed_rate
        if not fps and (self._format in UNTIMED_FORMATS or (is_raw and not rate)):
            raise InputError(f"{name}: has no timestamps; give its frames a second as `fps`")
        self._evenly_timed = bool(fps) or is_raw
        self._step_s = 1 / (fps or float(rate or 25))
        self._packets, self._damaged, self._end_s = 0, 0, 0.0

    def frames(self, start_utc_s: float | None) -> Iterator[Frame]:
        progress = Progress("Seconds of video", int((self._container.duration or 0) / av.time_base))
        depth = _MAX_REORDERED_FRAMES if self._stream.codec_context.has_b_frames else 0
        origin_s, time_s, number = math.inf, -self._step_s, 0
        for number, (decoded, stamp_s) in enumerate(_in_order(self._decoded(), depth), 1):
            # Joined recordings start their timestamps anew.
            if stamp_s - origin_s <= time_s:
                origin_s = stamp_s - (time_s + self._step_s)
            time_s = stamp_s - origin_s
            utc_s = None if start_utc_s is None else start_utc_s + time_s
            yield to_frame(decoded, self._stream, Moment(time_s, utc_s), number)
            if (ahead := min(int(self._read_s), progress.total) - progress.done) > 0:
                progress.advance(ahead)
        if not number:
            raise InputError(f"{self._name}: none of its frames can be decoded")
        if self._damaged:
            log.warning("%s: skipped %d damaged frames", self._name, self._damaged)
        self._check_length()

    def _decoded(self) -> Iterator[_Stamped]:
        latest_s = -self._step_s
        # All streams count towards the length, since the sound may outlast the video.
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self._end_s = max(self._end_s, end_s)
            if packet.stream.index != self._stream.index:
                continue
            self._packets += packet.size > 0
            try:
                frames = self._stream.decode(packet)
            except av.InvalidDataError:
                self._damaged += 1
                continue
            for frame in frames:
                untimed = self._evenly_timed or frame.pts is None
                latest_s = latest_s + self._step_s if untimed else frame.time
                yield frame, latest_s

    @property
    def _read_s(self) -> float:
        # Matroska's duration counts from zero, and the others' from the first timestamp.
        start = 0 if self._format == "matroska" else self._container.start_time or 0
        return self._end_s - start / av.time_base

    def _check_length(self) -> None:
        stream, stated_s = self._stream, (self._container.duration or 0) / av.time_base
        if self._format not in _SIZED_FORMATS or 0 < stream.frames <= self._packets:
            return
        if self._format == "avi":  # FFmpeg scales its duration down to what is left
            stated_s = float(stream.frames * (stream.time_base or 0))
        if self._read_s + 0.25 + 2 / (stream.guessed_rate or 25) < stated_s:
            raise InputError(
                f"{self._name}: is cut short at {self._read_s:.1f} s of {stated_s:.1f} s"
            )


def _check_asf_size(path: Path) -> None:
    """FFmpeg withholds the duration of a WMV that is cut short, but its header states its size."""
    with path.open("rb") as file:
        properties = file.read(1 << 20).partition(_ASF_FILE_PROPERTIES)[2]
    if len(properties) >= 76:
        stated, flags = struct.unpack_from("<24xQ40xI", properties)
        is_broadcast, size = flags & 1, path.stat().st_size
        if not is_broadcast and size < stated:
            raise InputError(f"{path}: is cut short at {size:,} of {stated:,} bytes")


def _in_order(frames: Iterable[_Stamped], depth: int) -> Iterator[_Stamped]:
    """Sorts the timestamps over `depth` frames.

    AVI, and files remuxed from it, stamp B-frames in decoding order, while the decoder gives
    them in display order.
    """
    held: deque[av.VideoFrame] = deque()
    stamps_s: list[float] = []
    given_s = -math.inf
    for frame, stamp_s in frames:
        if stamp_s <= given_s:  # the timestamps start anew
            while held:
                yield held.popleft(), heapq.heappop(stamps_s)
            given_s = -math.inf
        held.append(frame)
        heapq.heappush(stamps_s, stamp_s)
        if len(held) > depth:
            given_s = heapq.heappop(stamps_s)
            yield held.popleft(), given_s
    yield from zip(held, sorted(stamps_s), strict=True)
