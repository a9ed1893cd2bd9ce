"""A chat model on dialogs. A local model also ranks the candidates by their likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vda.asking.requests import Asked, Request, Responder, Shown
from vda.models.vlm.base import Vlm
from vda.models.vlm.checked import CheckedModel
from vda.models.vlm.evidence import without
from vda.nn import DialogBatch, DialogModel, Objective, Term, Text


class VlmForDialogs(Vlm, DialogModel):
    """A candidate's score is its log-likelihood over its length to the power `length_power`."""

    def __init__(
        self, *, length_power: float = 0.0, check_history: bool = False, **vlm: Any
    ) -> None:
        super().__init__(**vlm)
        self.check_history = check_history
        if self._local:
            self._local.length_power = length_power

    @property
    def responder(self) -> Responder:
        plain = super().responder
        return CheckedModel(plain) if self.check_history else plain

    def score_candidates(self, output: Tensor, candidates: Text, batch: DialogBatch) -> Tensor:
        scores, model = torch.zeros(batch.options.shape, device=batch.options.device), self.local
        assert candidates.strings is not None
        for d, rounds in enumerate(dialogs_of(batch)):
            if self.check_history:
                rounds = [*map(without, rounds, CheckedModel(model).distrusted(rounds))]
            options = candidates.strings[batch.host.options[d, : len(rounds)].numpy()]
            gates = model.gates([request.asked for request in rounds]) if model.gates else None
            offered = with_candidates(rounds, options.tolist())
            log_p, lengths = model.log_likelihoods(offered, gates and gates[1])
            scores[d, : len(rounds)] = log_p / lengths**model.length_power
        return scores


class TunedVlmForDialogs(VlmForDialogs):
    def __init__(self, *, lora_rank: int, **vlm: Any) -> None:
        super().__init__(**vlm)
        self.add_adapter(lora_rank)

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        loss = self.new_loss()
        for d, rounds in enumerate(dialogs_of(batch)):
            answered = with_candidates(rounds, [[answer] for answer in true_answers(batch, d)])
            loss.add(*self.local.log_likelihoods(answered))
        return Objective({"answer": Term(loss.mean())})


def dialogs_of(batch: DialogBatch) -> Iterator[list[Request]]:
    """For each dialog of the batch, the requests for its rounds."""
    parts: Any = (
        t.strings for t in (batch.question, batch.earlier_questions, batch.earlier_answers)
    )
    assert batch.pictures
    counts = batch.host.asked.sum(dim=-1).tolist()
    for d, (questions, earlier, answers) in enumerate(zip(*parts, strict=True)):
        turns = [*zip(earlier[1:], answers[1:], strict=True)]
        images = (Shown.of(batch.pictures.openers[d]),)
        yield [
            Request(images, Asked(questions[r], earlier[0], turns[:r])) for r in range(counts[d])
        ]


def with_candidates(rounds: Sequence[Request], texts: Sequence[Sequence[str]]) -> list[Request]:
    return [replace(one, candidates=some) for one, some in zip(rounds, texts, strict=True)]


def true_answers(batch: DialogBatch, d: int) -> list[str]:
    host = batch.host
    assert host.candidates.strings is not None
    return host.candidates.strings[host.answer[d][host.asked[d]].numpy()].tolist()
