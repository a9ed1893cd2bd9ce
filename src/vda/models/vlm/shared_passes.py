"""Scoring and writing with the least work: a picture, a history and a beginning each run once."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vda.models.vlm.forest import NO_GATE, Forest
from vda.models.vlm.prompts import Prompt

NODES_AT_ONCE = {"cpu": 256, "cuda": 4096}  # within a pass, attention grows with its square

Tokens = tuple[int, ...]


class Written(NamedTuple):
    tokens: list[int]
    log_p: float


class SharedPasses:
    """For one picture. With `log_gates`, (prompts, H), each question reads its history by them."""

    def __init__(
        self,
        model: Any,
        opening: Tensor,
        prompts: Sequence[Prompt],
        log_gates: Tensor | None = None,
    ) -> None:
        self._head, self._device = model.get_output_embeddings(), opening.device
        self._forest = forest = Forest(model.get_decoder(), opening, log_gates)
        self._gates = [NO_GATE if log_gates is None else n for n in range(len(prompts))]
        self._tips = []
        for (tokens, entries), gate in zip(prompts, self._gates, strict=True):
            history = forest.grow(forest.tip, tokens[: len(entries)], NO_GATE, entries)
            self._tips.append(forest.grow(history[-1], tokens[len(entries) :], gate)[-1])
        forest.run()

    def log_likelihoods(self, answers: Sequence[Sequence[Tokens]]) -> list[Tensor]:
        """Of each prompt's answers. They run sorted, so that their places change no rounding."""
        forest, limit = self._forest, NODES_AT_ONCE.get(self._device.type, NODES_AT_ONCE["cpu"])
        distinct = sorted({(n, answer) for n, some in enumerate(answers) for answer in some})
        trunk, found, waiting = len(forest), [], []
        for n, answer in distinct:
            waiting.append((forest.grow(self._tips[n], answer[:-1], self._gates[n]), answer))
            if len(forest) - trunk >= limit or (n, answer) == distinct[-1]:
                forest.run()
                found.append(self._sums(waiting))
                forest.cut(trunk)
                waiting = []
        sums, place = torch.cat(found), {key: at for at, key in enumerate(distinct)}
        return [sums[[place[n, answer] for answer in some]] for n, some in enumerate(answers)]

    def write(self, ends: Collection[int], most: int) -> list[Written]:
        """Greedily, for all prompts in step."""
        forest, tips = self._forest, dict(enumerate(self._tips))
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
                    tips[n] = forest.grow(tips[n], [token], self._gates[n])[-1]
            if not tips:
                break
        return [*map(Written, tokens, log_p)]

    def _sums(self, paths: list[tuple[list[int], Tokens]]) -> Tensor:
        """Σ_t log p(w_t). Logits are computed once for each node that a token follows."""
        row = {node: n for n, node in enumerate(dict.fromkeys(n for p, _ in paths for n in p))}
        rows = [row[node] for path, _ in paths for node in path]
        values = self._log_p([*row])[rows, [token for _, answer in paths for token in answer]]
        owners = [n for n, (path, _) in enumerate(paths) for _ in path]
        return values.new_zeros(len(paths)).index_add(
            0, torch.tensor(owners, device=self._device), values
        )

    def _log_p(self, nodes: list[int]) -> Tensor:
        return self._head(self._forest.states[nodes]).float().log_softmax(dim=-1)
