"""Our variant of the paper's VQA model, whose answers have to come from the picture."""

from typing import Any

import torch
from torch import Tensor

from vda.models.vqa.vda import Vda
from vda.nn import Factors, QuestionBatch, Term

RAMP = 0.5  # the share of training over which the penalty rises


class VdaPlus(Vda):
    """In place of R_H, it pays for giving the true answer about another picture.

    That penalty follows Zhu et al. (2020). Its head also has no path from the wording alone.
    """

    def __init__(self, *, penalty: float = 1.0, **vda: Any) -> None:
        super().__init__(**vda)
        self.penalty, self.gamma = penalty, None

    def head(self, seen: Tensor, z: Factors) -> Tensor:
        wording = self.core.wording(torch.cat(z, dim=-1))
        return self.core.fuse(torch.cat([seen * wording, seen], dim=-1))

    def answer_terms(
        self, logits: Tensor, z: Factors, regions: Tensor, batch: QuestionBatch, progress: float
    ) -> dict[str, Term]:
        """The answer's loss, and p(y | x, another picture)."""
        terms = super().answer_terms(logits, z, regions, batch, progress)
        if len(regions) > 1 and batch.regions.features.shape[-1]:  # blind, all pictures are one
            other = (batch.picture + 1) % len(regions)
            guess, _ = self.look(z, regions, batch.regions.mask, other)
            chance = (guess.float().softmax(dim=-1) * batch.targets).sum(dim=-1).mean()
            terms["other_picture"] = Term(chance, self.penalty * min(1, progress / RAMP))
        return terms
