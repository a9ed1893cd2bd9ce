"""What a trained model is asked, and what it replies."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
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


def in_groups(
    requests: Sequence[Request],
    key: Callable[[Request], Hashable],
    size: int,
    reply: Callable[[list[Request]], list[Reply]],
) -> list[Reply]:
    """In their own order. Up to `size` go together, if they have one key and as many candidates."""
    alike, found = defaultdict(list), dict[int, Reply]()
    for n, request in enumerate(requests):
        alike[key(request), len(request.candidates or ())].append(n)
    for some in alike.values():
        for start in range(0, len(some), size):
            rows = some[start : start + size]
            found.update(zip(rows, reply([requests[n] for n in rows]), strict=True))
    return [found[n] for n in range(len(requests))]


def best_first(texts: Sequence[str], scores: Tensor) -> Scores:
    values = scores.float().cpu().numpy()
    order = ranks_from_scores(values, tie_breakers(texts)).argsort()
    return {texts[n]: float(values[n]) for n in order}
