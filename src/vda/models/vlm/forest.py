"""Running many token sequences in few passes. Sequences with a common prefix share its nodes.

A node attends to its ancestors alone, and its position is its depth. So it gets the state that it
would have in a sequence of its own.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache

from vda.models.vlm.prompts import NO_ENTRY, NO_GATE

ROOT = -1
NODES_AT_ONCE = {"cpu": 256, "cuda": 4096}  # within a pass, attention grows with its square


class NarrowedCache(DynamicCache):
    """A cache that returns only the nodes that some node of the pass can see."""

    visible: Tensor | None = None

    def update(self, *arguments: Any, **named: Any) -> tuple[Tensor, Tensor]:
        keys, values = super().update(*arguments, **named)
        if self.visible is None:
            return keys, values
        return keys.index_select(2, self.visible), values.index_select(2, self.visible)


class Forest:
    """`log_gates`, (G, H), is added to the attention that a node of gate g pays to entry h."""

    def __init__(self, decoder: Any, log_gates: Tensor | None = None) -> None:
        self._decoder, self._cache = decoder, NarrowedCache()
        self._log_gates = None if log_gates is None else pad(log_gates, (0, 1, 0, 1))
        self._nodes: dict[tuple[int, int, int], int] = {}  # by parent, token and gate
        self._keys: list[tuple[int, int, int]] = []
        self._depths: list[int] = []
        self._entries: list[int] = []
        nothing = decoder.get_input_embeddings().weight[:0]
        self.states = nothing  # (nodes that have run, D)
        self._planted = nothing  # the vectors of the planted nodes that have yet to run
        self.at_once = NODES_AT_ONCE.get(nothing.device.type, NODES_AT_ONCE["cpu"])

    def __len__(self) -> int:
        return len(self._keys)

    def plant(self, vectors: Tensor) -> int:
        """Start a tree with these vectors, (T, D), in place of tokens. Returns its last node."""
        self._planted = torch.cat([self._planted, vectors])
        return self.grow(ROOT, [-1 - len(self)] * len(vectors))[-1]

    def grow(
        self, node: int, tokens: Sequence[int], gate: int = NO_GATE, entries: Sequence[int] = ()
    ) -> list[int]:
        """Add `tokens` below `node`. Return the path, which starts with `node`."""
        path = [node]
        for token, entry in zip(tokens, entries or repeat(NO_ENTRY), strict=False):
            if (key := (path[-1], token, gate)) not in self._nodes:
                self._nodes[key] = len(self)
                self._keys.append(key)
                self._depths.append(0 if path[-1] == ROOT else self._depths[path[-1]] + 1)
                self._entries.append(entry)
            path.append(self._nodes[key])
        return path

    def run(self) -> None:
        """Compute the new nodes. With gradients there is no cache, so a forest runs only once."""
        is_learning = torch.is_grad_enabled()
        assert not (is_learning and len(self.states))
        while (left := len(self) - len(self.states)) > 0:
            passes = 1 if is_learning else max(1, round(left / self.at_once))
            self._pass(len(self.states) + left // passes, None if is_learning else self._cache)

    def cut(self, size: int) -> None:
        """Keep only the first `size` nodes."""
        if len(self.states) > size:
            self._cache.crop(size - len(self.states))
        for key in self._keys[size:]:
            del self._nodes[key]
        del self._keys[size:], self._depths[size:], self._entries[size:]
        self.states = self.states[:size]

    def _pass(self, end: int, cache: NarrowedCache | None) -> None:
        done, device = len(self.states), self.states.device
        parents, tokens, gates = map(np.array, zip(*self._keys[done:end], strict=True))

        def sent(values: Any) -> Tensor:
            return torch.as_tensor(values).to(device)

        embedded = self._decoder.get_input_embeddings()(sent(tokens.clip(min=0)))
        if count := len(planted := np.flatnonzero(tokens < 0)):
            embedded = embedded.index_copy(0, sent(planted), self._planted[:count])
            self._planted = self._planted[count:]
        visible = self._ancestors(parents.tolist(), end)
        columns = np.flatnonzero(visible.any(axis=0))
        self._cache.visible = sent(columns) if len(columns) < end else None
        bias = embedded.new_zeros(())
        if self._log_gates is not None:
            entries = sent(np.array(self._entries)[columns])
            bias = self._log_gates[sent(gates)][:, entries].to(embedded.dtype)
        mask = torch.where(sent(visible[:, columns]), bias, torch.finfo(bias.dtype).min)
        found = self._decoder(
            inputs_embeds=embedded[None],
            attention_mask=mask.contiguous()[None, None],
            position_ids=sent([self._depths[done:end]]),
            cache=cache,
            use_cache=cache is not None,
        )
        self.states = torch.cat([self.states, found.last_hidden_state[0]])

    def _ancestors(self, parents: Sequence[int], end: int) -> np.ndarray:
        """A mask of each new node's ancestors and of the node itself: (new, end)."""
        done = end - len(parents)
        visible = np.eye(len(parents), end, done, dtype=bool)
        rows = {done + n: row for n, row in enumerate(visible)}
        for row, parent in zip(visible, parents, strict=True):
            if parent not in rows:
                rows[parent], node = np.zeros(end, bool), parent
                while node != ROOT:
                    rows[parent][node], node = True, self._keys[node][0]
            row |= rows[parent]
        return visible
