"""The pieces of attention that several models share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vda.ops.layers import Dropout, linear_of_parts, tanh


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last dimension. A row with nothing to attend to stays finite."""
    return logits.masked_fill(~mask, torch.finfo(logits.dtype).min).softmax(dim=-1)


def pool(weights: Tensor, values: Tensor) -> Tensor:
    """Σ_k weights_k values_k: (..., K), (..., K, D) -> (..., D)."""
    return (weights[..., None, :] @ values).squeeze(-2)


class Gated(nn.Module):
    """G(x) = tanh(W x) * gate(W′ x)."""

    def __init__(
        self, inputs: int, width: int, dropout: float, gate: type[nn.Module] = nn.Sigmoid
    ) -> None:
        super().__init__()
        self.dropout, self.both = Dropout(dropout), nn.Linear(inputs, 2 * width)
        self.gate = gate()

    def forward(self, x: Tensor, beside: Tensor | None = None) -> Tensor:
        """G(x), or G([x; beside])."""
        x = self.dropout(x)
        both = self.both(x) if beside is None else linear_of_parts(self.both, x, beside)
        value, gate = both.chunk(2, dim=-1)
        return tanh(value) * self.gate(gate)


class GatedAttention(nn.Module):
    """Att(x, y) = softmax_k(w · l2norm(G(x_k) * G(y)))."""

    def __init__(
        self, keys: int, query: int, width: int, dropout: float, gate: type[nn.Module] = nn.Sigmoid
    ) -> None:
        super().__init__()
        self.key, self.query = (Gated(size, width, dropout, gate) for size in (keys, query))
        self.w = nn.Linear(width, 1, bias=False)

    def forward(
        self, keys: Tensor, query: Tensor, mask: Tensor, beside: Tensor | None = None
    ) -> Tensor:
        """(..., K, keys), (..., query), (..., K) -> (..., K). Leading dimensions broadcast.

        With `beside`, each key is [x_k; beside].
        """
        joint = self.key(keys, beside) * self.query(query)[..., None, :]
        return masked_softmax(self.w(normalize(joint, dim=-1)).squeeze(-1), mask)
