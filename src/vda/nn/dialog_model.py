"""The base class of dialog models, and the discriminative decoder that they share."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from vda.nn.batches import DialogBatch, Text
from vda.nn.model import Model, Objective, Term

CANDIDATES_AT_ONCE = 4096


@dataclass(frozen=True)
class Reading:
    """A model's output for each round, before the candidates are scored."""

    output: Tensor  # (B, R, D)
    attention: Tensor | None = None  # (B, R, H), over the history
    variants: dict[str, Tensor] = field(default_factory=dict)  # other outputs, scored apart
    regions: Tensor | None = None  # (B, R, K), the weight of each region


class DialogModel(Model[DialogBatch]):
    """By default, a candidate's score is the dot product of its vector with the round's output."""

    candidate_encoder: nn.Module  # Text (..., T) -> (..., D)
    generative = False  # whether it has `write_answers`
    attention_floor = 0.0  # the weight that its attention gives a turn which it ignores

    def forward(self, batch: DialogBatch) -> Reading:
        """Encode each round, without reading the candidates or the target.

        A model with its own `score_candidates` may leave this out.
        """
        if type(self).score_candidates is DialogModel.score_candidates:
            raise NotImplementedError("A dialog model defines forward() or score_candidates().")
        return Reading(torch.zeros(*batch.target.shape, 0, device=batch.target.device))

    def candidate_table(self, candidates: Text) -> Any:
        """The input of `score_candidates`: candidate vectors, or with no encoder the `Text`."""
        device = candidates.tokens.device
        if not hasattr(self, "candidate_encoder"):
            return candidates
        if self.training:
            return self.candidate_encoder(candidates)
        starts = range(0, len(candidates.tokens), CANDIDATES_AT_ONCE)
        parts = (candidates.host[n : n + CANDIDATES_AT_ONCE].to(device) for n in starts)
        return torch.cat([self.candidate_encoder(part) for part in parts])

    def score_candidates(self, output: Tensor, candidates: Any, batch: DialogBatch) -> Tensor:
        """Score `batch.options`, which are rows of `candidates`: (B, R, D) -> (B, R, C)."""
        if self.training:
            return dot_products(output, candidates, batch)
        # This avoids a matrix product, whose rounding can depend on a candidate's position.
        return torch.stack(
            [
                (candidates[options] * vectors[:, None].float()).sum(dim=-1)
                for vectors, options in zip(output, batch.options, strict=True)
            ]
        )

    def write_answers(self, output: Tensor) -> Text:
        """Generate an answer for each of N rounds: (N, D) -> (N, T)."""
        raise NotImplementedError

    def objective(self, batch: DialogBatch, progress: float) -> Objective:
        return Objective({"answer": Term(self.answer_loss(self(batch).output, batch))})

    def answer_loss(self, output: Tensor, batch: DialogBatch, candidates: Any = None) -> Tensor:
        """−log p(y). Pass the `candidate_table` if it is already computed."""
        if candidates is None:
            candidates = self.candidate_table(batch.candidates)
        return ranking_loss(self.score_candidates(output, candidates, batch), batch)


class HistoryAttention(nn.Module):
    """An attention over the history, to stand in for the softmax of the paper's network."""

    def forward(self, query: Tensor, keys: Tensor, visible: Tensor) -> Tensor:
        """The weight of each entry: (B, R, D), (B, R, H, D), (R, H) -> (B, R, H).

        A key also says how old its turn is. It is zero where the entry is not yet visible.
        """
        raise NotImplementedError


def dot_products(output: Tensor, candidates: Tensor, batch: DialogBatch) -> Tensor:
    """Each distinct candidate is encoded once: (B, R, D), (distinct, D) -> (B, R, C)."""
    return (output @ candidates.T).gather(-1, batch.options)


def ranking_loss(scores: Tensor, batch: DialogBatch) -> Tensor:
    """−log p(y) among each round's options, over the rounds that were asked: (B, R, C) -> ()."""
    return cross_entropy(batch.of_asked(scores), batch.of_asked(batch.target))
