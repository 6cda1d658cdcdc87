"""Which network to build: YOLOv8 in one of five sizes, and each paper's changes as switches."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from hullsight.core.errors import InputError, validating
from hullsight.models import plugins

STRIDES = (8, 16, 32)
DFL_BINS = 16

Size = Literal["n", "s", "m", "l", "x"]
Branch = Literal["pointwise", "dilated", "excitation"]
_Registered = Annotated[str, Field(pattern=plugins.NAME_PATTERN)]

# Depth factor, width factor, and the cap on a width before its factor.
_SCALING = {
    "n": (0.33, 0.25, 1024),
    "s": (0.33, 0.5, 1024),
    "m": (0.67, 0.75, 768),
    "l": (1.0, 1.0, 512),
    "x": (1.0, 1.25, 512),
}
_FAMILIES: dict[str, dict[str, object]] = {
    "yolov8": {},
    "csbi": {"gs_fem": True, "egu": True, "box_loss": "riou_focal"},
    "csd": {"context_guided": True, "slim_neck": True, "d_lka": True},
}

# How format version 1 read the papers, by the switches that make each reading matter.
_VERSION_1_READINGS: dict[tuple[str, ...], dict[str, object]] = {
    ("gs_fem",): {"gs_fem_residual": False, "gs_fem_init": "fan_in", "muon_per_group": False},
    ("egu",): {"egu_positive_gain": False},
    ("box_loss",): {"box_loss_unit": "pixel"},
    ("context_guided", "slim_neck", "d_lka"): {"csd_init": "fan_in"},
    ("d_lka",): {"d_lka_offset_rate": 1.0},
}
READINGS = {name: value for one in _VERSION_1_READINGS.values() for name, value in one.items()}
_SINCE_VERSION_1 = {*READINGS, "upsampler", "block", "block_position", "signed_boxes"}


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    size: Size = "n"
    backbone: str | None = None
    hulls: bool = False
    signed_boxes: bool = False
    class_loss: Literal["bce", "varifocal"] = "bce"

    gs_fem: bool = False
    gs_fem_branches: tuple[Branch, ...] = Field(
        ("pointwise", "dilated", "excitation"), min_length=1
    )
    gs_fem_shuffle_first: tuple[PositiveInt, ...] = ()
    gs_fem_groups: PositiveInt = 16
    gs_fem_se_reduction: PositiveInt = 1
    gs_fem_residual: bool = True
    gs_fem_init: Literal["dense", "fan_in"] = "dense"
    muon_per_group: bool = True
    egu: bool = False
    egu_positive_gain: bool = True
    box_loss: _Registered = "ciou"
    box_loss_unit: Literal["stride", "pixel"] = "stride"

    context_guided: bool = False
    slim_neck: bool = False
    d_lka: bool = False
    d_lka_levels: tuple[Annotated[int, Field(ge=3, le=5)], ...] = Field((3, 4, 5), min_length=1)
    d_lka_offset_rate: float = Field(0.1, gt=0, le=1)
    csd_init: Literal["near_identity", "fan_in"] = "near_identity"

    upsampler: _Registered = "nearest"
    block: _Registered | None = None
    block_position: Literal["backbone", "before_neck", "after_neck"] = "after_neck"

    @model_validator(mode="wrap")
    @classmethod
    def _migrate_version_1(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """A stored architecture lists every switch of its time, which tells its version."""
        if isinstance(given, dict) and given.keys() == cls.model_fields.keys() - _SINCE_VERSION_1:
            # Typed first: from a run's config.yaml, every value is text.
            given = given | cls.model_validate(given | READINGS).version_1_readings()
        return validate(given)

    def version_1_readings(self) -> dict[str, object]:
        """The switches that make its modules compute and train as in format version 1."""
        readings: dict[str, object] = {}
        for modules, values in _VERSION_1_READINGS.items():
            if any(
                getattr(self, name) != type(self).model_fields[name].default for name in modules
            ):
                readings |= values
        return readings

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if any(number > len(self.gs_fem_branches) for number in self.gs_fem_shuffle_first):
            raise ValueError("gs_fem_shuffle_first names a branch that gs_fem_branches lacks")
        if any(width // 2 % self.gs_fem_groups for width in self.widths[2:]):
            raise ValueError(f"gs_fem_groups must divide {math.gcd(*self.widths[2:]) // 2}")
        if self.egu and self.upsampler != "nearest":
            raise ValueError("egu and upsampler both replace the upsamplers; set egu=false")
        in_backbone = self.block and self.block_position == "backbone"
        if in_backbone and (self.backbone or self.context_guided):
            raise ValueError("block_position=backbone needs YOLOv8's own bottlenecks")
        return self

    @classmethod
    def named(cls, name: str) -> Self:
        family, _, size = name.lower().rpartition("-")
        if family not in _FAMILIES or size not in _SCALING:
            raise InputError(
                f"{name}: not an architecture; use yolov8-, csbi- or csd- with n, s, m, l or x"
            )
        return cls.model_validate({"size": size, **_FAMILIES[family]})

    def switched(self, switches: Mapping[str, object], *, version_1: bool = False) -> Self:
        """To be built, so unlike a stored architecture it must name only what is registered."""
        with validating("architecture switch"):
            changed = self.model_validate({**self.model_dump(), **switches})
        for registry in (plugins.BLOCKS, plugins.UPSAMPLERS, plugins.BOX_LOSSES):
            registry.require(getattr(changed, registry.switch))
        return self.switched({**changed.version_1_readings(), **switches}) if version_1 else changed

    @property
    def name(self) -> str:
        """The nearest named architecture, and the switches that differ from it."""
        settings = self.model_dump(mode="json")
        descriptions = []
        for family in _FAMILIES:
            plain = self.named(f"{family}-{self.size}").model_dump(mode="json")
            changes = [f"{key}={value}" for key, value in settings.items() if value != plain[key]]
            descriptions.append([f"{family}-{self.size}", *changes])
        nearest = min(descriptions, key=len)
        return " ".join(nearest)

    @property
    def widths(self) -> tuple[int, ...]:
        """Channels at strides 2, 4, 8, 16 and 32."""
        _, factor, cap = _SCALING[self.size]
        return tuple(int(min(width, cap) * factor) for width in (64, 128, 256, 512, 1024))

    @property
    def first_bin(self) -> int:
        """The distance, in strides, that the first DFL bin stands for.

        From 0, as in YOLOv8, a box must hold its anchor, and a boat smaller than the stride often
        lies between anchors.
        """
        return -1 if self.signed_boxes else 0

    def depth(self, base: int) -> int:
        return max(round(base * _SCALING[self.size][0]), 1)


def is_architecture_name(name: str) -> bool:
    return name.lower() in {f"{family}-{size}" for family in _FAMILIES for size in _SCALING}
