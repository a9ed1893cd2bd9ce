"""Learned-Mixin with an entropy penalty (Clark et al., 2019), on UpDn."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from vda.models.vqa.prior import Prior
from vda.models.vqa.updn import UpDn
from vda.nn import Objective, QuestionBatch, Term
from vda.ops.losses import binary_loss


class Lmh(UpDn):
    """In training, the logits are added to a gated prior's, so they need not learn the prior.

    The published gate has no `gate_limit`. But most answers are wrong for any question, and a huge
    gate learns that faster than the logits do. On small data the logits then learn nothing, or the
    opposite of the prior, and prediction uses them alone. With a limit of 1, the prior counts at
    most once, as in the same paper's Bias Product.
    """

    def __init__(
        self,
        *,
        answers: int,
        question_types: int,
        width: int,
        penalty: float = 0.36,
        gate_limit: float | None = 1.0,
        **updn: Any,
    ) -> None:
        super().__init__(answers=answers, width=width, **updn)
        self.penalty, self.gate_limit = penalty, gate_limit
        self.prior = Prior(answers=answers, question_types=question_types)
        self.gate = nn.Sequential(nn.Linear(width, 1), nn.Softplus())
        self.smoothing = nn.Parameter(torch.tensor(-1.0))

    def study(self, batches: Iterable[QuestionBatch]) -> None:
        self.prior.study(batches)

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        """BCE(z + u) + penalty · H(sigmoid(u)), where u = g · log((b + s) / (1 − b + s))."""
        h = self.joint(self.encoder(batch.question), batch)
        b, s = self.prior.bias[batch.question_type], self.smoothing.sigmoid()
        g = self.gate(h) if self.gate_limit is None else self.gate(h).clamp(max=self.gate_limit)
        u = g * ((b + s).log() - (1 - b + s).log())
        return Objective(
            {
                "answer": Term(binary_loss(self.classifier(h) + u, batch.targets)),
                "bias_entropy": Term(
                    binary_cross_entropy_with_logits(u, u.sigmoid()), self.penalty
                ),
            }
        )
