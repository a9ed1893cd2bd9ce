"""Positive controls for the claims about R_H. Each is `vda-noreg` with a change known to work."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor
from torch.nn.functional import one_hot

from vda.models.vqa.prior import Prior
from vda.models.vqa.vda import Vda
from vda.nn import Factors, QuestionBatch, Term

SMOOTHING = 0.01  # added to the prior, so that an answer which a type never had is still wrong
LABEL_WEIGHT = 5.0


class BesideThePrior(Vda):
    """A product of experts: multiplied by the question's prior in training, but not in testing."""

    asks_for = ("tokens", "regions", "question types")

    def __init__(self, *, answers: int, question_types: int, **vda: Any) -> None:
        super().__init__(answers=answers, **vda)
        self.prior = Prior(answers=answers, question_types=question_types)

    def study(self, batches: Iterable[QuestionBatch]) -> None:
        self.prior.study(batches)

    def answer_terms(
        self, logits: Tensor, z: Factors, regions: Tensor, batch: QuestionBatch, progress: float
    ) -> dict[str, Term]:
        log_prior = (self.prior.bias[batch.question_type] + SMOOTHING).log()
        return super().answer_terms(logits + log_prior, z, regions, batch, progress)


class TaughtStyle(Vda):
    """A model that is penalized for the share of zs's variance that question types explain."""

    asks_for = ("tokens", "regions", "question types")

    def __init__(self, *, question_types: int, **vda: Any) -> None:
        super().__init__(**vda)
        self.question_types = question_types

    def answer_terms(
        self, logits: Tensor, z: Factors, regions: Tensor, batch: QuestionBatch, progress: float
    ) -> dict[str, Term]:
        explained = explained_variance(z.style, one_hot(batch.question_type, self.question_types))
        terms = super().answer_terms(logits, z, regions, batch, progress)
        return terms | {"explained_by_type": Term(explained, LABEL_WEIGHT)}


def explained_variance(values: Tensor, members: Tensor) -> Tensor:
    """R², the variance between the groups' means over the whole: (B, D), (B, groups) -> ()."""
    centred = values.float() - values.float().mean(dim=0)
    sums, sizes = members.T.float() @ centred, members.sum(dim=0).clamp(min=1)
    return (sums.float().square().sum(dim=-1) / sizes).sum() / (centred.square().sum() + 1e-6)
