"""Each row's scores, and whether its difference from the baseline exceeds the noise."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel
from scipy import stats

from hullsight.ablation.grid import Row
from hullsight.ablation.results import Result
from hullsight.ablation.slices import ALL, SLICES
from hullsight.core.geometry import Floats
from hullsight.evaluation.bootstrap import percentile_interval, resample_weights
from hullsight.evaluation.image_matches import METRICS


class Difference(BaseModel):
    """From the baseline. `low` and `high` are a 95% paired bootstrap interval over the images.

    That interval knows nothing of training's luck. `seed_noise` does: it is the difference that
    seeds alone would exceed one time in twenty, and is unknown until some row has two seeds.
    """

    value: float
    low: float
    high: float
    seed_noise: float | None
    exceeds_noise: bool | None


class Score(BaseModel):
    """The mean and the standard deviation over the seeds."""

    mean: float
    spread: float | None
    difference: Difference | None


class RowScores(BaseModel):
    name: str
    architecture: str
    seeds: int
    parameters: int
    gflops: float
    frames_a_second: float | None
    # By slice, then by metric.
    scores: dict[str, dict[str, Score]]


class Table(BaseModel):
    """`ships` counts those of each slice. `pending` names the runs that are still to be made."""

    protocol: dict[str, object]
    ships: dict[str, int]
    rows: list[RowScores]
    pending: list[str]


def tabulate(
    results: Mapping[Row, Sequence[Result]], speeds: Mapping[Row, float], pending: list[str]
) -> Table:
    """The first row is the baseline."""
    first = next(iter(results.values()))[0]
    weights = resample_weights(np.arange(len(first.matches[ALL].labels)))
    ships = {name: int(first.matches[name].labels.sum()) for name in SLICES}
    scores: dict[Row, dict[str, dict[str, Score]]] = {row: {} for row in results}
    for name in filter(ships.get, SLICES):
        measured = [
            [one.matches[name].measures(weights, one.record.metadata.confidence) for one in runs]
            for runs in results.values()
        ]
        for metric in METRICS:
            values = [np.array([run[metric] for run in runs]) for runs in measured]
            for row, score in zip(results, compare(values), strict=True):
                scores[row].setdefault(name, {})[metric] = score
    rows = [
        RowScores(
            name=row.name,
            architecture=row.architecture.name,
            seeds=len(runs),
            parameters=runs[0].record.metadata.parameters,
            gflops=runs[0].record.metadata.gflops,
            frames_a_second=speeds.get(row),
            scores=scores[row],
        )
        for row, runs in results.items()
    ]
    return Table(protocol=first.record.protocol, ships=ships, rows=rows, pending=pending)


def compare(rows: Sequence[Floats]) -> list[Score]:
    """Each row is [seeds, 1 + resamples], with the score on the images as they are first."""
    freedom = sum(len(row) - 1 for row in rows)
    pooled = math.sqrt(sum(len(row) * row[:, 0].var() for row in rows) / max(freedom, 1))
    scores = []
    for row in rows:
        difference = None
        if row is not rows[0]:
            gaps = row.mean(0) - rows[0].mean(0)
            low, high = percentile_interval(gaps)
            noise = exceeds = None
            if freedom:
                error = pooled * math.sqrt(1 / len(row) + 1 / len(rows[0]))
                noise = stats.t.ppf(0.975, freedom) * error
                exceeds = bool((low > 0 or high < 0) and abs(gaps[0]) > noise)
            difference = Difference(
                value=gaps[0], low=low, high=high, seed_noise=noise, exceeds_noise=exceeds
            )
        spread = row[:, 0].std(ddof=1) if len(row) > 1 else None
        scores.append(Score(mean=row[:, 0].mean(), spread=spread, difference=difference))
    return scores
