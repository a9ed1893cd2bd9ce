"""A baseline: the answer that scored best in training for the question's type."""

from collections.abc import Iterable

import torch
from torch import Tensor

from vda.nn import Answers, QuestionBatch, VqaModel


class Prior(VqaModel):
    asks_for = ("question types",)
    bias: Tensor  # (question types, A), the mean soft target of each type

    def __init__(self, *, answers: int, question_types: int) -> None:
        super().__init__()
        self.register_buffer("bias", torch.zeros(question_types, answers))

    def study(self, batches: Iterable[QuestionBatch]) -> None:
        """Average each type's targets. An unseen type gets the mean over all questions."""
        total, count = torch.zeros(self.bias.shape), torch.zeros(len(self.bias), 1)
        for batch in batches:
            total.index_add_(0, batch.question_type, batch.targets)
            count += batch.question_type.bincount(minlength=len(count))[:, None]
        self.bias.copy_(torch.where(count > 0, total / count, total.sum(dim=0) / count.sum()))

    def forward(self, batch: QuestionBatch) -> Answers:
        return Answers(self.bias[batch.question_type].log())
