"""What autocast does on a tensor's device, and how to step out of it."""

import torch
from torch import Tensor


def product_dtype(like: Tensor) -> torch.dtype:
    """That in which matrix products are now taken, on the device of `like`."""
    kind = _kind(like)
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32


def without_autocast(like: Tensor) -> torch.autocast:
    return torch.autocast(_kind(like), enabled=False)


def _kind(like: Tensor) -> str:
    """Autocast knows no `meta` device."""
    return "cpu" if like.is_meta else like.device.type
