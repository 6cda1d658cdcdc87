"""Options that several commands share."""

from typing import Annotated

import typer

from hullsight.core.errors import InputError

MODEL_HELP = "A bundled model (overhead, shore, csbi-n, csd-n), a run folder or a model file."

Confidence = Annotated[
    float | None, typer.Option(help="Lowest score of a ship. Default: the model's own.")
]
Classes = Annotated[
    str | None,
    typer.Option(help="Keep, rename or merge classes: 'ship', or 'cargo=bulk+ore carrier,*'."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
Switches = Annotated[
    list[str] | None,
    typer.Option("--switch", metavar="NAME=VALUE", help="Change the architecture: egu=false."),
]
Backbone = Annotated[str | None, typer.Option(help="A pretrained timm model as the backbone.")]
ImageSize = Annotated[int | None, typer.Option(help="Side of a training image.")]
RecipeSettings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change the recipe: mosaic=0."),
]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="Python that registers a block of your own."),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
Host = Annotated[str, typer.Option(help="Any but a loopback address needs a token.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
Token = Annotated[
    str | None, typer.Option(envvar="HULLSIGHT_TOKEN", help="A secret that clients must send.")
]
AllowedHosts = Annotated[
    list[str] | None, typer.Option(help="Another name that clients reach this server by.")
]
InferenceDevice = Annotated[str, typer.Option(help="Where the model runs: auto, cpu or cuda.")]


def assignments(texts: list[str] | None, **named: object) -> dict[str, object]:
    """NAME=VALUE pairs with YAML values, and those of the named options that were given."""
    from hullsight.util.settings import parse_yaml  # slow to import

    pairs = [(name, value) for name, value in named.items() if value is not None]
    for text in texts or ():
        name, equals, typed = text.partition("=")
        value = parse_yaml(typed, text) if equals else "true"
        if value in ("true", "false"):
            value = value == "true"
        pairs.append((name.strip().replace("-", "_"), value))
    values: dict[str, object] = {}
    for name, value in pairs:
        if str(values.setdefault(name, value)) != str(value):
            raise InputError(f"{name}: is given as both {values[name]} and {value}")
    return values
