"""Faster forms of ordinary layers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from vda.ops.autocast import product_dtype, without_autocast

LEVELS = 2**16


class Dropout(nn.Dropout):
    """On a CPU, 16 random bits decide each value. torch's own draw takes ten times as long."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        random_bits = words.view(torch.int16)[: x.numel()].view(x.shape)
        dropped = min(round(self.p * LEVELS), LEVELS - 1)
        kept = torch.ge(random_bits, dropped - LEVELS // 2, out=random_bits)
        return x * kept.to(x.dtype).mul_(LEVELS / (LEVELS - dropped))


def tanh(x: Tensor) -> Tensor:
    """On a CPU, 2σ(2x) − 1 is the faster. Near 0 it is too coarse for anything but float32."""
    if x.is_cpu and x.dtype == torch.float32:
        return (2 * x).sigmoid().mul(2).sub_(1)
    return x.tanh()


def linear_of_parts(layer: nn.Linear, first: Tensor, second: Tensor) -> Tensor:
    """layer([first; second]), for parts that broadcast. Neither is repeated before its product."""
    left, right = layer.weight.split([first.shape[-1], second.shape[-1]], dim=1)
    return linear(first, left, layer.bias) + linear(second, right)


def run_rnn(rnn: nn.Module, x: Tensor, *state: Tensor) -> Any:
    """rnn(x, state). Under autocast it stays in float32, except on a CPU that has bfloat16.

    On a GPU, autocast would give cuDNN float16, unscaled. With AVX2 alone, oneDNN has no such LSTM.
    """
    if product_dtype(x) == torch.float32 or (x.is_cpu and torch.cpu._is_avx512_bf16_supported()):
        return rnn(x, state or None)
    with without_autocast(x):
        return rnn(x.float(), tuple(part.float() for part in state) or None)
