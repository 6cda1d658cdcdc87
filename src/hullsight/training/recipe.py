"""Training recipes. The named ones are the YAML files in `recipes/`."""

import math
from collections.abc import Mapping, Set
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from hullsight.core.errors import validating
from hullsight.models.metadata import Sampling, View
from hullsight.util.files import StrPath
from hullsight.util.settings import (
    ANY_CASE,
    Settings,
    locate_yaml,
    normal_key,
    normal_keys,
    read_yaml,
)

_FOLDER = Path(__file__).parent / "recipes"
# A model file keeps these, and a fine-tune takes them from its parent.
INHERITED_SETTINGS = {
    "image_size",
    "sampling",
    "small_ship_px",
    "favour_small",
    "auto_exposure",
    "pool_types",
    "second_look",
    "coarse_gain",
}
EVERY_SOURCE = "*"
Fraction = Annotated[float, Field(ge=0, le=1)]


class Recipe(Settings):
    """`default.yaml` explains each setting, and supplies those that are not given."""

    epochs: PositiveInt
    epoch_megapixels: float = Field(ge=0, le=1e5)
    image_size: int = Field(ge=64, le=4096, multiple_of=32)
    aspect: float = Field(ge=1, le=4)
    batch_size: PositiveInt
    seed: int = Field(ge=0, lt=2**32)
    view: Annotated[View, ANY_CASE]
    untyped: tuple[str, ...]
    loose: tuple[str, ...]
    repeats: dict[str, Annotated[float, Field(ge=0, le=1000)]]
    mined: tuple[str, ...]
    keep_classes: bool
    gentle: bool
    blend: Fraction
    favour_small: bool
    auto_exposure: bool
    pool_types: bool
    second_look: bool
    coarse_gain: float = Field(ge=0.1, le=10)
    small_ship_px: float = Field(ge=0, le=4096)
    confidence: Fraction | None
    terms: str

    box_weight: NonNegativeFloat
    class_weight: NonNegativeFloat
    dfl_weight: NonNegativeFloat
    hull_weight: NonNegativeFloat
    distil_weight: NonNegativeFloat

    optimiser: Annotated[Literal["muon", "adamw", "sgd"], ANY_CASE]
    learning_rate: PositiveFloat
    momentum: float = Field(ge=0, lt=1)
    weight_decay: NonNegativeFloat
    warmup_epochs: NonNegativeFloat
    schedule: Annotated[Literal["linear", "cosine"], ANY_CASE]
    final_rate_factor: Fraction
    ema_decay: Fraction
    backbone_rate: PositiveFloat
    class_rate: PositiveFloat
    frozen_stride: NonNegativeInt
    mixed_precision: bool
    validate_every: PositiveInt
    patience: NonNegativeInt
    cache_gb: PositiveFloat

    sampling: Annotated[Sampling, ANY_CASE]
    crops_per_ship: PositiveInt
    background: Fraction
    false_alarms: Fraction
    mosaic: Fraction
    calm_share: Fraction
    scale: tuple[PositiveFloat, PositiveFloat]
    overview: Fraction
    close_ups: Fraction
    stretch: Fraction
    colour: Fraction
    other_sensors: Fraction
    flip: bool
    turn: bool
    rotate: Fraction
    coarsen: Fraction
    marinas: Fraction
    rafts: Fraction
    pasted_boats: Fraction
    clutter: Fraction
    haze: Fraction
    weather: Fraction
    zoom_out: Fraction
    captions: Fraction

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        return _defaults() | normal_keys(given) if isinstance(given, dict) else given

    @property
    def image_shape(self) -> tuple[int, int]:
        """A training image's width and height."""
        return self.image_size, math.ceil(self.image_size / self.aspect / 32) * 32

    def is_loose(self, origins: Set[str]) -> bool:
        return not origins.isdisjoint(self.loose)

    def is_mined(self, origins: Set[str]) -> bool:
        return EVERY_SOURCE in self.mined or not origins.isdisjoint(self.mined)

    def repeats_of(self, origins: Set[str]) -> float:
        return math.prod(times for name, times in self.repeats.items() if name in origins)


@cache
def _defaults() -> dict[str, Any]:
    return read_yaml(_FOLDER / "default.yaml")


def load_recipe(recipe: StrPath, overrides: Mapping[str, object]) -> Recipe:
    stored = Recipe.read(locate_yaml(recipe, _FOLDER, "recipe")).model_dump()
    changes = {normal_key(name): value for name, value in overrides.items()}
    with validating("recipe setting"):
        return Recipe.model_validate(stored | changes)
