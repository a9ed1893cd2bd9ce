"""Recurrent text encoders and the question decoder."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from vda.nn.batches import PAD, Text

BUCKET_GROWTH = 1.5


class TextEncoder(nn.Module):
    """A recurrent network's state after a sentence's last word.

    Sentences run in buckets of similar length, so little padding is computed. Packed sequences
    would compute none, but their backward pass is several times slower on a CPU.
    """

    def __init__(
        self,
        embedding: nn.Embedding,
        width: int,
        *,
        layers: int = 1,
        cell: type[nn.LSTM | nn.GRU] = nn.LSTM,
    ) -> None:
        super().__init__()
        self.embedding = embedding
        self.rnn = cell(embedding.embedding_dim, width, layers, batch_first=True)

    def forward(self, text: Text) -> Tensor:
        """(..., T) -> (..., D). An empty sentence gives zeros."""
        tokens, lengths = text.tokens.flatten(0, -2), text.lengths.flatten()
        encoded = self.embedding.weight.new_zeros(len(tokens), self.rnn.hidden_size)
        for rows, longest in _buckets(lengths):
            states = self.states(Text(tokens[rows, :longest]))  # (bucket, longest, D)
            last = torch.arange(len(rows), device=rows.device) * longest + lengths[rows] - 1
            encoded.index_copy_(0, rows, states.flatten(0, 1).index_select(0, last).to(encoded))
        return encoded.unflatten(0, text.tokens.shape[:-1])

    def states(self, text: Text) -> Tensor:
        """The state after every word: (B, T) -> (B, T, D)."""
        return self.rnn(self.embedding(text.tokens))[0]


class TextDecoder(nn.Module):
    """p(x | z): an LSTM that starts from z and writes the sentence x."""

    def __init__(self, embedding: nn.Embedding, width: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.rnn = nn.LSTM(embedding.embedding_dim, width, batch_first=True)
        self.words = nn.Linear(width, embedding.num_embeddings)

    def forward(self, z: Tensor, text: Text) -> Tensor:
        """−log p(x | z), averaged per token: (B, D), (B, T) -> ()."""
        previous = pad(text.tokens[:, :-1], (1, 0), value=PAD)  # padding doubles as the start mark
        states, _ = self.rnn(self.embedding(previous), (z.tanh()[None], z[None]))
        return cross_entropy(self.words(states[text.mask]), text.tokens[text.mask])


def _buckets(lengths: Tensor) -> Iterator[tuple[Tensor, int]]:
    """The rows of each group of similar, non-zero lengths, and the group's longest."""
    longest = int(lengths.max())
    while longest:
        shorter = int(longest / BUCKET_GROWTH)
        if len(rows := ((lengths > shorter) & (lengths <= longest)).nonzero().flatten()):
            yield rows, longest
        longest = shorter
