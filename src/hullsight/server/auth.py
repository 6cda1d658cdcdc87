"""Who may talk to the server. Any web page that the user has open can send it requests."""

import hashlib
import ipaddress
import re
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE = "hullsight"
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


@dataclass(frozen=True)
class Access:
    token: str | None = None
    hosts: frozenset[str] = frozenset()

    @property
    def cookie(self) -> str:
        return hashlib.sha256(f"cookie {self.token}".encode()).hexdigest()

    def accepts(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(errors="replace"), (self.token or "").encode())

    def knows_host(self, header: str) -> bool:
        """Unknown names are refused, which stops DNS rebinding."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
            if name == "localhost" or name in self.hosts:
                return True
            return ipaddress.ip_address(name).is_loopback or self.token is not None
        except ValueError:
            return False


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        app = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path, access = request.headers, request.scope["path"], self._access
        host = headers.get("host", "")
        if not access.knows_host(host):
            return 403, "this server is not known by that name; see --allow-host"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return 403, "requests from other sites are refused"
        if access.token and path.startswith(_GUARDED_PATHS) and path not in _OPEN_PATHS:
            cookie = request.cookies.get(COOKIE, "").encode(errors="replace")
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            if not access.accepts(bearer) and not secrets.compare_digest(
                cookie, access.cookie.encode()
            ):
                return 401, "send the server's token as 'Authorization: Bearer TOKEN'"
        oversized = int(headers.get("content-length", 0)) > _MAX_JSON_BYTES
        if not _UPLOAD_PATH.fullmatch(path) and (oversized or "transfer-encoding" in headers):
            return 413, f"all but an upload must state a length of up to {_MAX_JSON_BYTES} bytes"
        return None
