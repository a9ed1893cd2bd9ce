"""Sentences as a tree of their prefixes, so that a shared beginning is computed once."""

from typing import NamedTuple

import torch
from torch import Tensor

from vda.nn.batches import Text


class Trie(NamedTuple):
    """Node 0 is the empty prefix. The distinct prefixes follow, the shorter ones first."""

    words: Tensor  # (nodes − 1,), the last word of each prefix
    parents: list[Tensor]  # for each length, each prefix's place among those one word shorter
    ends: Tensor  # (...), the node of each whole sentence


def prefix_trie(text: Text) -> Trie:
    tokens, lengths = text.tokens.flatten(0, -2), text.lengths.flatten()
    base = int(tokens.max()) + 1
    place, ends = torch.zeros_like(lengths), torch.zeros_like(lengths)
    words, parents, nodes = [], [], 1
    for depth in range(max(1, int(lengths.max()))):
        [rows] = torch.where(lengths > depth)
        edges, place[rows] = (place[rows] * base + tokens[rows, depth]).unique(return_inverse=True)
        ends[rows] = nodes + place[rows]
        nodes += len(edges)
        words.append(edges % base)
        parents.append(edges // base)
    return Trie(torch.cat(words), parents, ends.view(text.tokens.shape[:-1]))
