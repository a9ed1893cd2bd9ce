"""The one loop that trains every model."""

import math
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from vda.corpus.batches import Batch, Batches
from vda.errors import VdaError
from vda.nn.model import Model
from vda.nn.pretrained import Backbone
from vda.progress import say, track
from vda.training.devices import device_of

WARM_UP = 0.05  # the share of the steps over which the learning rate rises; it then falls to 0
GRADIENT_NORM = 5.0
CRITIC_STEPS = 2  # per batch
POINTS_PER_EPOCH = 10  # of each curve

Log = Callable[[int, dict[str, float]], None]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    fine_tune_rate: float | None = None  # of a pretrained text encoder, if it has its own


def train(
    model: Model[Batch],
    batches: Batches[Batch],
    held_out_score: Callable[[], float],
    schedule: Schedule,
    *,
    seed: int,
    log: Log,
    label: str = "train",
) -> int:
    """Leave `model` at the epoch with the best held-out score, and return that epoch."""
    model.study(batches)
    if not list(model.parameters()):
        log(1, {"held_out": held_out_score()})
        return 0
    optimizer, critic_optimizer = _optimizers(model, schedule)
    steps, step = schedule.epochs * len(batches), 0
    best_score, best_epoch, best_weights = -math.inf, 0, {}

    for epoch in range(1, schedule.epochs + 1):
        model.train()
        recent = defaultdict(list)
        epoch_batches = batches.shuffled(np.random.default_rng([seed, epoch]))
        for batch in track(epoch_batches, f"{label}, epoch {epoch}", len(batches)):
            progress, step = step / steps, step + 1
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * min(step / steps / WARM_UP, 1 - progress)

            objective = model.objective(batch.to(device_of(model)), progress)
            losses = {name: term.value for name, term in objective.terms.items()}
            losses["total"] = objective.total()
            _descend(optimizer, losses["total"])
            if objective.critic_loss:
                for _ in range(CRITIC_STEPS):
                    losses["critic"] = objective.critic_loss()
                    _descend(critic_optimizer, losses["critic"])

            for name, value in _finite(losses, f"{label}, step {step}").items():
                recent[f"loss/{name}"].append(value)
            if step % math.ceil(len(batches) / POINTS_PER_EPOCH) == 0 or step % len(batches) == 0:
                log(step, {name: fmean(values) for name, values in recent.items()})
                recent.clear()

        model.eval()
        score = held_out_score()
        log(step, {"held_out": score})
        say(f"{label}, epoch {epoch} of {schedule.epochs}: held-out score {score:.2f}")
        if score >= best_score:
            best_score, best_epoch, best_weights = score, epoch, deepcopy(model.state_dict())

    model.load_state_dict(best_weights)
    return best_epoch


def _optimizers(model: Model, schedule: Schedule) -> tuple[torch.optim.Adam, torch.optim.Adam]:
    """The main one, whose groups each have a peak rate, and the critic's."""
    critic = list(part.parameters()) if (part := model.critic()) else []
    pretrained = [w for m in model.modules() if isinstance(m, Backbone) for w in m.parameters()]
    apart, rate = {id(w) for w in critic + pretrained}, schedule.learning_rate
    groups = [
        {"params": [w for w in model.parameters() if id(w) not in apart], "peak": rate},
        {"params": pretrained, "peak": schedule.fine_tune_rate or rate},
    ]
    return (
        torch.optim.Adam(groups, rate, fused=True),
        torch.optim.Adam([{"params": critic}], rate, fused=True),
    )


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    weights = [w for group in optimizer.param_groups for w in group["params"]]
    torch.nn.utils.clip_grad_norm_(weights, GRADIENT_NORM)
    optimizer.step()


def _finite(losses: dict[str, Tensor], place: str) -> dict[str, float]:
    values = dict(zip(losses, torch.stack(list(losses.values())).tolist(), strict=True))
    for name, value in values.items():
        if not math.isfinite(value):
            raise VdaError(
                f'{place}: the loss term "{name}" is {value}. '
                "Lower the learning rate, or that term's weight, in params.yaml."
            )
    return values
