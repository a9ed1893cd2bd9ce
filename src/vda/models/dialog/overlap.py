"""Scoring a candidate by its overlap with the question, the history and the earlier answers."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from vda.nn.batches import PAD, DialogBatch, Text
from vda.ops.layers import Dropout

SOURCES = 4


class SharedEmbedding(nn.Module):
    """Embeds every sentence in the same spaces, so that a dot product measures similarity.

    One is a bag of its words. The other, if `frozen_size` is not 0, is its pretrained vector.
    """

    def __init__(self, words: int, width: int, frozen_size: int) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(words, width, mode="sum", padding_idx=PAD)
        self.bag.weight.detach().mul_(width**-0.5)
        self.sizes = [width, frozen_size] if frozen_size else [width]

    def forward(self, text: Text) -> Tensor:
        """(..., T) -> (..., P), where P is the sum of `sizes`."""
        bag = self.bag(text.tokens.flatten(0, -2)).unflatten(0, text.tokens.shape[:-1])
        spaces = [bag / text.lengths.clamp(min=1)[..., None].sqrt()]
        if len(self.sizes) > 1 and text.prepared is not None:
            vectors = 2 * normalize(text.prepared.float(), dim=-1)
            spaces.append(vectors.sum(dim=-2) if vectors.ndim > text.tokens.ndim else vectors)
        return torch.cat(spaces, dim=-1)


class OverlapEncoder(nn.Module):
    """Wraps the candidate encoder, and widens a model's output to match."""

    def __init__(
        self, encoder: nn.Module, shared: SharedEmbedding, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.encoder, self.plain = encoder, shared  # the name under which its weights are stored
        self.weigh = nn.Linear(width, len(shared.sizes) * SOURCES)
        for weights in self.weigh.parameters():
            nn.init.zeros_(weights)
        self.expect = nn.Sequential(
            *(Dropout(dropout), nn.Linear(4 * width, 2 * width), nn.GELU(), Dropout(dropout)),
            nn.Linear(2 * width, width + sum(shared.sizes)),
        )

    def forward(self, text: Text) -> Tensor:
        """(..., T) -> (..., D + P)."""
        return torch.cat([self.encoder(text), self.plain(text)], dim=-1)

    def widen(self, output: Tensor, x: Tensor, za: Tensor, w: Tensor, batch: DialogBatch) -> Tensor:
        """The output, the question x and za, each (B, R, D), and the gates w -> (B, R, D + P).

        In each shared space, the question weighs itself, the gated turns, all turns, and the
        earlier answers. Those also say how this answerer tends to talk.
        """
        answered = batch.visible & (torch.arange(w.shape[-1], device=w.device) > 0)
        all_turns, all_answers = (
            mask / mask.sum(dim=-1, keepdim=True).clamp(min=1) for mask in (batch.visible, answered)
        )
        turns, answers = self.plain(batch.history), all_answers @ self(batch.earlier_answers)
        manner, said = answers.tensor_split([x.shape[-1]], dim=-1)
        sources = torch.stack([self.plain(batch.question), w @ turns, all_turns @ turns, said], -2)
        spaces = sources.split(self.plain.sizes, dim=-1)
        weights = self.weigh(x).chunk(len(spaces), dim=-1)
        echoes = [(a[..., None] * b).sum(dim=-2) for a, b in zip(weights, spaces, strict=True)]
        expected = self.expect(torch.cat([x, za, x * za, manner], dim=-1))
        return torch.cat([output, *echoes], dim=-1) + expected
