"""Scoring a candidate by how much it echoes the question and the history."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vda.nn.batches import PAD, Text


class Plain(nn.Module):
    """A sentence in spaces that all sentences share, so that a dot product measures likeness.

    One is a bag of its words. The other, if `frozen_size` is not 0, is its pretrained vector.
    """

    def __init__(self, words: int, width: int, frozen_size: int) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(words, width, mode="sum", padding_idx=PAD)
        self.bag.weight.detach().mul_(width**-0.5)
        self.sizes = [width, frozen_size] if frozen_size else [width]

    def forward(self, text: Text) -> Tensor:
        """(..., T) -> (..., the sum of `sizes`)."""
        bag = self.bag(text.tokens.flatten(0, -2)).unflatten(0, text.tokens.shape[:-1])
        spaces = [bag / text.lengths.clamp(min=1)[..., None].sqrt()]
        if len(self.sizes) > 1 and text.pretrained is not None:
            vectors = 2 * normalize(text.pretrained.float(), dim=-1)
            spaces.append(vectors.sum(dim=-2) if vectors.ndim > text.tokens.ndim else vectors)
        return torch.cat(spaces, dim=-1)


class Echo(nn.Module):
    """In each of the plain spaces, the question weighs the sentences that its answer may echo."""

    def __init__(self, width: int, sizes: list[int], sources: int) -> None:
        super().__init__()
        self.sizes, self.weigh = sizes, nn.Linear(width, len(sizes) * sources)
        for weights in self.weigh.parameters():
            nn.init.zeros_(weights)

    def forward(self, question: Tensor, sources: list[Tensor]) -> Tensor:
        """(B, R, D), and each source (B, R, the sum of `sizes`) -> as a source."""
        spaces = torch.stack(sources, dim=-2).split(self.sizes, dim=-1)
        weights = self.weigh(question).chunk(len(spaces), dim=-1)
        mixed = [(w[..., None] * x).sum(dim=-2) for w, x in zip(weights, spaces, strict=True)]
        return torch.cat(mixed, dim=-1)


class WithPlain(nn.Module):
    """An encoder's vector, followed by the plain ones."""

    def __init__(self, encoder: nn.Module, plain: Plain) -> None:
        super().__init__()
        self.encoder, self.plain = encoder, plain

    def forward(self, text: Text) -> Tensor:
        return torch.cat([self.encoder(text), self.plain(text)], dim=-1)
