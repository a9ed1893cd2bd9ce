"""The rules by which an effect becomes a finding. docs/explanation/claims.md states them."""

from collections.abc import Mapping
from typing import NamedTuple

from vda.metrics.intervals import LEVEL, Interval

VERDICTS = ("supported", "contradicted")
DECIDED = (*VERDICTS, "no gain")
NEGLIGIBLE = 0.25  # of the control's effect


class Evidence(NamedTuple):
    effect: Interval
    p: float  # corrected for the other tests
    seeds: int
    claimed: float | None = None  # the least that the paper's figure can mean here
    control: Interval | None = None

    @property
    def size_that_matters(self) -> float:
        if self.claimed is not None:
            return self.claimed
        return NEGLIGIBLE * self.control.effect if self.control and self.control.low > 0 else 0

    @property
    def finding(self) -> str:
        if self.seeds < 2:  # one seed cannot show how much seeds differ
            return "undecided"
        if self.p < 1 - LEVEL:
            return "supported" if self.effect.effect > 0 else "contradicted"
        if self.effect.low <= 0 and self.effect.high < self.size_that_matters:
            return "no gain"
        return "no power" if self.control and self.control.low <= 0 else "undecided"


def holm(p: Mapping[str, float], tests: int) -> dict[str, float]:
    """Holm's (1979) corrected p-values. Those of the `tests` that were not run count as 1."""
    corrected, highest = {}, 0.0
    for rank, name in enumerate(sorted(p, key=p.__getitem__)):
        corrected[name] = highest = min(1, max(highest, (tests - rank) * p[name]))
    return corrected
