"""The pretrained model on single questions. It writes a short answer."""

from collections.abc import Iterator
from typing import Any

from vda.metrics.vqa import plain
from vda.models.vlm.base import Seen, Vlm, per_token
from vda.models.vlm.prompts import Prompt
from vda.nn import Objective, QuestionBatch, VqaModel
from vda.nn.batches import Asked

BRIEFLY = "Give a very brief answer."


class VlmForQuestions(Vlm, VqaModel):
    generative, most_tokens = True, 24

    def __init__(self, *, question_prompt: str = BRIEFLY, **vlm: Any) -> None:
        super().__init__(**vlm)
        self.instruction = question_prompt

    def prompt(self, asked: Asked) -> Prompt:
        return self.backbone.prompts.prompt(Asked(asked.question), after=f"\n{self.instruction}")

    def tidied(self, written: str) -> str:
        """As the data sets' answers are: "Two." is 2, but "The red one." keeps its word."""
        line = written.strip().partition("\n")[0]
        return plain(line) if len(line.split()) < 2 else line.lower().rstrip(". ")

    def write_answers(self, batch: QuestionBatch) -> list[str]:
        found: dict[int, str] = {}
        for seen, rows, asked in _by_picture(batch):
            found.update(zip(rows, (text for text, _ in self.answer(seen, asked)), strict=True))
        return [found[row] for row in sorted(found)]


class TunedVlmForQuestions(VlmForQuestions):
    def __init__(self, *, lora_rank: int, **vlm: Any) -> None:
        super().__init__(**vlm)
        self.add_adapter(lora_rank)

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        """Each question's best answer as the split spells it, or its own if that is too rare."""
        assert batch.answers and batch.truths
        credit, best = batch.host.targets.max(dim=-1)
        truths = [batch.answers[best[n]] if credit[n] else t for n, t in enumerate(batch.truths)]
        found = [
            self.log_likelihoods(seen, asked, [[truths[n]] for n in rows])
            for seen, rows, asked in _by_picture(batch)
        ]
        return Objective({"answer": per_token(found)})


def _by_picture(batch: QuestionBatch) -> Iterator[tuple[Seen, list[int], list[Asked]]]:
    pictures, texts = batch.host.picture, batch.question.strings
    assert texts is not None and batch.pictures
    for picture in pictures.unique().tolist():
        rows = (pictures == picture).nonzero()[:, 0].tolist()
        yield batch.pictures.best(picture), rows, [Asked(texts[row]) for row in rows]
