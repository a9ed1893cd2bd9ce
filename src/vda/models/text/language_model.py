"""One conditional language model, p(y | F), for answers, captions and translations."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot, pad

from vda.models.text.beam import beam_search
from vda.nn.batches import PAD, Text
from vda.ops.attention import masked_softmax
from vda.ops.host_copies import pick, send
from vda.ops.layers import Dropout, run_rnn

Attention = Literal["none", "dot", "additive", "hard"]


class Source(NamedTuple):
    columns: Tensor  # F, (B, S, D), with a row for each of its S positions
    mask: Tensor  # (B, S)
    summary: Tensor  # (B, D), every layer's first state

    @classmethod
    def fixed(cls, vector: Tensor) -> "Source":
        """A source of one vector, (B, D), with nothing to attend to."""
        return cls(vector[:, None], torch.ones_like(vector[:, :1], dtype=torch.bool), vector)

    def repeated(self, times: int) -> "Source":
        return Source(*(part.repeat_interleave(times, dim=0) for part in self))


class Followed(NamedTuple):
    """The model's outputs on a given sentence. Its end is one more token, and padding costs 0."""

    cost: Tensor  # (B, T + 1), −log p(y_t | y_<t, F)
    attention: Tensor  # (B, T + 1, S), a
    taken: Tensor  # (B, T + 1, S), the weights of the context: a, or the column drawn from it


class LanguageModel(nn.Module):
    """r = V h; energies Fᵀ r (dot) or vᵀ tanh(W F + r); a = softmax(energies); c = F a.

    The context c feeds the next state. If `late`, it comes from the new state and feeds the output
    alone, so the LSTM runs over a whole sentence at once. Hard attention has additive energies. It
    draws one column in training, and takes the likeliest otherwise. Padding starts a sentence and
    ends it.
    """

    def __init__(
        self,
        *,
        words: int,
        embedding: int,
        width: int,
        layers: int,
        dropout: float,
        attention: Attention,
        late: bool,
    ) -> None:
        super().__init__()
        self.attention, self.late = attention, late or attention == "none"
        self.embedding, self.dropout = nn.Embedding(words, embedding), Dropout(dropout)
        self.rnn = nn.LSTM(embedding + (0 if self.late else width), width, layers, batch_first=True)
        if attention != "none":
            self.V = nn.Linear(width, width, bias=False)
        if attention in ("additive", "hard"):
            self.W, self.v = nn.Linear(width, width), nn.Linear(width, 1, bias=False)
        self.readout = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), Dropout(dropout))
        self.words = nn.Linear(width, words)

    def forward(self, source: Source, text: Text) -> Followed:
        previous, wanted = (pad(text.tokens, side, value=PAD) for side in ((1, 0), (0, 1)))
        read, attention, taken, _ = self._run(
            previous, self._start(source), source, self._keys(source)
        )
        counted = pad(text.host.mask, (1, 0), value=True)
        logits = self.words(self.readout(pick(read, counted)))
        costs = cross_entropy(logits, pick(wanted, counted), reduction="none")
        place = send(counted.flatten().cumsum(0).view(counted.shape) * counted, costs.device)
        return Followed(pad(costs, (1, 0))[place], attention, taken)

    def loss(self, source: Source, text: Text) -> Tensor:
        """−log p(y | F) per token. Under hard attention, its expectation over the draws."""
        tokens = (text.lengths + 1).sum()
        if self.attention != "hard":
            return self(source, text).cost.sum() / tokens

        # Score-function gradient. Each sentence runs twice, and each run is the other's baseline.
        twice = Text(text.host.tokens.repeat_interleave(2, dim=0)).to(text.tokens.device)
        cost, attention, taken = self(source.repeated(2), twice)
        caused = cost if self.late else cost.flip(1).cumsum(dim=1).flip(1)  # by the draw at t
        baseline = caused.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
        log_a = (attention * taken).sum(dim=-1).log()
        score = (caused - baseline).detach() * (log_a - log_a.detach())  # 0, but has a gradient
        return (cost + score).sum() / (2 * tokens)

    def write(self, source: Source, *, beam: int, max_tokens: int, length_penalty: float) -> Text:
        wide = source.repeated(beam)
        keys = self._keys(wide)

        def step(last: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            read, _, _, state = self._run(last[:, None], state, wide, keys)
            return self.words(self.readout(read[:, 0])).float().log_softmax(dim=-1), state

        start = self._start(source)
        return Text(
            beam_search(
                step, start, beam=beam, max_tokens=max_tokens, length_penalty=length_penalty
            )
        )

    def _start(self, source: Source) -> Tensor:
        """The initial h and c of each layer: (B, 2, layers, D)."""
        h = source.summary[:, None].expand(-1, self.rnn.num_layers, -1)
        return torch.stack([h, torch.zeros_like(h)], dim=1)

    def _keys(self, source: Source) -> Tensor:
        return self.W(source.columns) if self.attention in ("additive", "hard") else source.columns

    def _run(
        self, previous: Tensor, state: Tensor, source: Source, keys: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Read words, (B, T). Gives [h; c] (B, T, 2D), a and the taken weights, and the state."""
        x = self.dropout(self.embedding(previous))
        h, c = state.permute(1, 2, 0, 3).contiguous()
        if self.late:
            states, (h, c) = run_rnn(self.rnn, x, h, c)
            attention, taken = self._attend(states, source, keys)
        else:
            steps, layers = [], list(zip(h, c, strict=True))
            for word in x.unbind(dim=1):
                a, weights = self._attend(layers[-1][0][:, None], source, keys)
                below = torch.cat([word, (weights @ source.columns)[:, 0]], dim=-1)
                for n, parameters in enumerate(self.rnn.all_weights):
                    layers[n] = torch.lstm_cell(below, layers[n], *parameters)
                    below = layers[n][0]
                steps.append((below[:, None], a, weights))
            states, attention, taken = (
                torch.cat(parts, dim=1) for parts in zip(*steps, strict=True)
            )
            h, c = (torch.stack(parts) for parts in zip(*layers, strict=True))
        read = torch.cat([states, taken @ source.columns], dim=-1)
        return read, attention, taken, torch.stack([h, c]).permute(2, 0, 1, 3)

    def _attend(self, h: Tensor, source: Source, keys: Tensor) -> tuple[Tensor, Tensor]:
        """(B, T, D) -> a and the weights that are taken, each (B, T, S)."""
        if self.attention == "none":
            energies = h.new_zeros(*h.shape[:2], keys.shape[1])
        elif self.attention == "dot":
            energies = self.V(h) @ keys.mT / keys.shape[-1] ** 0.5  # or the softmax saturates
        else:
            energies = self.v((keys[:, None] + self.V(h)[:, :, None]).tanh()).squeeze(-1)
        a = masked_softmax(energies, source.mask[:, None])
        if self.attention != "hard":
            return a, a
        column = draw(a) if self.training else a.argmax(dim=-1)
        return a, one_hot(column, a.shape[-1]).to(a.dtype)


def draw(a: Tensor) -> Tensor:
    """Sample a column with the probabilities a, by an exponential race. NaN reaches the loss."""
    return (a / -torch.rand_like(a).log()).argmax(dim=-1)
