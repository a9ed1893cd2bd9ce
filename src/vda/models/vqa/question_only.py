"""A baseline: UpDn's question encoder and classifier, with no image."""

from torch import nn

from vda.models.vqa.updn import classifier
from vda.nn import Answers, Objective, QuestionBatch, Term, TextEncoder, VqaModel
from vda.ops.losses import binary_loss


class QuestionOnly(VqaModel):
    asks_for = ("tokens",)

    def __init__(
        self, *, words: int, answers: int, embedding: int, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.encoder = TextEncoder(nn.Embedding(words, embedding), width, cell=nn.GRU)
        self.classifier = classifier(width, answers, dropout)

    def forward(self, batch: QuestionBatch) -> Answers:
        return Answers(self.classifier(self.encoder(batch.question)))

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        return Objective({"answer": Term(binary_loss(self(batch).logits, batch.targets))})
