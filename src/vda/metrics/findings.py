"""The rules by which an effect becomes a finding. docs/method.md states them."""

from collections.abc import Callable

from vda.metrics.intervals import Interval, verdict

DECIDED = ("supported", "contradicted", "smaller than claimed", "negligible")
NEGLIGIBLE = 0.25  # of the control's effect
MOST_SEEDS = 100  # that are ever proposed


def finding(effect: Interval, seeds: int, control: Interval | None, claimed: float | None) -> str:
    """An effect that may be 0 says something only where a control has shown what can be seen."""
    if (found := verdict(effect, seeds)) != "undecided" or seeds < 2 or control is None:
        return found
    if control.low <= 0 or control.effect < (claimed or 0):
        return "no power"
    if claimed is not None:
        return "smaller than claimed" if effect.high < claimed else "undecided"
    return "negligible" if effect.high < NEGLIGIBLE * control.effect else "undecided"


def falls_short(found: str, high: float, claimed: float | None) -> bool:
    """Whether a supported effect's interval, which ends at `high`, lies below the paper's."""
    return found == "supported" and high < (claimed or 0)


def seeds_that_decide(
    with_seeds: Callable[[int], Interval],
    seeds: int,
    control: Interval | None,
    claimed: float | None,
) -> int | None:
    """The fewest, if the effect and its spread stay as they are. None if the examples limit it."""
    more = range(seeds + 1, MOST_SEEDS + 1)
    return next((n for n in more if finding(with_seeds(n), n, control, claimed) in DECIDED), None)
