"""Bottom-up and top-down attention (Anderson et al., 2018), in its common PyTorch form."""

from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from vda.nn import Answers, Objective, QuestionBatch, Term, TextEncoder, VqaModel, with_boxes
from vda.ops.attention import masked_softmax, pool
from vda.ops.layers import Dropout
from vda.ops.losses import binary_loss


def layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(weight_norm(nn.Linear(inputs, outputs)), nn.ReLU())


def classifier(width: int, answers: int, dropout: float) -> nn.Module:
    output = weight_norm(nn.Linear(2 * width, answers))
    return nn.Sequential(layer(width, 2 * width), Dropout(dropout), output)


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
        self.region_key, self.region_value = (layer(region_width + 4, width) for _ in range(2))
        self.question_key, self.question_value = (layer(width, width) for _ in range(2))
        self.attend = nn.Sequential(Dropout(dropout), weight_norm(nn.Linear(width, 1)))
        self.classifier = classifier(width, answers, dropout)

    def joint(self, q: Tensor, batch: QuestionBatch) -> Tensor:
        return self.look(q, batch)[0]

    def look(self, q: Tensor, batch: QuestionBatch) -> tuple[Tensor, Tensor]:
        """h = f(v) * f(q), and the attention weights that pool regions into v: (B, D), (B, K)."""
        regions = with_boxes(batch.regions)
        keys = self.region_key(regions).index_select(0, batch.picture)  # (B, K, D)
        logits = self.attend(keys * self.question_key(q)[:, None]).squeeze(-1)
        weights = masked_softmax(logits, batch.regions.mask[batch.picture])
        v = pool(weights, regions.index_select(0, batch.picture))
        return self.region_value(v) * self.question_value(q), weights

    def forward(self, batch: QuestionBatch) -> Answers:
        h, weights = self.look(self.encoder(batch.question), batch)
        return Answers(self.classifier(h), regions=weights)

    def objective(self, batch: QuestionBatch, progress: float) -> Objective:
        return Objective({"answer": Term(binary_loss(self(batch).logits, batch.targets))})
