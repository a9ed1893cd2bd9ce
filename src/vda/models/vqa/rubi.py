"""RUBi (Cadene et al., 2019), on UpDn."""

from typing import Any

from torch import nn

from vda.models.vqa.updn import UpDn
from vda.nn import Objective, QuestionBatch, Term
from vda.ops.losses import soft_cross_entropy


class Rubi(UpDn):
    """In training, a question-only branch masks the logits. Prediction drops the branch."""

    def __init__(self, *, answers: int, width: int, **updn: Any) -> None:
        super().__init__(answers=answers, width=width, **updn)
        self.branch = nn.Sequential(
            *(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()),
            nn.Linear(width, answers),
        )
        self.branch_classifier = nn.Linear(answers, answers)

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        """CE(z * sigmoid(m)) + CE(Linear(m)), where m = MLP(sg(q))."""
        q = self.encoder(batch.question)
        z, m = self.classifier(self.joint(q, batch)), self.branch(q.detach())
        return Objective(
            {
                "answer": Term(soft_cross_entropy(z * m.sigmoid(), batch.targets)),
                "question_only": Term(soft_cross_entropy(self.branch_classifier(m), batch.targets)),
            }
        )
