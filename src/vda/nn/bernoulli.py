"""Attention that can switch its keys off."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vda.ops.autocast import without_autocast

VARIANCE_FLOOR = 1e-4


class Gaussian(NamedTuple):
    mean: Tensor  # (..., D)
    variance: Tensor  # (..., D)

    def sample(self) -> Tensor:
        """A reparameterized sample."""
        return self.mean + self.variance.sqrt() * torch.randn_like(self.mean)


def gaussian_kl(q: Gaussian, p: Gaussian) -> Tensor:
    """KL(q ‖ p) of Eq. 10, for diagonal Gaussians: (..., D) -> (...)."""
    ratio = q.variance / p.variance
    return (ratio - ratio.log() - 1 + (q.mean - p.mean).square() / p.variance).sum(dim=-1) / 2


class BernoulliAttention(nn.Module):
    """za = Σ w_i v_i with w_i ~ Bernoulli(p_i), averaged over M samples."""

    def __init__(self, *, p_min: float, p_max: float, draws: int) -> None:
        super().__init__()
        self.p_min, self.p_max, self.draws = p_min, p_max, draws

    def forward(self, logits: Tensor, visible: Tensor) -> Tensor:
        """p = p_min + α (p_max − p_min), and 0 where a key is not visible: (..., R, H)."""
        alpha = logits.float().masked_fill(~visible, -torch.inf).softmax(dim=-1)
        return (self.p_min + alpha * (self.p_max - self.p_min)) * visible

    def gaussian(self, p: Tensor, values: Tensor) -> Gaussian:
        """Eq. 9, N(Σ p_i v_i, Σ p_i (1 − p_i) / M · v_i²): (..., R, H), (..., H, D) -> (..., R, D).

        As in the paper, the dimensions are independent, though real samples correlate them.
        """
        with without_autocast(p):
            p, values = p.float(), values.float()
            variance = (p * (1 - p) / self.draws) @ values.square()
            return Gaussian(p @ values, variance.clamp(min=VARIANCE_FLOOR))

    def gates(self, p: Tensor, seed: Tensor) -> Tensor:
        """Bernoulli samples of w: (B, R, H), (B,) -> (B, R, H, M), each 0 or 1.

        A sample is a hash of its row's seed and its own indices, so it is the same on every device
        and in every batch.
        """
        state = _mix(seed)
        for size in (*p.shape[1:], self.draws):
            state = _mix(state[..., None] + torch.arange(size, device=p.device))
        return ((state >> 8) / 2**24 < p[..., None]).to(p.dtype)


def _mix(x: Tensor) -> Tensor:
    """A 32-bit integer hash, by shifts and multiplications that stay within int64."""
    x = (x + 0x9E3779B9) & 0xFFFFFFFF
    for multiplier in (0x21F0AAAD, 0x735A2D97):
        x = ((x ^ (x >> 15)) * multiplier) & 0xFFFFFFFF
    return x ^ (x >> 15)
