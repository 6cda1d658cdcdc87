import logging
from pathlib import Path
from typing import Annotated, Any

import typer

import hullsight
from hullsight.cli.options import (
    Backbone,
    Classes,
    Device,
    ImageSize,
    Plugins,
    RecipeSettings,
    Switches,
    assignments,
)
from hullsight.core.errors import InputError
from hullsight.util.malloc import keep_freed_memory

log = logging.getLogger(__name__)

_NOT_SETTINGS = {
    "data", "output", "classes", "arch", "from_model", "switches", "recipe", "resume", "device",
    "processes", "plugins",
}  # fmt: skip


def train(
    output: Annotated[Path, typer.Option("--output", "-o", help="A new run folder.")],
    data: Annotated[list[Path] | None, typer.Argument(help="Datasets.")] = None,
    arch: Annotated[
        str | None, typer.Option(help="yolov8-, csbi- or csd-, then n, s, m, l or x.")
    ] = None,
    from_model: Annotated[str | None, typer.Option("--from", help="A model to fine-tune.")] = None,
    classes: Classes = None,
    switches: Switches = None,
    plugins: Plugins = None,
    backbone: Backbone = None,
    recipe: Annotated[str | None, typer.Option(help="A recipe's name or YAML file.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the data.")] = None,
    image_size: ImageSize = None,
    batch_size: Annotated[int | None, typer.Option(help="Images in a step.")] = None,
    seed: Annotated[int | None, typer.Option(help="For weights and augmentation.")] = None,
    view: Annotated[str | None, typer.Option(help="overhead or shore.")] = None,
    setting: RecipeSettings = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run.")] = False,
    device: Device = "auto",
    processes: Annotated[int | None, typer.Option(min=1, help="How many; one a GPU.")] = None,
) -> None:
    """Train a model, from scratch or from another."""
    settings: dict[str, Any] = assignments(
        setting, epochs=epochs, image_size=image_size, batch_size=batch_size, seed=seed, view=view
    )
    if clashes := settings.keys() & _NOT_SETTINGS:
        raise InputError(f"--set {min(clashes)}: not a recipe setting")
    keep_freed_memory()
    folder = hullsight.train(
        data or (),
        output=output,
        classes=classes,
        arch=arch,
        from_model=from_model,
        switches=assignments(switches, backbone=backbone),
        plugins=plugins or (),
        recipe=recipe,
        resume=resume,
        device=device,
        processes=processes,
        **settings,
    )
    from hullsight.evaluation.outcome import COMPARISON_NAME, Outcome  # slow to import

    comparison = folder / COMPARISON_NAME
    if (
        not comparison.exists()
        or Outcome.model_validate_json(comparison.read_bytes()).verdict != "worse"
    ):
        log.info("Done. Use it with: hullsight detect IMAGE -m %s", folder)
