"""How long a model trains, at what learning rate, and when its loss weights have warmed up."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

from vda.nn.model import Model
from vda.ops.devices import same_draws
from vda.training.precision import mixed_precision

WARM_UP = 0.05  # the fraction of the shortest training over which the learning rate rises


@dataclass(frozen=True)
class Schedule:
    epochs: int  # the maximum
    learning_rate: float
    fine_tune_rate: float | None = None  # of a pretrained text encoder, if it has its own
    max_steps: int | None = None
    patience: int | None = None  # epochs in a row with no better validation score
    min_steps: int | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{key: settings[key] for key in cls.__annotations__ if key in settings})

    def pace(self, per_epoch: int) -> "Pace":
        ceiling = min(self.epochs * per_epoch, self.max_steps or math.inf)
        shortest = math.ceil((self.min_steps or 0) / per_epoch) * per_epoch
        return Pace(int(ceiling), int(min(shortest or ceiling, ceiling)), per_epoch)


@dataclass(frozen=True)
class Pace:
    """A schedule in steps. `progress` runs from 0 to 1 over `course`, the shortest training."""

    ceiling: int
    course: int
    per_epoch: int

    @property
    def epochs(self) -> int:
        return math.ceil(self.ceiling / self.per_epoch)

    def progress(self, taken: int) -> float:
        return min(1, taken / self.course)

    def rate(self, taken: int) -> float:
        """The next learning rate over the peak. It rises, then falls to 0 at step `ceiling`."""
        return min((taken + 1) / self.course / WARM_UP, 1 - taken / self.ceiling)


def first_settled_epoch(model: Model[Any], batch: Any, pace: Pace) -> int:
    """The first epoch at whose end the loss weights have finished warming up.

    It is found by evaluating the objective, so a model need not declare its warm-up. The model is
    left unchanged.
    """
    before = deepcopy(model.train().state_dict())

    def terms_at(progress: float) -> list[float]:
        model.load_state_dict(before)
        with same_draws(model), mixed_precision(model):
            terms = model.objective(batch, progress).terms.values()
        return [float(number) for term in terms for number in (term.value.detach(), term.weight)]

    def settled(epoch: int) -> bool:
        return terms_at(pace.progress(epoch * pace.per_epoch)) == final

    final = terms_at(1)
    epoch = bisect_left(range(math.ceil(pace.course / pace.per_epoch)), True, lo=1, key=settled)
    model.load_state_dict(before)
    return epoch
