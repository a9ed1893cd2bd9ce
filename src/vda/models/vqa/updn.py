"""Bottom-up and top-down attention (Anderson et al., 2018), in its common PyTorch form."""

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.parametrizations import weight_norm

from vda.models.base import Objective, Term
from vda.models.vqa.base import Answers, VqaModel
from vda.nn import TextEncoder
from vda.nn.batches import QuestionBatch
from vda.nn.region_gate import with_boxes


def _layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(weight_norm(nn.Linear(inputs, outputs)), nn.ReLU())


class UpDn(VqaModel):
    def __init__(
        self,
        *,
        words: int,
        answers: int,
        region_width: int,
        embedding: int,
        width: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.encoder = TextEncoder(nn.Embedding(words, embedding), width, cell=nn.GRU)
        self.region_key, self.region_value = (_layer(region_width + 4, width) for _ in range(2))
        self.question_key, self.question_value = (_layer(width, width) for _ in range(2))
        self.attend = nn.Sequential(nn.Dropout(dropout), weight_norm(nn.Linear(width, 1)))
        self.classifier = nn.Sequential(
            _layer(width, 2 * width),
            nn.Dropout(dropout),
            weight_norm(nn.Linear(2 * width, answers)),
        )

    def forward(self, batch: QuestionBatch) -> Answers:
        question = self.encoder(batch.question)  # (B, D)
        regions = with_boxes(batch.regions)
        keys = self.region_key(regions).index_select(0, batch.picture)  # (B, K, D)
        logits = self.attend(keys * self.question_key(question)[:, None]).squeeze(-1)
        weights = logits.masked_fill(~batch.regions.mask[batch.picture], -torch.inf).softmax(dim=-1)
        seen = (weights[:, None] @ regions[batch.picture]).squeeze(1)
        return Answers(self.classifier(self.region_value(seen) * self.question_value(question)))

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        """Each answer is its own binary problem; their losses are summed."""
        losses = binary_cross_entropy_with_logits(
            self(batch).logits, batch.targets, reduction="none"
        )
        return Objective({"answer": Term(losses.sum(dim=-1).mean())})
