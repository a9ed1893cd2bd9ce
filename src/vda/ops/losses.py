"""Loss terms that several models share. Each is a mean over the batch."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def soft_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """−log p(y), on soft targets scaled to sum to 1: (B, A), (B, A) -> ().

    A row with no known answer is left out.
    """
    total = targets.sum(dim=-1, keepdim=True)
    shares = targets / total.clamp(min=1e-9)
    return -(shares * logits.float().log_softmax(dim=-1)).sum() / (total > 0).sum().clamp(min=1)


def unlikelihood(logits: Tensor, targets: Tensor) -> Tensor:
    """−log(1 − p(y)), on soft targets scaled to sum to 1: (B, A), (B, A) -> ()."""
    shares = targets / targets.sum(dim=-1, keepdim=True).clamp(min=1e-9)
    return -(shares * (1 - logits.float().softmax(dim=-1) + 1e-3).log()).sum(dim=-1).mean()


def wide_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """`cross_entropy` over a vocabulary, in two passes over the logits: (N, words), (N,) -> ()."""
    return _CrossEntropy.apply(logits, targets[:, None])


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        error = logits.softmax(dim=-1)
        p = error.gather(-1, targets).float()
        ctx.save_for_backward(error.scatter_(-1, targets, (p - 1).to(error.dtype)))
        return -p.clamp(min=torch.finfo(p.dtype).tiny).log().mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        [error] = ctx.saved_tensors
        return error * (gradient / len(error)), None


def binary_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Each answer is its own binary problem, and their losses are summed: (B, A), (B, A) -> ()."""
    return binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(logits)


def entropy(logits: Tensor) -> Tensor:
    """The H of Eq. 6: the Shannon entropy of the predicted distribution, (B, A) -> ()."""
    log_p = logits.float().log_softmax(dim=-1)
    return -(log_p.exp() * log_p).sum(dim=-1).mean()
