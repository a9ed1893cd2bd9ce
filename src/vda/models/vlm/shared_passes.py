"""Scoring and generating in shared passes: each image, history and prefix runs only once."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vda.models.vlm.forest import Forest
from vda.models.vlm.prompts import NO_GATE, Opening, Prompt

Tokens = tuple[int, ...]


class Written(NamedTuple):
    tokens: list[int]
    log_p: float


class SharedPasses:
    """Prompts may be about several images, and later ones share the work of earlier ones."""

    def __init__(
        self, model: Any, encode: Callable[[Opening], Tensor], log_gates: Tensor | None = None
    ) -> None:
        self._head, self._encode = model.get_output_embeddings(), encode
        self._forest = Forest(model.get_decoder(), log_gates)
        self.openings: dict[Opening, int] = {}  # each one's last node

    @property
    def size(self) -> int:
        """The number of tokens that it holds."""
        return len(self._forest)

    def log_likelihoods(
        self, prompts: Sequence[Prompt], answers: Sequence[Sequence[Tokens]]
    ) -> list[Tensor]:
        """The log-likelihoods of each prompt's answers.

        The answers are sorted first, so that their order does not affect rounding.
        """
        forest, tips = self._forest, [*map(self._tip, prompts)]
        distinct = sorted({(n, answer) for n, some in enumerate(answers) for answer in some})
        trunk, found, waiting = len(forest), [], []
        for n, answer in distinct:
            waiting.append((forest.grow(tips[n], answer[:-1], prompts[n].gate), answer))
            is_full = len(forest) - trunk >= forest.at_once and not torch.is_grad_enabled()
            if is_full or (n, answer) == distinct[-1]:
                forest.run()
                found.append(self._sums(waiting))
                forest.cut(len(forest) if torch.is_grad_enabled() else trunk)
                waiting = []
        sums, place = torch.cat(found), {key: at for at, key in enumerate(distinct)}
        return [sums[[place[n, answer] for answer in some]] for n, some in enumerate(answers)]

    def write(self, prompts: Sequence[Prompt], ends: Collection[int], most: int) -> list[Written]:
        """Decode greedily, for all prompts in parallel."""
        forest, tips = self._forest, dict(enumerate(map(self._tip, prompts)))
        tokens, log_p = [list[int]() for _ in tips], [0.0 for _ in tips]
        for _ in range(most):
            forest.run()
            best = self._log_p([*tips.values()]).max(dim=-1)
            for n, token, value in zip(
                [*tips], best.indices.tolist(), best.values.tolist(), strict=True
            ):
                log_p[n] += value
                if token in ends:
                    del tips[n]
                else:
                    tokens[n].append(token)
                    tips[n] = forest.grow(tips[n], [token], prompts[n].gate)[-1]
            if not tips:
                break
        return [*map(Written, tokens, log_p)]

    def _tip(self, prompt: Prompt) -> int:
        """The node of the prompt's last token."""
        opening, tokens, entries, gate = prompt
        if opening not in self.openings:
            self.openings[opening] = self._forest.plant(self._encode(opening))
        path = self._forest.grow(self.openings[opening], tokens[: len(entries)], NO_GATE, entries)
        return self._forest.grow(path[-1], tokens[len(entries) :], gate)[-1]

    def _sums(self, paths: list[tuple[list[int], Tokens]]) -> Tensor:
        """Σ_t log p(w_t). Logits are computed once for each node that a token follows."""
        row = {node: n for n, node in enumerate(dict.fromkeys(n for p, _ in paths for n in p))}
        rows = [row[node] for path, _ in paths for node in path]
        values = self._log_p([*row])[rows, [token for _, answer in paths for token in answer]]
        owners = [n for n, (path, _) in enumerate(paths) for _ in path]
        return values.new_zeros(len(paths)).index_add(
            0, torch.tensor(owners, device=values.device), values
        )

    def _log_p(self, nodes: list[int]) -> Tensor:
        return self._head(self._forest.states[nodes]).float().log_softmax(dim=-1)
