"""Adversarial regularization (Ramakrishnan et al., 2018), on UpDn."""

from typing import Any

import torch
from torch import Tensor, nn

from vda.models.vqa.updn import UpDn
from vda.nn import Objective, QuestionBatch, Term
from vda.ops.losses import binary_loss, entropy

ADVERSARY_WIDTH = 256


def reverse(x: Tensor, strength: float) -> Tensor:
    """The identity, whose gradient is multiplied by −`strength`."""
    return x.detach() - strength * (x - x.detach())


def only_through(x: Tensor, loss: Tensor) -> Tensor:
    """`loss`, with a gradient that reaches nothing but what made `x`."""
    [gradient] = torch.autograd.grad(loss, x, retain_graph=True)
    return loss.detach() + (gradient * (x - x.detach())).sum()


class AdvReg(UpDn):
    """An adversary g guesses the answer from q alone, and the question encoder works against it."""

    def __init__(
        self,
        *,
        answers: int,
        width: int,
        lambda_q: float = 0.005,
        lambda_h: float = 0.05,
        **updn: Any,
    ) -> None:
        super().__init__(answers=answers, width=width, **updn)
        self.lambda_q, self.lambda_h = lambda_q, lambda_h
        self.adversary = nn.Sequential(
            nn.Linear(width, ADVERSARY_WIDTH), nn.ReLU(), nn.Linear(ADVERSARY_WIDTH, answers)
        )

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        """L_VQA + L(g(reverse(q))) − λ_H · D, where D = H(g(q)) − H(z) is what the image adds."""
        q = self.encoder(batch.question)
        z = self.classifier(self.joint(q, batch))
        guess = self.adversary(reverse(q, self.lambda_q))
        difference = entropy(self.adversary(q)) - entropy(z)
        return Objective(
            {
                "answer": Term(binary_loss(z, batch.targets)),
                "adversary": Term(binary_loss(guess, batch.targets)),
                "entropy_difference": Term(only_through(q, difference), -self.lambda_h),
            }
        )
