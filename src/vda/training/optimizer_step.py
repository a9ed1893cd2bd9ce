"""One step of gradient descent, for a model and then for its critic."""

import time
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vda.nn.model import Model, Objective
from vda.ops.devices import release_freed_memory
from vda.training import distributed
from vda.training.precision import mixed_precision

GRADIENT_NORM = 5.0
CRITIC_STEPS = 2  # per batch
LARGE_STEP = 2.0  # seconds; a longer one loses little by faulting its memory in again


class Losses(NamedTuple):
    names: list[str]
    values: Tensor  # still on the device, since reading them would wait for the step


class OptimizerStep:
    def __init__(self, model: Model[Any], rate: float, fine_tune_rate: float | None) -> None:
        critic = list(part.parameters()) if (part := model.critic()) else []
        pretrained = [w for m in model.modules() if _is_pretrained(m) for w in m.parameters()]
        apart = {id(w) for w in critic + pretrained}
        own = [w for w in model.parameters() if id(w) not in apart]
        groups = [
            {"params": own, "peak": rate},
            {"params": pretrained, "peak": fine_tune_rate or rate},
        ]
        self.model = model
        self.main = torch.optim.Adam(groups, rate, fused=True)
        self.critic = torch.optim.Adam([{"params": critic}], rate, fused=True)
        self._main_loss, self._critic_loss = (
            distributed.sharing(own + pretrained),
            distributed.sharing(critic),
        )

    def __call__(self, batch: Any, progress: float, rate: float, factor: float) -> Losses:
        """Take a step, and return the loss terms of all processes.

        `rate` is a fraction of the peak learning rate. For `factor`, see `distributed.divide`.
        """
        for group in self.main.param_groups:
            group["lr"] = group["peak"] * rate
        objectives: list[Objective] = []
        start = time.monotonic()

        def total() -> Tensor:
            with mixed_precision(self.model):
                objectives.append(self.model.objective(batch, progress))
            return factor * objectives[0].total()

        loss = self._main_loss(total)
        _descend(self.main, loss)
        [objective] = objectives
        losses = {name: factor * term.value for name, term in objective.terms.items()}
        losses["total"] = loss
        if critic_loss := objective.critic_loss:
            for _ in range(CRITIC_STEPS):
                with mixed_precision(self.model):
                    losses["critic"] = self._critic_loss(lambda: factor * critic_loss())
                _descend(self.critic, losses["critic"])
        if time.monotonic() - start > LARGE_STEP:
            release_freed_memory()
        return Losses(list(losses), distributed.mean(torch.stack(list(losses.values())).detach()))

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).state_dict() for name in ("model", "main", "critic")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in state.items():
            getattr(self, name).load_state_dict(part)


def _is_pretrained(module: torch.nn.Module) -> bool:
    return getattr(module, "is_pretrained", False) is True


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    weights = [w for group in optimizer.param_groups for w in group["params"]]
    torch.nn.utils.clip_grad_norm_(weights, GRADIENT_NORM)
    optimizer.step()
