"""Fitting a large model into memory: recomputed activations, and gradients image by image."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from vda.errors import VdaError

KEPT_AT_MOST = 2**24  # tokens × width × layers, which stand for about 2 GB of activations
LOSS_SCALE = 1024.0  # in float16, where small gradients would round to 0


@contextmanager
def within_memory(name: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error)):
            raise
        raise VdaError(
            f"{name} ran out of memory. Give it one tile of each image, with --no-tiles or "
            "`vlm.tiles: false`, or choose a smaller model, or put this one on a server."
        ) from None


def add_gradient_checkpointing(decoder: nn.Module) -> None:
    """Make each layer recompute its activations in the backward pass, if the input is long."""
    layers = [part for part in decoder.modules() if isinstance(part, GradientCheckpointingLayer)]

    def forward(plain: Callable[..., Any], states: Tensor, *more: Any, **named: Any) -> Any:
        if torch.is_grad_enabled() and states.numel() * len(layers) > KEPT_AT_MOST:
            return checkpoint(partial(plain, **named), states, *more, use_reentrant=False)
        return plain(states, *more, **named)

    for layer in layers:
        layer.forward = partial(forward, layer.forward)


class AccumulatedLoss:
    """−log p(y) per token. Each part's gradient is taken at once, which frees its activations."""

    def __init__(self, weights: Iterable[Tensor], precision: torch.dtype) -> None:
        self._weights = [w for w in weights if w.requires_grad]
        self._gradients = [torch.zeros_like(w) for w in self._weights]
        self._is_scaled = precision == torch.float16
        self._parts: list[tuple[Tensor, Tensor]] = []

    def add(self, log_p: Tensor, lengths: Tensor) -> None:
        loss, scale = -log_p.sum(), LOSS_SCALE if self._is_scaled else 1.0
        self._parts.append((loss.detach(), lengths.sum()))
        while loss.requires_grad:
            with torch.autocast(loss.device.type, enabled=False):
                found = torch.autograd.grad(
                    scale * loss, self._weights, retain_graph=True, materialize_grads=True
                )
            if self._is_scaled and scale > 1 / LOSS_SCALE and not _are_finite(found):
                scale /= 16
                continue
            for total, gradient in zip(self._gradients, found, strict=True):
                total.add_(gradient, alpha=1 / scale)
            break

    def mean(self) -> Tensor:
        """The mean loss. Its backward pass gives the weights the summed gradients."""
        loss, tokens = (torch.stack(parts).sum() for parts in zip(*self._parts, strict=True))
        pairs = zip(self._weights, self._gradients, strict=True)
        linear = torch.stack([(weights * gradient).sum() for weights, gradient in pairs]).sum()
        return (loss + (linear - linear.detach())) / tokens


def _are_finite(tensors: Iterable[Tensor]) -> bool:
    return bool(torch.stack([tensor.sum() for tensor in tensors]).isfinite().all())
