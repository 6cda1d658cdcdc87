import os
from pathlib import Path
from typing import Annotated

import typer

import hullsight
from hullsight.cli.options import AllowedHosts, Host, InferenceDevice, Port, Token


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    token: Token = None,
    folder: Annotated[
        Path | None, typer.Option(help="Where jobs and corrections are kept.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", help="A model to offer besides the bundled."),
    ] = None,
    allow_host: AllowedHosts = None,
    max_upload_mb: Annotated[int, typer.Option(min=1, help="The largest file taken.")] = 4096,
    device: InferenceDevice = "auto",
) -> None:
    """Open a page to see and correct results, with an HTTP API behind it."""
    # In MB. GDAL's default, 5% of the machine's memory, would fill with each scene's pyramid.
    os.environ.setdefault("GDAL_CACHEMAX", "192")
    hullsight.serve(
        host=host,
        port=port,
        token=token,
        folder=folder,
        models=model or (),
        allowed_hosts=allow_host or (),
        max_upload_mb=max_upload_mb,
        device=device,
    )
