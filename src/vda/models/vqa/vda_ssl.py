"""The paper's VQA network with the self-supervised penalty of Zhu et al. (2020)."""

from typing import Any

import torch
from torch import Tensor

from vda.models.vqa.vda import Vda
from vda.nn import Factors, QuestionBatch, Term
from vda.ops.losses import unlikelihood


class VdaSsl(Vda):
    """In place of R_H, the model is penalized for giving the true answer about another image.

    Their penalty, p itself, has no gradient once the model is sure of the prior, so the model
    leaves the prior only by luck. With −log(1 − p) at the weight 1, the best model says yes exactly
    where the image makes yes likelier than the prior does. The head has no path from the question
    alone.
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
        """The answer's loss, and −log(1 − p(y | x, another image))."""
        terms = super().answer_terms(logits, z, regions, batch, progress)
        if len(regions) > 1 and batch.regions.features.shape[-1]:  # without features, all are equal
            other = (batch.picture + 1) % len(regions)
            guess, _ = self.look(z, regions, batch.regions.mask, other)
            terms["other_picture"] = Term(unlikelihood(guess, batch.targets), self.penalty)
        return terms
