"""`hullsight watch`: the service behind its page, and its word to systemd."""

import logging
import os
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hullsight.core.errors import needs_extra
from hullsight.server.serving import listening
from hullsight.util.files import StrPath

if TYPE_CHECKING:
    from hullsight.server.watch.service import WatchService

log = logging.getLogger(__name__)

_WATCHDOG_EVERY_S = 5.0


def watch(
    site: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    folder: StrPath | None = None,
    allowed_hosts: Sequence[str] = (),
    device: str = "auto",
    stop: threading.Event | None = None,
) -> None:
    """Tracks and counts at all the cameras of a site, and serves their page, until interrupted.

    Args:
        site: The site file. Changes to it are taken up as it runs.
        host: The address to listen on. Any but a loopback address needs a `token`.
        port: The port to listen on; 0 picks a free one, which is logged.
        token: A secret of 16 characters or more that clients must send.
        folder: Where passages, pictures and counts are kept. By default, for site.yaml, the folder
            site-data beside it.
        allowed_hosts: Other names that clients reach this server by. They need a `token`.
        device: Where the model runs: "cpu", "cuda", or "auto" for CUDA wherever it works.
        stop: Ends the service cleanly once it is set.

    Example:
        >>> hullsight.watch("site.yaml", port=0)
    """
    with needs_extra("watch", "Watching cameras"):
        import uvicorn  # noqa: F401

        from hullsight.server.watch.app import create_app
        from hullsight.server.watch.service import WatchService

    path, stop = Path(site).expanduser(), stop or threading.Event()
    kept = Path(folder).expanduser() if folder else path.with_name(f"{path.stem}-data")
    with (
        listening(host, port, token, allowed_hosts) as server,
        WatchService(path, kept, None, server.outside_url, device, server.access.signed) as service,
    ):
        log.info("Open %s in a browser. Passages are kept in %s", server.url, kept)
        threading.Thread(target=_reassure_systemd, args=(service, stop), daemon=True).start()
        try:
            server.run(create_app(service, server.access), stop)
        finally:
            stop.set()


def _reassure_systemd(service: "WatchService", stop: threading.Event) -> None:
    """The sd_notify protocol: a unit with a watchdog is restarted once these messages stop."""
    address = os.environ.get("NOTIFY_SOCKET")
    while address and not stop.is_set():
        if service.health().status != "stuck":
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier:
                target = f"\0{address[1:]}" if address.startswith("@") else address
                notifier.sendto(b"READY=1\nWATCHDOG=1", target)
        stop.wait(_WATCHDOG_EVERY_S)
