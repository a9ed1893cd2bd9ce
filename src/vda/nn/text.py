"""The recurrent text encoder."""

from typing import Self

from torch import Tensor, nn

from vda.nn.batches import Text
from vda.ops.layers import run_rnn
from vda.ops.recurrence import over_trie, packed

FORGET_BIAS = 3.0  # keeps 95% of the cell


class TextEncoder(nn.Module):
    """A recurrent network's state after a sentence's last word.

    On a CPU each distinct prefix takes one step, so neither padding nor repetition is computed. A
    GPU would wait for the launch of those many small kernels, so it takes packed sequences.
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
        if text.tokens.is_cuda:
            last = packed(self.rnn, self.embedding, text.host.tokens.flatten(0, -2))
        else:
            last = over_trie(self.rnn, self.embedding, text.trie).index_select(0, text.trie.ends)
        return last.unflatten(0, text.tokens.shape[:-1])

    def states(self, text: Text) -> Tensor:
        """The state after every word: (..., T) -> (..., T, D)."""
        states, _ = run_rnn(self.rnn, self.embedding(text.tokens.flatten(0, -2)))
        return states.unflatten(0, text.tokens.shape[:-1])

    def with_long_memory(self) -> Self:
        """Open the forget gates. As torch starts an LSTM's, they halve the cell at every word."""
        for name, bias in self.rnn.named_parameters():
            if name.startswith("bias_ih"):
                nn.init.constant_(bias.detach().chunk(4)[1], FORGET_BIAS)
        return self
