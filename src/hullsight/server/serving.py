"""`hullsight serve`, and the listening that it shares with `hullsight watch`."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from hullsight.core.errors import InputError, needs_extra
from hullsight.util.files import StrPath

if TYPE_CHECKING:
    from fastapi import FastAPI

    from hullsight.server.auth import Access

log = logging.getLogger(__name__)

_MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class Server:
    url: str
    access: "Access"
    listener: socket.socket

    @property
    def outside_url(self) -> str:
        """With the machine's name if it listens on every address, since no link can say that."""
        address, port = self.listener.getsockname()[:2]
        is_everywhere = ipaddress.ip_address(address).is_unspecified
        return f"http://{socket.gethostname()}:{port}/" if is_everywhere else self.url

    def run(self, app: "FastAPI", stop: threading.Event | None = None) -> None:
        """Until it is interrupted, or `stop` is set."""
        import uvicorn

        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
        server = uvicorn.Server(config)

        def exit_after(event: threading.Event) -> None:
            server.should_exit = event.wait()

        if stop:
            threading.Thread(target=exit_after, args=[stop], daemon=True).start()
        server.run([self.listener])


@contextmanager
def listening(
    host: str, port: int, token: str | None, allowed_hosts: Sequence[str]
) -> Iterator[Server]:
    """Takes the port, if the token is fit for those who could reach it."""
    with needs_extra("serve", "Serving"):
        import fastapi  # noqa: F401
        import uvicorn  # noqa: F401

        from hullsight.server.auth import Access

    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if (allowed_hosts or not ipaddress.ip_address(address[0]).is_loopback) and not token:
            raise InputError(
                "others could reach this server, so it needs a token: give `token` a secret of "
                f"{_MIN_TOKEN_LENGTH} characters or more (the command also reads HULLSIGHT_TOKEN)"
            )
        if token and len(token) < _MIN_TOKEN_LENGTH:
            raise InputError(f"the token must have {_MIN_TOKEN_LENGTH} characters or more")
        listener = socket.create_server(address, family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host} port {port}: {error}") from error
    with listener:
        shown = f"[{host}]" if ":" in host else host
        access = Access(token, frozenset(map(str.lower, [host, *allowed_hosts])))
        yield Server(f"http://{shown}:{listener.getsockname()[1]}/", access, listener)


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    folder: StrPath | None = None,
    models: Sequence[StrPath] = (),
    allowed_hosts: Sequence[str] = (),
    max_upload_mb: int = 4096,
    device: str = "auto",
) -> None:
    """Serves the page and the API until interrupted.

    Args:
        host: The address to listen on. Any but a loopback address needs a `token`.
        port: The port to listen on; 0 picks a free one, which is logged.
        token: A secret of 16 characters or more that clients must send.
        folder: Where jobs and corrections are kept. By default, `hullsight/jobs` in the user's
            configuration folder.
        models: Run folders or model files to offer beside the bundled models.
        allowed_hosts: Other names that clients reach this server by. They need a `token`.
        max_upload_mb: The size of the largest file that is taken.
        device: Where the models detect: "cpu", "cuda", or "auto" for CUDA wherever it works.

    Example:
        >>> hullsight.serve(port=0, folder="jobs")
    """
    with listening(host, port, token, allowed_hosts) as server:
        from hullsight.server.app import create_app
        from hullsight.server.jobs import JobService
        from hullsight.server.trainings import TrainingService

        jobs = Path(folder or Path(typer.get_app_dir("hullsight"), "jobs"))
        with (
            JobService(jobs, models, max_upload_mb, device) as service,
            TrainingService(service) as trainings,
        ):
            app = create_app(service, trainings, server.access)
            log.info("Open %s in a browser. Jobs are kept in %s", server.url, jobs)
            server.run(app)
