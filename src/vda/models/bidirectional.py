"""A bidirectional LSTM over padded sentences."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vda.nn.batches import Text
from vda.ops.host_copies import send
from vda.ops.layers import Dropout, run_rnn


class Words(NamedTuple):
    embeddings: Tensor  # (..., T, E)
    states: Tensor  # (..., T, 2D)
    sentence: Tensor  # (..., 2D), the last state of each direction
    mask: Tensor  # (..., T)


class BidirectionalEncoder(nn.Module):
    """Encodes each distinct sentence once. Reversing a sentence keeps its padding at the end."""

    def __init__(self, embedding: nn.Embedding, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.embedding, self.dropout = embedding, Dropout(dropout)
        inputs = [embedding.embedding_dim] + [2 * width] * (layers - 1)
        self.forwards, self.backwards = (
            nn.ModuleList(nn.LSTM(size, width, batch_first=True) for size in inputs)
            for _ in range(2)
        )

    def forward(self, text: Text) -> Words:
        found = text.host.tokens.flatten(0, -2).unique(dim=0, return_inverse=True)
        tokens, row = (send(part, text.tokens.device) for part in found)
        distinct = Text(tokens)
        states = self.embedding(tokens)
        for layer, (left, right) in enumerate(zip(self.forwards, self.backwards, strict=True)):
            states = self.dropout(states) if layer else states
            ahead, back = run_rnn(left, states)[0], run_rnn(right, distinct.mirror(states))[0]
            states = torch.cat([ahead, distinct.mirror(back)], dim=-1)
        sentence = torch.cat([distinct.last(ahead), distinct.last(back)], dim=-1)
        states, sentence = (
            x.index_select(0, row).unflatten(0, text.tokens.shape[:-1]) for x in (states, sentence)
        )
        return Words(self.embedding(text.tokens), states, sentence, text.mask)
