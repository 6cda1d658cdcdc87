from pathlib import Path
from typing import Annotated

import typer

import hullsight
from hullsight.cli.options import AllowedHosts, Host, InferenceDevice, Port, Token
from hullsight.cli.track import stop_on_signals

_FOLDER_HELP = "Where passages are kept. Default: site-data beside site.yaml."


def watch(
    site: Annotated[Path, typer.Argument(help="A site file: cameras, MQTT, webhooks, retention.")],
    host: Host = "127.0.0.1",
    port: Port = 8000,
    token: Token = None,
    folder: Annotated[Path | None, typer.Option(help=_FOLDER_HELP)] = None,
    allow_host: AllowedHosts = None,
    device: InferenceDevice = "auto",
) -> None:
    """Run a site's cameras as one service, with a page, counts, MQTT and metrics."""
    with stop_on_signals() as stop:
        hullsight.watch(
            site,
            host=host,
            port=port,
            token=token,
            folder=folder,
            allowed_hosts=allow_host or (),
            device=device,
            stop=stop,
        )
