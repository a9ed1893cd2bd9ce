"""Training one model in several processes with DDP. With one process, the calls cost nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn.parallel import DistributedDataParallel

T = TypeVar("T")
Loss = Callable[[], Tensor]


@contextmanager
def joined(rank: int, size: int, meeting_place: Path, device: torch.device) -> Iterator[None]:
    """Join the process group. All are on one host, and each has its own GPU or none."""
    if device.type == "cuda":
        torch.cuda.set_device(rank)
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, meeting_place.absolute().as_uri(), rank=rank, world_size=size)
    yield
    dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def gather(value: T) -> list[T]:
    """Every process's value, by rank."""
    values: list[Any] = [value] * size()
    if size() > 1:
        dist.all_gather_object(values, value)
    return values


def mean(values: Tensor) -> Tensor:
    if size() > 1:
        values = values.detach() / size()
        dist.all_reduce(values)
    return values


def divide(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """This process's rows of a batch, and the factor that makes the processes' mean the batch's.

    `weights` counts each row's terms in the loss. A process with no row repeats one with the factor
    0, since all processes must take every step.
    """
    mine = slice(rank(), None, size())
    factor = float(size() * weights[mine].sum() / weights.sum())
    return rows[mine] if factor else rows[:1], factor


def sharing(weights: Sequence[nn.Parameter]) -> Callable[[Loss], Tensor]:
    """Computes a loss so that its backward pass averages all processes' gradients of `weights`."""
    if size() == 1 or not weights:
        return lambda loss: loss()
    return DistributedDataParallel(_Holder(weights), find_unused_parameters=True)


class _Holder(nn.Module):
    """Holds the weights of one loss. DDP wraps a single `forward`, and a model has two losses."""

    def __init__(self, weights: Sequence[nn.Parameter]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights)

    def forward(self, loss: Loss) -> Tensor:
        return loss()
