"""The pretrained model on dialogs. It ranks the candidates by their likelihood."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from vda.models.vlm.base import Seen, Vlm, per_token
from vda.models.vlm.prompts import Prompt
from vda.nn import DialogBatch, DialogModel, Objective, Text
from vda.nn.batches import Asked

BRIEFLY = "Answer each question briefly."


class VlmForDialogs(Vlm, DialogModel):
    """A candidate's score is its log-likelihood over its length to the power `length_power`."""

    def __init__(
        self,
        *,
        dialog_prompt: str = BRIEFLY,
        sentence_case: bool = True,
        length_power: float = 0.0,
        **vlm: Any,
    ) -> None:
        super().__init__(**vlm)
        self.instruction, self.sentence_case, self.length_power = (
            dialog_prompt,
            sentence_case,
            length_power,
        )

    def styled(self, answer: str) -> str:
        if not self.sentence_case:
            return answer
        return answer[:1].upper() + answer[1:] + "." * answer[-1:].isalnum()

    def prompt(self, asked: Asked) -> Prompt:
        history = [(_as_question(q), self.styled(a)) for q, a in asked.history]
        asked = Asked(_as_question(asked.question), asked.caption, history)
        return self.backbone.prompts.prompt(asked, before=f"{self.instruction}\n")

    def score_candidates(self, output: Tensor, candidates: Text, batch: DialogBatch) -> Tensor:
        scores = torch.zeros(batch.options.shape, device=batch.options.device)
        assert candidates.strings is not None
        for d, (seen, asked) in enumerate(dialogs_of(batch)):
            options = candidates.strings[batch.host.options[d, : len(asked)].numpy()]
            scores[d, : len(asked)] = self.rank(seen, asked, options.tolist())
        return scores


class TunedVlmForDialogs(VlmForDialogs):
    def __init__(self, *, lora_rank: int, **vlm: Any) -> None:
        super().__init__(**vlm)
        self.add_adapter(lora_rank)

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        found = [
            self.log_likelihoods(seen, asked, [[answer] for answer in true_answers(batch, d)])
            for d, (seen, asked) in enumerate(dialogs_of(batch))
        ]
        return Objective({"answer": per_token(found)})


def dialogs_of(batch: DialogBatch) -> Iterator[tuple[Seen, list[Asked]]]:
    """Each one's picture and rounds."""
    parts: Any = (
        t.strings for t in (batch.question, batch.earlier_questions, batch.earlier_answers)
    )
    assert batch.pictures
    counts = batch.host.asked.sum(dim=-1).tolist()
    for d, (questions, earlier, answers) in enumerate(zip(*parts, strict=True)):
        turns = [*zip(earlier[1:], answers[1:], strict=True)]
        asked = [Asked(questions[r], earlier[0], turns[:r]) for r in range(counts[d])]
        yield batch.pictures.best(d), asked


def true_answers(batch: DialogBatch, d: int) -> list[str]:
    host = batch.host
    assert host.candidates.strings is not None
    return host.candidates.strings[host.answer[d][host.asked[d]].numpy()].tolist()


def _as_question(text: str) -> str:
    """VisDial's have neither a capital nor a mark."""
    return text[:1].upper() + text[1:] + "?" * (text[-1:].isalnum() and "\n" not in text)
