"""Bernoulli attention that can switch the whole history off."""

import torch
from torch import Tensor, nn

OPEN = 2.0  # the switch's logit at the start
RARE = 0.05  # π, a gate's probability under the prior
TEMPERATURE = 0.5
EPSILON = 1e-6


class SwitchedAttention(nn.Module):
    """w_i ~ Bernoulli(p_i) with p = g · α: α says which turn, and g = σ(MLP(x)) whether any."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.switch = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, question: Tensor, alpha: Tensor) -> Tensor:
        """(B, R, D), (B, R, H) -> p, (B, R, H)."""
        return (self.switch(question).float() + OPEN).sigmoid() * alpha


def relaxed_gates(p: Tensor, visible: Tensor) -> Tensor:
    """A differentiable sample of w (binary Concrete). It exceeds ½ with probability p."""
    noise = torch.rand_like(p).logit(EPSILON)
    return ((p.logit(EPSILON) + noise) / TEMPERATURE).sigmoid() * visible


def bernoulli_kl(p: Tensor, visible: Tensor) -> Tensor:
    """Σ_i KL(Bernoulli(p_i) ‖ Bernoulli(π)) over the visible entries: (B, R, H) -> (B, R)."""
    p = p.clamp(EPSILON, 1 - EPSILON)
    each = p * (p / RARE).log() + (1 - p) * ((1 - p) / (1 - RARE)).log()
    return (each * visible).sum(dim=-1)
