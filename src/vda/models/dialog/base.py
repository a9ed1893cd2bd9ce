"""What every dialog model offers, and the discriminative decoder that they share."""

from dataclasses import dataclass, field

from torch import Tensor
from torch.nn.functional import cross_entropy

from vda.models.base import Model, Objective, Term
from vda.nn import TextEncoder
from vda.nn.batches import DialogBatch


@dataclass(frozen=True)
class Reading:
    """What a model makes of each round, before it meets the candidates."""

    output: Tensor  # (B, R, D)
    attention: Tensor | None = None  # (B, R, H), over the history
    variants: dict[str, Tensor] = field(default_factory=dict)  # other outputs, scored apart


class DialogModel(Model[DialogBatch]):
    candidate_encoder: TextEncoder

    def forward(self, batch: DialogBatch) -> Reading:
        """Never reads the candidates or the target."""
        raise NotImplementedError

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        candidates = self.candidate_encoder(batch.candidates)
        return Objective({"answer": Term(ranking_loss(self(batch).output, candidates, batch))})


def ranking_loss(output: Tensor, candidates: Tensor, batch: DialogBatch) -> Tensor:
    """−log p(y) among each round's options, averaged over the rounds that were asked.

    Each distinct candidate is encoded once: output (B, R, D), candidates (distinct, D) -> ().
    """
    scores = (output @ candidates.T).gather(-1, batch.options)  # (B, R, C)
    return cross_entropy(scores[batch.asked], batch.target[batch.asked])
