"""Dividing sentences among the passes of a network, at sizes that suit the device."""

from typing import NamedTuple

import torch
from torch import Tensor


class PassSize(NamedTuple):
    """A CPU is fastest on few sentences. A GPU needs many, or it waits for each kernel's launch."""

    sentences_on_a_cpu: int
    sentences_on_a_gpu: int
    tokens: int  # with padding; this bounds the memory, however long the sentences are


def passes(lengths: Tensor, size: PassSize, device: torch.device) -> list[Tensor]:
    """The rows of each pass, the shortest sentences first. `lengths`, (N,), is on the host."""
    most = size.sentences_on_a_cpu if device.type == "cpu" else size.sentences_on_a_gpu
    lengths, order = lengths.clamp(min=1).sort(stable=True)
    counts = []
    while len(longest := lengths[:most]):
        padded = longest * torch.arange(1, len(longest) + 1)
        counts.append(max(1, int((padded <= size.tokens).sum())))
        lengths = lengths[counts[-1] :]
    return list(order.split(counts))
