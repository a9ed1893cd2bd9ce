"""What every dialog model offers, and the discriminative decoder that they share."""

from dataclasses import dataclass, field

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from vda.nn.answer_writer import AnswerWriter
from vda.nn.batches import DialogBatch
from vda.nn.model import Model, Objective, Term


@dataclass(frozen=True)
class Reading:
    """What a model makes of each round, before it meets the candidates."""

    output: Tensor  # (B, R, D)
    attention: Tensor | None = None  # (B, R, H), over the history
    variants: dict[str, Tensor] = field(default_factory=dict)  # other outputs, scored apart
    regions: Tensor | None = None  # (B, R, K), the weight of each region


class DialogModel(Model[DialogBatch]):
    """A candidate's score is its dot product with the output, or its likelihood under `writer`."""

    candidate_encoder: nn.Module  # Text (..., T) -> (..., D)

    def __init__(self) -> None:
        super().__init__()
        self.writer: AnswerWriter | None = None

    def forward(self, batch: DialogBatch) -> Reading:
        """Never reads the candidates or the target."""
        raise NotImplementedError

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        return Objective({"answer": Term(self.answer_loss(self(batch).output, batch))})

    def answer_loss(
        self, output: Tensor, batch: DialogBatch, candidates: Tensor | None = None
    ) -> Tensor:
        """−log p(y). Pass the encoded `candidates` if they are at hand."""
        if self.writer:
            return self.writer.loss(output, batch)
        if candidates is None:
            candidates = self.candidate_encoder(batch.candidates)
        return ranking_loss(output, candidates, batch)


class HistoryAttention(nn.Module):
    """An attention over the history, to stand in for the softmax of the paper's network."""

    def forward(self, query: Tensor, keys: Tensor, visible: Tensor) -> Tensor:
        """The weight of each entry: (B, R, D), (B, R, H, D), (R, H) -> (B, R, H).

        A key also says how old its turn is. It is zero where the entry is not yet visible.
        """
        raise NotImplementedError


def ranking_loss(output: Tensor, candidates: Tensor, batch: DialogBatch) -> Tensor:
    """−log p(y) among each round's options, averaged over the rounds that were asked.

    Each distinct candidate is encoded once: output (B, R, D), candidates (distinct, D) -> ().
    """
    scores = (output @ candidates.T).gather(-1, batch.options)  # (B, R, C)
    return cross_entropy(batch.of_asked(scores), batch.of_asked(batch.target))
