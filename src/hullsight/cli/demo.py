from pathlib import Path
from typing import Annotated

import typer

import hullsight
from hullsight.cli.detect import print_ships


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")] = Path(
        "demo"
    ),
) -> None:
    """Draw a synthetic harbour, find its ships, and write the layer and a picture."""
    print_ships(
        hullsight.demo(output),
        ["class", "score", "lon", "lat", "length_m", "beam_m", "axis_deg", "heading_deg"],
    )
