"""The same work through a model's own forward pass, for one whose attention cannot be shared."""

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from vda.models.vlm.prompts import Prompt
from vda.models.vlm.shared_passes import Tokens, Written

ANSWERS_AT_ONCE = 25  # each has a copy of the cache


def one_pass(model: Any, opening: Mapping[str, Tensor], prompt: Prompt, answer: Tokens) -> Tensor:
    """log p(answer) in the plain way. `opening` is what the processor makes of the picture."""
    start = opening["input_ids"]
    rest = start.new_tensor([[*prompt.tokens, *answer[:-1]]])
    inputs = {
        name: pad(value, (0, rest.shape[1])) if value.shape == start.shape else value
        for name, value in opening.items()
        if name != "attention_mask"
    }
    inputs["input_ids"] = torch.cat([start, rest], dim=1)
    logits = model(**inputs, use_cache=False, logits_to_keep=len(answer)).logits[0, -len(answer) :]
    return logits.float().log_softmax(dim=-1)[range(len(answer)), answer].sum()


class CachedPrefix:
    """For one picture, which runs once. So does each prompt, and its answers run as a batch."""

    def __init__(
        self, model: Any, opening: Mapping[str, Tensor], prompts: Sequence[Prompt]
    ) -> None:
        self._model, self._opening, self._prompts = model, opening, prompts
        self._tensor = opening["input_ids"].new_tensor

    def log_likelihoods(self, answers: Sequence[Sequence[Tokens]]) -> list[Tensor]:
        pairs = zip(self._prompts, answers, strict=True)
        if not torch.is_grad_enabled():
            return [self._scores(prompt, some) for prompt, some in pairs]
        return [  # a cache with gradients cannot be copied
            torch.stack([one_pass(self._model, self._opening, prompt, answer) for answer in some])
            for prompt, some in pairs
        ]

    def write(self, ends: Collection[int], most: int) -> list[Written]:
        found = []
        for prompt in self._prompts:
            cache, new, tokens, log_p = deepcopy(self._opened), prompt.tokens, [], 0.0
            for _ in range(most):
                value, token = self._log_p(self._tensor([new]), cache, 1)[0, -1].max(dim=-1)
                new, log_p = [int(token)], log_p + float(value)
                if new[0] in ends:
                    break
                tokens += new
            found.append(Written(tokens, log_p))
        return found

    @cached_property
    def _opened(self) -> Any:
        return self._model(**self._opening, use_cache=True, logits_to_keep=1).cache

    def _scores(self, prompt: Prompt, answers: Sequence[Tokens]) -> Tensor:
        cache, distinct, found = (
            deepcopy(self._opened),
            sorted({*answers}, key=lambda a: (len(a), a)),
            [],
        )
        self._log_p(self._tensor([prompt.tokens[:-1]]), cache, 1)
        for start in range(0, len(distinct), ANSWERS_AT_ONCE):
            chunk = distinct[start : start + ANSWERS_AT_ONCE]
            rows = [self._tensor([prompt.tokens[-1], *answer]) for answer in chunk]
            tokens = pad_sequence(rows, batch_first=True, padding_value=-1)
            (copies := deepcopy(cache)).reorder_cache(self._tensor([0] * len(chunk)))
            filled = torch.where(tokens < 0, prompt.tokens[-1], tokens)
            log_p = self._log_p(filled[:, :-1], copies, 0).gather(-1, filled[:, 1:, None])[..., 0]
            found.append((log_p * (tokens[:, 1:] >= 0)).sum(dim=-1))
        place = {answer: n for n, answer in enumerate(distinct)}
        return torch.cat(found)[[place[answer] for answer in answers]]

    def _log_p(self, tokens: Tensor, cache: Any, kept: int) -> Tensor:
        found = self._model(input_ids=tokens, cache=cache, use_cache=True, logits_to_keep=kept)
        return found.logits.float().log_softmax(dim=-1)
