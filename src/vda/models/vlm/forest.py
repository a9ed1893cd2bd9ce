"""Many token sequences in few passes. Sequences that begin alike share those nodes.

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

from vda.models.vlm.prompts import NO_ENTRY

ROOT = NO_GATE = -1


class Forest:
    """`log_gates`, (G, H), is added to the attention that a node of gate g pays to entry h."""

    def __init__(self, decoder: Any, opening: Tensor, log_gates: Tensor | None = None) -> None:
        """`opening`, (T, D), is the embedded picture. Every sequence continues it."""
        self._decoder, self._opening, self._cache = decoder, opening, DynamicCache()
        self._log_gates = None if log_gates is None else pad(log_gates, (0, 1, 0, 1))
        self._nodes: dict[tuple[int, int, int], int] = {}  # by parent, token and gate
        self._keys: list[tuple[int, int, int]] = []
        self._depths: list[int] = []
        self._entries: list[int] = []
        self.states = opening[:0]  # (nodes that have run, D)
        self.tip = self.grow(ROOT, [0] * len(opening))[-1]

    def __len__(self) -> int:
        return len(self._keys)

    def grow(
        self, node: int, tokens: Sequence[int], gate: int = NO_GATE, entries: Sequence[int] = ()
    ) -> list[int]:
        """The path from `node` on, with it."""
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
        """One pass over the new nodes."""
        done, device = len(self.states), self._opening.device
        if done == len(self):
            return
        parents, tokens, gates = zip(*self._keys[done:], strict=True)
        embedded = self._decoder.get_input_embeddings()(torch.tensor(tokens, device=device))
        if not done:
            embedded = torch.cat([self._opening, embedded[len(self._opening) :]])
        visible = torch.from_numpy(self._ancestors(parents)).to(device)
        bias = embedded.new_zeros(())
        if self._log_gates is not None:
            bias = self._log_gates[list(gates)][:, self._entries].to(embedded.dtype)
        found = self._decoder(
            inputs_embeds=embedded[None],
            attention_mask=torch.where(visible, bias, torch.finfo(bias.dtype).min)[None, None],
            position_ids=torch.tensor([self._depths[done:]], device=device),
            cache=self._cache,
            use_cache=True,
        )
        self.states = torch.cat([self.states, found.last_hidden_state[0]])

    def cut(self, size: int) -> None:
        """Forget all but the first nodes."""
        if len(self.states) > size:
            self._cache.crop(size - len(self.states))
        for key in self._keys[size:]:
            del self._nodes[key]
        del self._keys[size:], self._depths[size:], self._entries[size:]
        self.states = self.states[:size]

    def _ancestors(self, parents: Sequence[int]) -> np.ndarray:
        """Of each new node, with itself: (new, all)."""
        done = len(self) - len(parents)
        visible = np.eye(len(parents), len(self), done, dtype=bool)
        rows = {done + n: row for n, row in enumerate(visible)}
        for row, parent in zip(visible, parents, strict=True):
            if parent not in rows:
                rows[parent], node = np.zeros(len(self), bool), parent
                while node != ROOT:
                    rows[parent][node], node = True, self._keys[node][0]
            row |= rows[parent]
        return visible
