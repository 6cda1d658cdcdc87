"""The records of a comparison and of a training run, apart from the code that makes them."""

from typing import Literal

from pydantic import BaseModel

PROGRESS_NAME, COMPARISON_NAME = "progress.json", "comparison.json"
# With fewer images that hold a ship, a gentle fine-tune can hold none out.
MIN_IMAGES = 5

Stage = Literal["preparing", "training", "comparing", "done"]
Verdict = Literal["better", "unclear", "worse"]


class Difference(BaseModel):
    """`value` is `after` less `before`. `low` and `high` are its 95% paired interval."""

    metric: str
    before: float
    after: float
    value: float
    low: float
    high: float


class Paired(BaseModel):
    """The verdict is by AP50, with and without types: one must differ, and neither be worse."""

    verdict: Verdict
    images: int
    ships: int
    differences: list[Difference]
    caveats: list[str]


class RunProgress(BaseModel):
    """`fraction` is of the training steps."""

    stage: Stage
    fraction: float


class Outcome(Paired):
    """A fine-tuned model against its starting model. If `reverted`, the export is the latter."""

    conclusion: str
    reverted: bool
