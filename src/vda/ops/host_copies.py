"""Tensors on a device that keep their copy on the host.

Whatever decides a shape is read from the copy on the host, so a GPU never has to be waited for.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Move a tensor. A GPU gets it through pinned memory, without waiting for queued work."""
    if tensor.is_cpu and device.type == "cuda":
        # A slice would be copied once more on its way, into memory that is not pinned.
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    if device.type == "mps" and tensor.dtype == torch.float64:  # which it lacks
        tensor = tensor.float()
    return tensor.to(device)


def pick(values: Tensor, mask: Tensor) -> Tensor:
    """values[mask], for a mask on the host."""
    rows = send(mask.flatten().nonzero()[:, 0], values.device)
    return values.flatten(0, mask.ndim - 1).index_select(0, rows)


@dataclass(frozen=True)
class Tensors:
    """A dataclass whose tensors all move to a device together."""

    @property
    def host(self) -> Self:
        """This object as it was before it moved to a device."""
        return vars(self).get("_host", self)

    def to(self, device: torch.device) -> Self:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        moved = {
            name: send(part, device) if isinstance(part, Tensor) else part.to(device)
            for name, part in parts.items()
            if isinstance(part, Tensor | Tensors)
        }
        vars(other := replace(self, **moved))["_host"] = self.host
        return other
