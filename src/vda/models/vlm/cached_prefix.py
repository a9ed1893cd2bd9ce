"""Scoring and generating with a KV cache, for a model that cannot use `SharedPasses`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from vda.models.vlm.prompts import Opening, Prompt
from vda.models.vlm.shared_passes import Tokens, Written

ANSWERS_AT_ONCE = 25  # each has a copy of the cache
PREFIXES_KEPT = 4  # each of these has a copy too
WORTH_A_COPY = 8  # tokens that two prompts share


def one_pass(model: Any, opening: Mapping[str, Tensor], prompt: Prompt, answer: Tokens) -> Tensor:
    """log p(answer) from one ordinary forward pass. `opening` is the processor's output."""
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


def _common_prefix_length(one: Sequence[int], other: Sequence[int]) -> int:
    """The number of tokens with which both begin."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (ours, theirs) in pairs if ours != theirs), min(len(one), len(other)))


class CachedPrefix:
    """Runs each image and each shared prompt prefix once. Candidates run as a batch."""

    size = 0  # it holds a few prompts at most

    def __init__(self, model: Any, inputs: Callable[[Opening], Mapping[str, Tensor]]) -> None:
        self._model, self._inputs = model, inputs
        self.openings: list[Opening] = []  # the one that has run
        self._prefixes: list[tuple[list[int], Any]] = []  # each continues the last, with its cache

    def log_likelihoods(
        self, prompts: Sequence[Prompt], answers: Sequence[Sequence[Tokens]]
    ) -> list[Tensor]:
        if torch.is_grad_enabled():  # a cache with gradients cannot be copied
            return [
                torch.stack([one_pass(self._model, self._inputs(p.opening), p, a) for a in some])
                for p, some in zip(prompts, answers, strict=True)
            ]
        found = {
            n: self._scores(cache, prompts[n], answers[n])
            for n, cache in self._with_caches(prompts)
        }
        return [found[n] for n in range(len(prompts))]

    def write(self, prompts: Sequence[Prompt], ends: Collection[int], most: int) -> list[Written]:
        found = {}
        for n, shared in self._with_caches(prompts):
            cache, new, tokens, log_p = deepcopy(shared), prompts[n].tokens[-1:], [], 0.0
            for _ in range(most):
                value, token = self._log_p(self._tensor([new]), cache)[0, -1].max(dim=-1)
                new, log_p = [int(token)], log_p + float(value)
                if new[0] in ends:
                    break
                tokens += new
            found[n] = Written(tokens, log_p)
        return [found[n] for n in range(len(prompts))]

    def _with_caches(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Any]]:
        """Each prompt's index, and the cache of all but its last token."""
        for opening in dict.fromkeys(prompt.opening for prompt in prompts):
            self._open(opening)
            own = sorted((p.tokens[:-1], n) for n, p in enumerate(prompts) if p.opening == opening)
            for place, (tokens, n) in enumerate(own):
                while tokens[: len(self._prefixes[-1][0])] != self._prefixes[-1][0]:
                    self._prefixes.pop()
                forks = {_common_prefix_length(tokens, later) for later, _ in own[place:]}
                for fork in sorted(forks):
                    new = fork - len(self._prefixes[-1][0])
                    if new >= (1 if fork == len(tokens) else WORTH_A_COPY):
                        self._extend(tokens[:fork])
                yield n, self._prefixes[-1][1]

    def _open(self, opening: Opening) -> None:
        if self.openings == [opening]:
            return
        for part in self._model.modules():
            if hasattr(part, "rope_deltas"):  # Qwen-VL remembers the last image's positions
                part.rope_deltas = None
        self.openings, self._prefixes, cache = [], [], None
        if opening.images:
            cache = self._model(**self._inputs(opening), use_cache=True, logits_to_keep=1).cache
        self.openings, self._prefixes = [opening], [([], cache)]

    def _extend(self, tokens: list[int]) -> None:
        done, cache = self._prefixes[-1]
        new, copy = self._tensor([tokens[len(done) :]]), deepcopy(cache)
        found = self._model(input_ids=new, cache=copy, use_cache=True, logits_to_keep=1)
        self._prefixes.append((tokens, found.cache))
        del self._prefixes[1:-PREFIXES_KEPT]

    def _scores(self, cache: Any, prompt: Prompt, answers: Sequence[Tokens]) -> Tensor:
        distinct, found = sorted({*answers}, key=lambda a: (len(a), a)), []
        for start in range(0, len(distinct), ANSWERS_AT_ONCE):
            chunk = distinct[start : start + ANSWERS_AT_ONCE]
            rows = [self._tensor([prompt.tokens[-1], *answer]) for answer in chunk]
            tokens = pad_sequence(rows, batch_first=True, padding_value=-1)
            (copies := deepcopy(cache)).reorder_cache(self._tensor([0] * len(chunk)))
            filled = torch.where(tokens < 0, prompt.tokens[-1], tokens)
            log_p = self._log_p(filled[:, :-1], copies).gather(-1, filled[:, 1:, None])[..., 0]
            found.append((log_p * (tokens[:, 1:] >= 0)).sum(dim=-1))
        place = {answer: n for n, answer in enumerate(distinct)}
        return torch.cat(found)[[place[answer] for answer in answers]]

    def _log_p(self, tokens: Tensor, cache: Any) -> Tensor:
        found = self._model(input_ids=tokens, cache=cache, use_cache=True)
        return found.logits.float().log_softmax(dim=-1)

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self._model.device)
