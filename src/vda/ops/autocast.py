"""What autocast does on a tensor's device, and how to step out of it."""

import torch
from torch import Tensor


def product_dtype(like: Tensor) -> torch.dtype:
    """The dtype that matrix products currently use on the device of `like`."""
    kind = _device_type(like)
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32


def without_autocast(like: Tensor) -> torch.autocast:
    return torch.autocast(_device_type(like), enabled=False)


def _device_type(like: Tensor) -> str:
    """The device type for autocast, which does not support `meta`."""
    return "cpu" if like.is_meta else like.device.type
