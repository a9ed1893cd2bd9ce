"""A chat model on single questions. It writes a short answer."""

from typing import Any

from vda.asking.requests import Asked, Request, Shown
from vda.models.vlm.base import Vlm
from vda.nn import Objective, QuestionBatch, Term, VqaModel


class VlmForQuestions(Vlm, VqaModel):
    generative = True


class TunedVlmForQuestions(VlmForQuestions):
    def __init__(self, *, lora_rank: int, **vlm: Any) -> None:
        super().__init__(**vlm)
        self.add_adapter(lora_rank)

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        """Train on each question's best answer in the vocabulary, or else on its true answer."""
        texts, owners, loss = batch.question.strings, batch.host.picture, self.new_loss()
        assert batch.answers and batch.truths and batch.pictures and texts is not None
        credit, best = batch.host.targets.max(dim=-1)
        truths = [batch.answers[best[n]] if credit[n] else t for n, t in enumerate(batch.truths)]
        for picture in owners.unique().tolist():
            images = (Shown.of(batch.pictures.openers[picture]),)
            rows = (owners == picture).nonzero()[:, 0].tolist()
            requests = [Request(images, Asked(texts[n], task="vqa"), [truths[n]]) for n in rows]
            loss.add(*self.local.log_likelihoods(requests))
        return Objective({"answer": Term(loss.mean())})
