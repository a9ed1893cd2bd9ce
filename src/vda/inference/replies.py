"""What a trained model is asked, and what it replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from vda.inference.pictures import Seen
from vda.metrics.ranking import ranks_from_scores, tie_breakers
from vda.nn.batches import Asked

Scores = dict[str, float]


class Request(NamedTuple):
    seen: Seen
    asked: Asked
    candidates: Sequence[str] | None = None


@dataclass(frozen=True)
class Reply:
    answer: str
    scores: Scores  # of each candidate, the best first
    history_weights: list[float] | None  # of the caption, then of each earlier turn
    boxes: list[list[float]]  # x1, y1, x2, y2 of each region, from 0 to 1
    region_weights: list[float] | None

    @classmethod
    def to(
        cls,
        request: Request,
        scores: Scores,
        turns: Tensor | None = None,
        regions: Tensor | None = None,
    ) -> "Reply":
        """The weights may be padded."""
        seen, entries = request.seen, len(request.asked.history) + 1
        boxes = seen.regions.boxes[0].tolist() if seen.width else []
        return cls(
            next(iter(scores)),
            scores,
            None if turns is None else turns[:entries].tolist(),
            boxes,
            None if regions is None or not boxes else regions[: len(boxes)].tolist(),
        )


def best_first(texts: Sequence[str], scores: Tensor) -> Scores:
    values = scores.float().cpu().numpy()
    order = ranks_from_scores(values, tie_breakers(texts)).argsort()
    return {texts[n]: float(values[n]) for n in order}
