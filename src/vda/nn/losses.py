"""Loss terms that several models share. Each is a mean over the batch."""

from torch import Tensor


def soft_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """−log p(y), on soft targets scaled to sum to 1: (B, A), (B, A) -> ().

    A row with no known answer is left out.
    """
    total = targets.sum(dim=-1, keepdim=True)
    shares = targets / total.clamp(min=1e-9)
    return -(shares * logits.log_softmax(dim=-1)).sum() / (total > 0).sum().clamp(min=1)


def entropy(logits: Tensor) -> Tensor:
    """The H of Eq. 6: the Shannon entropy of the predicted distribution, (B, A) -> ()."""
    log_p = logits.log_softmax(dim=-1)
    return -(log_p.exp() * log_p).sum(dim=-1).mean()
