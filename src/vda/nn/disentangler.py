"""The split of a question into content and style."""

from typing import NamedTuple

from torch import Tensor, nn


class Factors(NamedTuple):
    content: Tensor  # zc, (..., D)
    style: Tensor  # zs, (..., D)


class Disentangler(nn.Module):
    """(zc, zs) = f(x), from the encoded question.

    Both are normalized: otherwise shrinking zs would lower CLUB and disentangle nothing.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.content, self.style = (
            nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width, elementwise_affine=False))
            for _ in range(2)
        )

    def forward(self, question: Tensor) -> Factors:
        return Factors(self.content(question), self.style(question))
