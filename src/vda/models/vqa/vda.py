"""The paper's VQA model: Eq. 5 to 7."""

from torch import Tensor, nn

from vda.models.core import Core, HasCore
from vda.nn import Answers, Factors, Objective, QuestionBatch, Term, VqaModel
from vda.ops.losses import entropy, soft_cross_entropy

BETA_START = 0.1  # the share of β in force at the first step


class Vda(HasCore, VqaModel):
    """With `gamma` None, all of R_H is dropped. That differs from γ = 0."""

    def __init__(
        self,
        core: Core,
        *,
        answers: int,
        club_weight: float,
        beta: float,
        beta_ramp: float,
        gamma: float | None,
    ) -> None:
        super().__init__()
        self.core, self.club_weight, self.gamma = core, club_weight, gamma
        self.beta, self.beta_ramp = beta, beta_ramp
        self.classifier = nn.Linear(core.width, answers)
        self.style_classifier = nn.Linear(core.width, answers)

    def encode(self, batch: QuestionBatch) -> tuple[Factors, Tensor]:
        """(zc, zs), and the regions of the distinct pictures, (pictures, K, D)."""
        z = self.core.disentangler(self.core.encoder(batch.question))
        return z, self.core.see(batch.regions)

    def look(
        self, z: Factors, regions: Tensor, mask: Tensor, picture: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Put each question to its `picture`: the logits (B, A), and the gate's weights (B, K)."""
        regions = regions.index_select(0, picture)
        kept = self.core.gate(z.content[:, None], regions, mask[picture])
        return self.classifier(self.head((kept @ regions)[:, 0], z)), kept[:, 0]

    def head(self, seen: Tensor, z: Factors) -> Tensor:
        return self.core.head(seen, z)

    def forward(self, batch: QuestionBatch) -> Answers:
        z, regions = self.encode(batch)
        logits, kept = self.look(z, regions, batch.regions.mask, batch.picture)
        return Answers(logits, z.style, kept)

    def answer_terms(
        self, logits: Tensor, z: Factors, regions: Tensor, batch: QuestionBatch, progress: float
    ) -> dict[str, Term]:
        return {"answer": Term(soft_cross_entropy(logits, batch.targets))}

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        """Eq. 7: −log p(y | x, image) + β · I_dis + R_H."""
        z, regions = self.encode(batch)
        logits, _ = self.look(z, regions, batch.regions.mask, batch.picture)
        style_logits = self.style_classifier(self.core.style_head(z.style))
        ramp = min(1, progress / self.beta_ramp) if self.beta_ramp else 1
        beta = self.beta * (BETA_START + (1 - BETA_START) * ramp)

        terms = self.answer_terms(logits, z, regions, batch, progress)
        style_loss = soft_cross_entropy(style_logits, batch.targets)
        terms |= self.core.disentanglement(z, batch.question, style_loss, beta, self.club_weight)
        if self.gamma is not None:  # Eq. 6: R_H = H(p(y | x, image)) − γ · H(p(y | zs))
            terms["answer_entropy"] = Term(entropy(logits))
            terms["style_entropy"] = Term(entropy(style_logits), -self.gamma)
        return Objective(terms, lambda: self.core.club.fitting_loss(*z))

    def critic(self) -> nn.Module:
        return self.core.club
