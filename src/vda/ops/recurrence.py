"""An LSTM or a GRU, run without padding: over a trie on a CPU, and packed on a GPU."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from vda.ops.autocast import without_autocast
from vda.ops.host_copies import send
from vda.ops.layers import tanh
from vda.ops.trie import Trie, spare_rows


def packed(rnn: nn.LSTM | nn.GRU, embedding: nn.Embedding, sentences: Tensor) -> Tensor:
    """The top layer's last state, (N, D), for tokens on the host, (N, T). No words give zeros.

    cuDNN takes every step in one call. Autocast is off, for the reason that `run_rnn` gives.
    """
    sentences = sentences.cpu()  # a slice of a `Text` has lost its copy there
    device, lengths = embedding.weight.device, (sentences > 0).sum(dim=-1)
    tokens = pack_padded_sequence(sentences, lengths.clamp(min=1), True, enforce_sorted=False)
    words = embedding(send(tokens.data, device))
    with without_autocast(words):
        _, state = rnn(PackedSequence(words, tokens.batch_sizes))
    top = (state[0] if isinstance(rnn, nn.LSTM) else state)[-1]
    assert tokens.unsorted_indices is not None
    return top[send(tokens.unsorted_indices, device)] * send(lengths[:, None] > 0, device)


def over_trie(rnn: nn.LSTM | nn.GRU, embedding: nn.Embedding, trie: Trie) -> Tensor:
    """The top layer's state at every node, (nodes, D), and zeros at the root.

    W_ih x is taken once for each distinct word, and W_hh h once for all the children of a node.
    """
    cell = _lstm if isinstance(rnn, nn.LSTM) else _gru
    layers: list[Any] = rnn.all_weights
    states: list[Tensor] = []  # of each level
    for w_ih, w_hh, b_ih, b_hh in layers:
        if states:
            inputs: Iterable[Tensor] = map(partial(_padded_linear, w_ih, b_ih), states)
        else:
            by_word = linear(embedding(trie.words), w_ih, b_ih)
            sizes = [len(level.parent) for level in trie.levels]
            inputs = by_word.index_select(0, trie.word).split(sizes)
        h = memory = root = by_word.new_zeros(1, rnn.hidden_size)
        states = []
        for x, level in zip(inputs, trie.levels, strict=True):
            recurrent = linear(h.index_select(0, level.forks), w_hh, b_hh)
            h, memory = cell(
                x, recurrent.index_select(0, level.fork), memory.index_select(0, level.parent)
            )
            states.append(h)
    return torch.cat([root, *states])


def _padded_linear(weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    if not (x.is_cpu and (spare := spare_rows(len(x)))):
        return linear(x, weight, bias)
    return linear(pad(x, (0, 0, 0, spare)), weight, bias)[: len(x)]


def _lstm(x: Tensor, recurrent: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    i, f, g, o = (x + recurrent).chunk(4, dim=-1)
    c = torch.addcmul(f.sigmoid() * c, i.sigmoid(), tanh(g))
    return o.sigmoid() * tanh(c), c


def _gru(x: Tensor, recurrent: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
    (x_r, x_z, x_n), (h_r, h_z, h_n) = x.chunk(3, dim=-1), recurrent.chunk(3, dim=-1)
    n = tanh(torch.addcmul(x_n, (x_r + h_r).sigmoid(), h_n))
    h = torch.lerp(n, h, (x_z + h_z).sigmoid())
    return h, h
