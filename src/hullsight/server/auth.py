"""Who may talk to the server. Any web page that the user has open can send it requests."""

import hmac
import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_UPLOAD_PATH = re.compile(r"/api/jobs(/\w+/ais)?")
_GUARDED_PATHS = ("/api/", "/metrics")
_OPEN_PATHS = ("/api/health", "/api/session")
_MAX_JSON_BYTES = 1 << 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_EMBEDDABLE = {"Cross-Origin-Resource-Policy": "cross-origin"}


@dataclass(frozen=True)
class Access:
    token: str | None = None
    hosts: frozenset[str] = frozenset()

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies among a host's ports, whose servers may have other tokens."""
        return f"hullsight-{self._signature('cookie name')[:8]}"

    @property
    def cookie(self) -> str:
        return self._signature("cookie")

    def accepts(self, token: str) -> bool:
        return _is_same(token, self.token or "")

    def signed(self, path: str) -> str:
        """With a query that lets anyone get this one path, until the token is changed."""
        return f"{path}?signature={self._signature(path)}" if self.token else path

    def has_signed(self, request: Request) -> bool:
        given, path = request.query_params.get("signature", ""), request.scope["path"]
        is_read = bool(self.token) and request.method == "GET" and path.startswith("/")
        return is_read and _is_same(given, self._signature(path))

    def knows_host(self, header: str) -> bool:
        """Unknown names are refused, which stops DNS rebinding."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
            if name == "localhost" or name in self.hosts:
                return True
            return ipaddress.ip_address(name).is_loopback or self.token is not None
        except ValueError:
            return False

    def _signature(self, text: str) -> str:
        key = (self.token or "").encode()
        return hmac.digest(key, text.encode(errors="replace"), "sha256").hex()[:32]


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS | (_EMBEDDABLE if is_signed else {}))
            await send(message)

        request = Request(scope) if scope["type"] == "http" else None
        is_signed = request is not None and self._access.has_signed(request)
        refusal = None if request is None or is_signed else self._refusal(request)
        app = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path, access = request.headers, request.scope["path"], self._access
        host = headers.get("host", "")
        if not access.knows_host(host):
            return 403, "this server is not known by that name; add it to its allowed hosts"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return 403, "requests from other sites are refused"
        if access.token and path.startswith(_GUARDED_PATHS) and path not in _OPEN_PATHS:
            cookie = request.cookies.get(access.cookie_name, "")
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            if not access.accepts(bearer) and not _is_same(cookie, access.cookie):
                return 401, "send the server's token as 'Authorization: Bearer TOKEN'"
        oversized = int(headers.get("content-length", 0)) > _MAX_JSON_BYTES
        if not _UPLOAD_PATH.fullmatch(path) and (oversized or "transfer-encoding" in headers):
            return 413, f"all but an upload must state a length of up to {_MAX_JSON_BYTES} bytes"
        return None
