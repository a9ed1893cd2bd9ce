"""The paper's VQA model: Eq. 5 to 7."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.func import functional_call

from vda.models.core import Core, HasCore
from vda.nn import Answers, Factors, Objective, QuestionBatch, Term, VqaModel
from vda.ops.losses import entropy, soft_cross_entropy

BETA_START = 0.1  # the share of β in force at the first step
PAPERS_GAMMA = 0.5
ReadingOfEq6 = Literal["entropy", "cross-entropy", "fixed-head", "shared-head"]


class Vda(HasCore, VqaModel):
    """With `gamma` None, all of R_H is dropped. That differs from γ = 0.

    The paper leaves Eq. 6 open. With the `reading`
    - entropy, each H is the Shannon entropy of a prediction;
    - cross-entropy, each H is −log p(y), as the paper writes it;
    - fixed-head, the style's entropy can only be raised through zs, and not by its head;
    - shared-head, p(y | zs) is the answer head itself, with no regions and no zc.
    """

    def __init__(
        self,
        core: Core,
        *,
        answers: int,
        club_weight: float,
        beta: float,
        beta_ramp: float,
        gamma: float | None,
        reading: ReadingOfEq6 = "entropy",
    ) -> None:
        super().__init__()
        self.core, self.club_weight, self.gamma = core, club_weight, gamma
        self.beta, self.beta_ramp, self.reading = beta, beta_ramp, reading
        self.classifier = nn.Linear(core.width, answers)
        self.style_classifier = nn.Linear(core.width, answers)

    def encode(self, batch: QuestionBatch) -> tuple[Factors, Tensor]:
        """(zc, zs), and the regions of the distinct images, (images, K, D)."""
        z = self.core.disentangler(self.core.encoder(batch.question))
        return z, self.core.see(batch.regions)

    def look(
        self, z: Factors, regions: Tensor, mask: Tensor, picture: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Answer each question on its image: the logits (B, A), and the gate's weights (B, K)."""
        regions = regions.index_select(0, picture)
        kept = self.core.gate(z.content[:, None], regions, mask[picture])
        return self.classifier(self.head((kept @ regions)[:, 0], z)), kept[:, 0]

    def head(self, seen: Tensor, z: Factors) -> Tensor:
        return self.core.head(seen, z)

    def forward(self, batch: QuestionBatch) -> Answers:
        z, regions = self.encode(batch)
        logits, kept = self.look(z, regions, batch.regions.mask, batch.picture)
        return Answers(logits, z.style, kept, z.content)

    def answer_terms(
        self, logits: Tensor, z: Factors, regions: Tensor, batch: QuestionBatch, progress: float
    ) -> dict[str, Term]:
        return {"answer": Term(soft_cross_entropy(logits, batch.targets))}

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        """Eq. 7: −log p(y | x, image) + β · I_dis + R_H."""
        z, regions = self.encode(batch)
        logits, _ = self.look(z, regions, batch.regions.mask, batch.picture)
        style_logits = self.from_style(z.style)
        ramp = min(1, progress / self.beta_ramp) if self.beta_ramp else 1
        beta = self.beta * (BETA_START + (1 - BETA_START) * ramp)

        terms = self.answer_terms(logits, z, regions, batch, progress)
        style_loss = soft_cross_entropy(style_logits, batch.targets)
        terms |= self.core.disentanglement(z, batch.question, style_loss, beta, self.club_weight)
        if self.gamma is not None:
            if self.reading == "fixed-head":
                style_logits = self.from_style(z.style, fixed=True)
            terms |= self.regularizer(logits, style_logits, batch.targets, self.gamma)
        return Objective(terms, lambda: self.core.club.fitting_loss(*z))

    def regularizer(
        self, logits: Tensor, style_logits: Tensor, targets: Tensor, gamma: float
    ) -> dict[str, Term]:
        """Eq. 6: R_H = H(p(y | x, image)) − γ · H(p(y | zs))."""
        full, of_style = (
            soft_cross_entropy(some, targets) if self.reading == "cross-entropy" else entropy(some)
            for some in (logits, style_logits)
        )
        return {"answer_entropy": Term(full), "style_entropy": Term(of_style, -gamma)}

    def from_style(self, style: Tensor, *, fixed: bool = False) -> Tensor:
        """The logits of p(y | zs): (B, D) -> (B, A). No gradient reaches a `fixed` head."""
        if self.reading == "shared-head":
            nothing = torch.zeros_like(style)
            return self.classifier(self.head(nothing, Factors(nothing, style)))
        head = nn.Sequential(self.core.style_head, self.style_classifier)
        frozen = {name: weights.detach() for name, weights in head.named_parameters() if fixed}
        return functional_call(head, frozen, style)

    def critic(self) -> nn.Module:
        return self.core.club


class LiteralVda(Vda):
    """Eq. 6 as the paper writes it, with cross-entropies, at the γ that the paper reports."""

    def __init__(self, **vda: Any) -> None:
        super().__init__(**vda)
        self.gamma, self.reading = PAPERS_GAMMA, "cross-entropy"
