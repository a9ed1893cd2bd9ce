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
        options = gather_options(self.candidate_encoder(batch.candidates), batch)
        return Objective({"answer": Term(ranking_loss(self(batch).output, options, batch))})


def gather_options(candidates: Tensor, batch: DialogBatch) -> Tensor:
    """Each distinct candidate is encoded once: (distinct, D) -> (B, R, C, D)."""
    return candidates.index_select(0, batch.options.flatten()).unflatten(0, batch.options.shape)


def score(output: Tensor, options: Tensor) -> Tensor:
    """(B, R, D), (B, R, C, D) -> (B, R, C).

    Not a matrix product, whose rounding can depend on a candidate's position.
    """
    return (options * output[:, :, None]).sum(dim=-1)


def ranking_loss(output: Tensor, options: Tensor, batch: DialogBatch) -> Tensor:
    """−log p(y) among the candidates, averaged over the rounds that were asked."""
    return cross_entropy(score(output, options)[batch.asked], batch.target[batch.asked])
