"""What the training loop asks of a model."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from torch import Tensor, nn

Batch = TypeVar("Batch")


class Term(NamedTuple):
    value: Tensor  # ()
    weight: float = 1.0  # 0 for a term that is only watched


@dataclass(frozen=True)
class Objective:
    terms: dict[str, Term]
    critic_loss: Callable[[], Tensor] | None = None  # fits the model's critic to this batch

    def total(self) -> Tensor:
        first, *rest = (term.weight * term.value for term in self.terms.values() if term.weight)
        return sum(rest, first)


class Model(nn.Module, Generic[Batch]):
    has_core = False  # whether it holds the paper's `core`, and so can take part in transfer

    def objective(self, batch: Batch, progress: float) -> Objective:
        """The named loss terms. `progress` runs from 0 to 1 over training."""
        raise NotImplementedError

    def critic(self) -> nn.Module | None:
        """The part that has an optimizer of its own, such as CLUB's q."""
        return None


def arguments_for(model: type[Model], offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the offered values that the model's constructor names."""
    wanted = inspect.signature(model).parameters
    return {name: value for name, value in offered.items() if name in wanted}
