"""The precision in which a model runs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import torch

from vda.nn.model import Model
from vda.ops.devices import device_of, dtype_for

M = TypeVar("M", bound=Model)


def place(model: M, device: torch.device, precision: str) -> M:
    """Move the model, and set its matrix products' precision ("auto" too). Weights stay float32."""
    model.precision = dtype_for(precision, device, model.runs_in_float16)
    return model.to(device)


def mixed_precision(model: Model[Any]) -> AbstractContextManager[object]:
    if model.precision == torch.float32:
        return nullcontext()
    return torch.autocast(device_of(model).type, model.precision)


@contextmanager
def predicting(model: Model[Any]) -> Iterator[torch.device]:
    """Run without gradients in the model's precision, and yield its device."""
    # In inference mode, autocast would convert a weight again at each use.
    with torch.no_grad(), mixed_precision(model):
        yield device_of(model)
