"""A site file: the cameras, where their events go, and how long those are kept.

Settings keep each `${NAME}` as typed. It is expanded only where a connection is made, so that what
the environment holds cannot reach a message.
"""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from hullsight.cameras.camera_file import CameraFile
from hullsight.cameras.tracking.rules import Rules
from hullsight.cameras.video.feed_faults import FROZEN_AFTER_S
from hullsight.core.errors import InputError
from hullsight.util.logins import escape_login
from hullsight.util.redaction import is_url, redact
from hullsight.util.settings import Settings

MAX_CAMERAS = 64
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
# As a shell and Frigate write one. Sent as a password, it could lock the camera's account.
_MISTYPED_VARIABLE = re.compile(r"(?:\$|(?<!\$)\{)([A-Z][A-Z\d_]{3,})")
# It becomes a level of an MQTT topic and a part of a URL.
_CAMERA_NAME = re.compile(r"\w[^/\\+#:@]{0,63}")
# These errors quote the file, where a mistyped line may hold a password.
_REWORDINGS = (
    (r"'.*'(?= has no colon)", "this line"),
    (r"found character '\\t'.*", "indent with spaces, not tabs"),
    (
        r"""(?<=not valid YAML: ).*(character|alias|anchor|handle|found|got) ['"](?!<).*""",
        "a sign is out of place; put quotes around a password or a ${NAME}",
    ),
    (r"(?<=password)[:=_]\S.*?(?=: Extra| is given)", " ..."),
)


def expand(text: str) -> str:
    """Puts in the environment's values. In a URL's login they are escaped, as passwords need."""
    login = re.match(r"\w+://([^/]*)@", text)

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise ValueError(f"the environment variable {found[1]} is not set")
        in_login = login and found.end() <= login.end(1)
        return quote(os.environ[found[1]], safe=":") if in_login else os.environ[found[1]]

    is_mistyped = any(name in os.environ for name in _MISTYPED_VARIABLE.findall(text))
    if is_mistyped or "${" in _VARIABLE.sub("", text):
        raise ValueError("write a variable as ${NAME}, in letters, digits and underscores")
    return _VARIABLE.sub(value, text)


def _expandable(text: str) -> str:
    expand(text)
    return text


def _url_of(*schemes: str) -> AfterValidator:
    def check(text: str) -> str:
        url = escape_login(expand(text))
        with suppress(ValueError):  # its message could quote a part of a password
            parts = urlsplit(url)
            if parts.scheme in schemes and parts.hostname and parts.port != 0:
                return text
        raise ValueError(f"expected a URL that starts with {':// or '.join(schemes)}://")

    return AfterValidator(check)


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given or []


_ONE_OR_MORE = BeforeValidator(_listed)
Expandable = Annotated[str, AfterValidator(_expandable)]
WebUrl = Annotated[str, _url_of("http", "https")]


class SiteCamera(CameraFile):
    source: str = Field(repr=False)
    rate: float = Field(default=2, ge=0, le=1000)
    distant: bool = True
    classes: str | None = None
    conf: float | None = Field(default=None, ge=0, le=1)
    disable: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    frozen_after_s: float = Field(default=FROZEN_AFTER_S, ge=0)

    @cached_property
    def camera_file(self) -> CameraFile:
        return CameraFile(**{name: getattr(self, name) for name in CameraFile.model_fields})

    @model_validator(mode="before")
    @classmethod
    def _just_source(cls, given: Any) -> Any:
        return {"source": given} if isinstance(given, str) else given or {}

    @field_validator("source")
    @classmethod
    def _is_stream(cls, source: str) -> str:
        if not is_url(expand(source)):
            raise ValueError("expected a stream's URL, such as rtsp://...; files are for 'track'")
        return source

    @field_validator("classes", mode="before")
    @classmethod
    def _joined(cls, given: Any) -> Any:
        return ",".join(map(str, given)) if isinstance(given, list) else given

    @field_validator("disable")
    @classmethod
    def _are_rules(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        try:
            Rules(names)
        except InputError as error:
            raise ValueError(str(error).partition(": ")[2]) from None
        return names


class Mqtt(Settings):
    host: Expandable
    port: int | None = Field(default=None, ge=1, le=65535)
    user: Expandable | None = None
    password: Expandable | None = Field(default=None, repr=False)
    tls: bool = False
    ca_file: str | None = None
    topic_prefix: str = "hullsight"

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if not re.fullmatch(r"[\w.-]{1,253}|[\da-fA-F]*(:[\da-fA-F]*){2,}", expand(self.host)):
            raise ValueError("host is a name or an address alone; port, user and tls are apart")
        if "password" in self.model_fields_set and not self.password:
            raise ValueError("the password is empty; quote one that starts with #, & or !")
        if self.password and not self.user:
            raise ValueError("a password needs a user")
        if not re.fullmatch(r"[\w .-]+(/[\w .-]+)*", self.topic_prefix):
            raise ValueError("topic_prefix must be words with single slashes between them")
        return self


class Retention(Settings):
    """By default nothing is deleted."""

    days: PositiveFloat | None = None
    picture_days: PositiveFloat | None = None
    max_gb: PositiveFloat | None = None
    min_free_gb: float = Field(default=0.5, ge=0)


class SiteFile(Settings):
    format_version: int = Field(default=1, ge=1, le=1)
    cameras: dict[str, SiteCamera] = Field(min_length=1, max_length=MAX_CAMERAS)
    model: str = "shore"
    time_zone: str | None = None
    public_url: WebUrl | None = None
    ais: Annotated[tuple[Annotated[str, _url_of("tcp", "udp")], ...], _ONE_OR_MORE] = ()
    mqtt: Mqtt | None = None
    webhooks: Annotated[tuple[WebUrl, ...], _ONE_OR_MORE] = Field(default=(), repr=False)
    retention: Retention = Field(default_factory=Retention)

    @cached_property
    def zone(self) -> ZoneInfo:
        """By default, the machine's."""
        linked = str(Path("/etc/localtime").resolve()).partition("zoneinfo/")[2]
        names = self.time_zone, os.environ.get("TZ", "").lstrip(":"), linked
        return next(filter(None, map(_zone, filter(None, names))), ZoneInfo("UTC"))

    @field_validator("cameras", mode="before")
    @classmethod
    def _are_names(cls, given: Any) -> Any:
        for number, name in enumerate(given if isinstance(given, dict) else (), 1):
            if not (_CAMERA_NAME.fullmatch(name) and name.isprintable()):
                shown = f"number {number}" if re.search("[:@]", name) else repr(name)  # a source?
                raise ValueError(
                    f"{shown}: a name has up to 64 characters, starts with a letter or a digit, "
                    "and has none of / \\ + # : @"
                )
        return given

    @field_validator("time_zone")
    @classmethod
    def _is_zone(cls, name: str | None) -> str | None:
        if name and not _zone(name):
            raise ValueError(f"'{name}' is not a time zone's name, such as Europe/Oslo or UTC")
        return name

    @field_validator("public_url")
    @classmethod
    def _is_public(cls, url: str | None) -> str | None:
        if url and re.search("[@?#]", expand(url)):
            raise ValueError("it is sent with each event, so it cannot have a login or a query")
        return url

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if self.ais and not any(camera.has_pose for camera in self.cameras.values()):
            raise ValueError("ais needs a camera with a position or landmarks")
        return self


def read_site_file(path: Path) -> SiteFile:
    """Its errors are fit for the page: they hold no password."""
    try:
        return SiteFile.read(path)
    except InputError as error:
        message, cause = str(error), error.__cause__
        # In braces, a comma or a missing space makes a name of a part of a password.
        for problem in cause.errors() if isinstance(cause, ValidationError) else ():
            if problem["type"] == "extra_forbidden" and problem["input"] is None:
                message = message.replace(f"{problem['loc'][-1]}: Extra", "(a name alone): Extra")
        for pattern, replacement in _REWORDINGS:
            message = re.sub(pattern, replacement, message)
        raise InputError(redact(message)) from None  # the cause holds the whole input


def _zone(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None
