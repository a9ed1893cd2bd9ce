"""Sentences as a tree of their prefixes, so that a shared beginning is computed once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vda.ops.host_copies import send

ROWS = 16


class Level(NamedTuple):
    """The distinct prefixes of one length."""

    parent: Tensor  # (n,), each one's place in the level before
    forks: Tensor  # the distinct parents, and some padding
    fork: Tensor  # (n,), each one's place among those


class Trie(NamedTuple):
    """Node 0 is the empty prefix. The distinct prefixes follow, the shorter ones first."""

    words: Tensor  # the distinct words, and some padding
    word: Tensor  # (nodes − 1,), the place among those of each prefix's last word
    ends: Tensor  # (sentences,), the node of each whole sentence
    levels: list[Level]

    def to(self, device: torch.device) -> "Trie":
        """Move the whole trie to `device` in one copy."""
        parts = [self.words, self.word, self.ends, *(x for y in self.levels for x in y)]
        words, word, ends, *rest = send(torch.cat(parts), device).split([len(x) for x in parts])
        levels = [Level(*rest[n : n + 3]) for n in range(0, len(rest), 3)]
        return Trie(words, word, ends, levels)


def prefix_trie(sentences: Tensor) -> Trie:
    """The trie of tokens (sentences, T), which have zeros after each sentence."""
    tokens = sentences.cpu().numpy()
    base, rows = tokens.max() + 1, np.arange(len(tokens))
    place, ends = np.zeros(len(tokens), np.int64), np.zeros(len(tokens), np.int64)
    words, levels, count = [], [], 1
    for depth in range(max(1, tokens.any(axis=0).sum())):
        rows = rows[tokens[rows, depth] > 0]
        edges, place[rows] = np.unique(
            place[rows] * base + tokens[rows, depth], return_inverse=True
        )
        ends[rows] = count + place[rows]
        count += len(edges)
        words.append(edges % base)
        levels.append(Level(torch.from_numpy(edges // base), *_distinct(edges // base)))
    return Trie(*_distinct(np.concatenate(words)), torch.from_numpy(ends), levels)


def spare_rows(rows: int) -> int:
    """The padding that rounds `rows` up to one of a few sizes. oneDNN compiles code per size."""
    return -rows % max(ROWS, 2 ** (rows.bit_length() - 5)) if rows > ROWS else 0


def _distinct(values: np.ndarray) -> tuple[Tensor, Tensor]:
    distinct, place = np.unique(values, return_inverse=True)
    padding = np.zeros(spare_rows(len(distinct)), np.int64)
    return torch.from_numpy(np.concatenate([distinct, padding])), torch.from_numpy(place)
