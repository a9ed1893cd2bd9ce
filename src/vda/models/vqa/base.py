"""What every VQA model offers."""

from typing import NamedTuple

from torch import Tensor

from vda.models.base import Model
from vda.nn.batches import QuestionBatch


class Answers(NamedTuple):
    logits: Tensor  # (B, A)
    style: Tensor | None = None  # zs, (B, D), from a model that has one


class VqaModel(Model[QuestionBatch]):
    def forward(self, batch: QuestionBatch) -> Answers:
        """Never reads `batch.targets`."""
        raise NotImplementedError
