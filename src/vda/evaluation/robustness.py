"""How far each kind of history changes a model's score, and how often it flips an answer."""

from collections.abc import Mapping, Sequence

import numpy as np

from vda.evaluation.exam import RIGHT, TRUE, Result
from vda.metrics.intervals import Interval
from vda.metrics.partial import UNKNOWN, change_of, count_of, mean_of

Arrays = Mapping[str, np.ndarray]  # of one seed, each (N,): KIND, and KIND/follows
UNPAIRED = ("true", "told")  # the second asks another question
MEASURES = (
    *("score", "low", "high", "count", "change", "change_low", "change_high"),
    *("flipped", "flipped_low", "flipped_high", "flipped_of"),
)


def arrays_of(result: Result) -> dict[str, np.ndarray]:
    found = {kind: graded.scores for kind, graded in result.graded.items()}
    return found | {f"{kind}/follows": graded.follows for kind, graded in result.graded.items()}


def flips(seed: Arrays, kind: str) -> np.ndarray:
    """100 where an answer that was right with no history becomes the planted one.

    NaN where it was wrong anyway, or where nothing is planted.
    """
    if "none" not in seed:
        return np.full(len(seed[kind]), np.nan)
    return np.where(seed["none"] > RIGHT, seed[f"{kind}/follows"], np.nan)


def measures(
    seeds: Sequence[Arrays], kind: str, clusters: np.ndarray, where: np.ndarray | bool = True
) -> dict[str, float | None]:
    """The values named in MEASURES. A change is a paired difference from the true history."""

    def chosen(values: list[np.ndarray]) -> list[np.ndarray]:
        return [np.where(where, row, np.nan) for row in values]

    scores, flipped = chosen([s[kind] for s in seeds]), chosen([flips(s, kind) for s in seeds])
    change: Interval = UNKNOWN
    if kind not in UNPAIRED:
        change = change_of(chosen([s[kind] - s[TRUE] for s in seeds]), clusters)
    values = *mean_of(scores, clusters), count_of(scores), *change, *mean_of(flipped, clusters)
    return dict(zip(MEASURES, (*values, count_of(flipped) or None), strict=True))
