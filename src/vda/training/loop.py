"""The one loop that trains every model."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from vda.data.batches import Batch, Batches
from vda.errors import VdaError
from vda.nn.model import Model
from vda.ops.devices import device_of
from vda.progress import say, track
from vda.read_ahead import read_ahead
from vda.training import distributed
from vda.training.checkpoint import Checkpoint, restore_generators
from vda.training.optimizer_step import Losses, OptimizerStep
from vda.training.schedule import Schedule, first_settled_epoch

POINTS_PER_EPOCH = 10  # of each curve
LINES_PER_SCHEDULE = 20  # since small data has hundreds of short epochs
TRIAL_ROWS = 8  # rows used to find where the warm-up of the loss weights ends
UNREAD_AT_MOST = 50  # the most steps between two reads of the losses

Log = Callable[[int, dict[str, float]], None]
Diagnose = Callable[[float], dict[str, float]]  # from the progress; it must change nothing


@dataclass
class _State:
    step: int = 0  # the number of steps taken
    best_score: float = -math.inf
    best_epoch: int = 0
    stalled: int = 0  # epochs past min_steps since the score last rose
    halvings: int = 0  # of the learning rate
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    logged: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    recent: dict[str, list[float]] = field(default_factory=dict)  # losses not yet logged


def train(
    model: Model[Batch],
    batches: Batches[Batch],
    held_out_score: Callable[[], float],
    schedule: Schedule,
    *,
    seed: int,
    log: Log,
    label: str = "train",
    checkpoint: Checkpoint | None = None,
    diagnose: Diagnose = lambda progress: {},
) -> int:
    """Train, leave `model` at the epoch with the best validation score, and return that epoch.

    Early stopping begins only after the loss weights have finished warming up. With `patience`,
    each epoch past `min_steps` without a better score halves the learning rate, and `patience` such
    epochs in a row end the training.
    """
    model.study(batches)
    if not any(weights.requires_grad for weights in model.parameters()):
        model.eval()
        log(1, {"held_out": held_out_score()})
        return 0
    pace, state, device = schedule.pace(len(batches)), _State(), device_of(model)
    trial = batches.batch(
        batches.rows[: min(TRIAL_ROWS, batches.size)], np.random.default_rng(seed)
    )
    settled = distributed.gather(first_settled_epoch(model, trial.to(device), pace))[0]
    optimizer_step = OptimizerStep(model, schedule.learning_rate, schedule.fine_tune_rate)
    between_points = math.ceil(len(batches) / POINTS_PER_EPOCH)
    between_lines = math.ceil(pace.course / len(batches) / LINES_PER_SCHEDULE)
    if distributed.rank():  # all start from the same weights, and then draw their own dropout
        torch.manual_seed(seed + (distributed.rank() << 16))
    if saved := checkpoint and checkpoint.load():
        optimizer_step.load_state_dict(saved["optimizer_step"])
        state = _State(**saved["state"])
        say(f"{label}: resuming after step {state.step:,} of {pace.ceiling:,}")
        for point in state.logged:
            log(*point)
        restore_generators(saved, device)
    unread: dict[int, Losses] = {}  # by step

    def record(values: dict[str, float]) -> None:
        state.logged.append((state.step, values))
        log(state.step, values)

    def read_losses() -> None:
        for step, (names, values) in unread.items():
            for name, value in zip(names, values.tolist(), strict=True):
                _require_finite(name, value, f"{label}, step {step}")
                state.recent.setdefault(f"loss/{name}", []).append(value)
        unread.clear()

    for epoch in range(state.step // len(batches) + 1, pace.epochs + 1):
        model.train()
        order = batches.epoch(np.random.default_rng([seed, epoch]))
        remaining = order[state.step % len(batches) :][: pace.ceiling - state.step]
        end = state.step + len(remaining)
        shares = feed(batches, remaining, device, seed, state.step)
        for batch, factor in track(shares, f"{label}, epoch {epoch}", len(remaining)):
            # Asking other processes waits for their GPUs, so it is done just after a reading.
            if checkpoint and (distributed.size() == 1 or not unread) and checkpoint.is_due():
                read_losses()
                checkpoint.save(
                    {"optimizer_step": optimizer_step.state_dict(), "state": vars(state)}, device
                )
            progress, rate = pace.progress(state.step), pace.rate(state.step) / 2**state.halvings
            state.step += 1
            unread[state.step] = optimizer_step(batch, progress, rate, factor)
            if state.step % between_points == 0 or state.step == end:
                read_losses()
                record({name: fmean(values) for name, values in state.recent.items()})
                state.recent.clear()
            elif len(unread) == UNREAD_AT_MOST:
                read_losses()

        model.eval()
        score = distributed.gather(held_out_score())[0]
        record({"held_out": score})
        if epoch % between_lines == 0:
            record(diagnose(pace.progress(state.step)))
            say(f"{label}, epoch {epoch} of at most {pace.epochs}: validation score {score:.2f}")
        if epoch < settled:
            continue
        early = state.step < (schedule.min_steps or 0)
        state.stalled = 0 if early or score > state.best_score else state.stalled + 1
        if score >= state.best_score:
            state.best_score, state.best_epoch = score, epoch
            state.best_weights = deepcopy(model.state_dict())
        if schedule.patience and state.stalled:
            if state.stalled >= schedule.patience:
                break
            state.halvings += 1

    say(
        f"{label}: kept epoch {state.best_epoch}, with a validation score of {state.best_score:.2f}"
    )
    model.load_state_dict(state.best_weights)
    log(state.step, {f"kept/{name}": value for name, value in diagnose(1).items()})
    return state.best_epoch


def feed(
    batches: Batches[Batch], order: Sequence[np.ndarray], device: torch.device, seed: int, step: int
) -> Iterator[tuple[Batch, float]]:
    """This process's share of each batch from `step` on, read ahead, with its loss's factor."""

    def share(n: int) -> tuple[Batch, float]:
        mine, factor = distributed.divide(order[n], batches.weights(order[n]))
        random = np.random.default_rng(
            [seed, distributed.rank(), step + n, 1]
        )  # differs from every epoch's seed
        return batches.batch(mine, random).to(device), factor

    return read_ahead(share, range(len(order)))


def _require_finite(name: str, value: float, place: str) -> None:
    if not math.isfinite(value):
        raise VdaError(
            f'{place}: the loss term "{name}" is {value}. '
            "Lower the learning rate, or that term's weight, in params.yaml."
        )
