"""Finding a model's file, and the versioned metadata that every such file carries."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from hullsight.core.errors import InputError, validating
from hullsight.models.architecture import Architecture
from hullsight.util.files import StrPath

FORMAT_VERSION = 2
METADATA_KEY = "hullsight"
MAX_MODEL_MB = 2048
BUNDLED = Path(__file__).parent
EXPORT_NAME = "model.onnx"
BEST_NAME = "best.safetensors"
LAST_NAME = "last.safetensors"

View = Literal["overhead", "shore", "unknown"]
Sampling = Literal["crop", "fit"]
# How a detector wants its images: as one of ours was trained, or whole, to resize them itself.
Feeding = Sampling | Literal["whole"]


class ModelMetadata(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    architecture: Architecture
    classes: tuple[str, ...] = Field(min_length=1)
    image_size: PositiveInt
    sampling: Sampling = "crop"
    view: View = "unknown"
    confidence: float = Field(0.25, ge=0, le=1)
    small_ship_px: float = Field(0, ge=0, le=4096)
    favour_small: bool = False
    auto_exposure: bool = False
    pool_types: bool = False
    second_look: bool = False
    coarse_gain: float = Field(1, ge=0.1, le=10)
    training_data: tuple[str, ...] = ()
    terms: str = ""
    parameters: int = 0
    gflops: float = 0
    int8: bool = False

    @classmethod
    def from_properties(cls, properties: Mapping[str, str], source: object) -> Self:
        try:
            stored = json.loads(properties[METADATA_KEY])
            newer = stored["format_version"] > FORMAT_VERSION
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"{source}: not a Hullsight model; others' serve only to detect and track"
            ) from error
        if newer:
            raise InputError(f"{source}: written by a newer Hullsight; upgrade to read it")
        with validating(source):
            return cls.model_validate(stored)

    def properties(self) -> dict[str, str]:
        current = self.model_copy(update={"format_version": FORMAT_VERSION})
        return {METADATA_KEY: current.model_dump_json()}


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.onnx"))


def locate(model: StrPath) -> Path:
    """The file behind a bundled name, a run folder or a path."""
    if isinstance(model, str) and model in bundled_names():
        return BUNDLED / f"{model}.onnx"
    path = Path(model)
    if path.is_dir():
        for name in (EXPORT_NAME, BEST_NAME):
            if (path / name).is_file():
                return path / name
        raise InputError(f"{path}: this folder holds neither {EXPORT_NAME} nor {BEST_NAME}")
    if not path.exists():
        raise InputError(f"{path}: no such model; bundled are: {', '.join(bundled_names())}")
    if path.suffix.lower() in (".pt", ".pth"):
        raise InputError(
            f"{path}: is a pickle, which can run any code and is never loaded. Export it where you "
            f"trust it, with: yolo export model={shlex.quote(str(path))} format=onnx"
        )
    if path.suffix.lower() not in (".onnx", ".safetensors"):
        raise InputError(f"{path}: a model file is .onnx or .safetensors; pickles are never loaded")
    return path


def is_checkpoint(path: Path) -> bool:
    return path.suffix.lower() == ".safetensors"
