"""What a training run tells other programs: `progress.json` and `comparison.json`."""

from typing import Literal

from pydantic import BaseModel

from hullsight.evaluation.differences import Paired

PROGRESS_NAME, COMPARISON_NAME = "progress.json", "comparison.json"
# With fewer images that hold a ship, a gentle fine-tune can hold none out.
MIN_IMAGES = 5

Stage = Literal["preparing", "training", "comparing", "done"]


class RunProgress(BaseModel):
    """`fraction` is of the training steps."""

    stage: Stage
    fraction: float


class Outcome(Paired):
    """A fine-tuned model against its starting model. If `reverted`, the export is the latter."""

    conclusion: str
    reverted: bool
