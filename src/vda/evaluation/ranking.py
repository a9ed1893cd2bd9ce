"""Running a dialog model over dialogs, and ranking their candidates."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vda.data.batches import DialogBatches
from vda.errors import VdaError
from vda.evaluation.resuming import each_batch
from vda.metrics.ranking import rank_of, ranks_from_scores, retrieval, tie_breakers
from vda.nn import DialogBatch, DialogModel, Text
from vda.progress import track
from vda.training.precision import predicting

MAIN = "main"


class Scored(NamedTuple):
    scores: dict[str, np.ndarray]  # (N, R, C), for the MAIN output and for each variant
    attention: np.ndarray | None  # (N, R, H)
    regions: np.ndarray | None  # (N, R, K)


@dataclass(frozen=True)
class Ranked:
    ranks: np.ndarray  # (N, R, C), with 1 the best
    target: np.ndarray  # (N, R)
    asked: np.ndarray  # (N, R)

    @property
    def true_ranks(self) -> np.ndarray:
        """The rank of the true answer: (N, R)."""
        return rank_of(self.target, self.ranks)

    def retrieval(self, where: np.ndarray | bool = True) -> dict[str, float | None]:
        """The retrieval metrics over all rounds, or over those marked in `where`, (N, R)."""
        return retrieval(self.true_ranks[self.asked & where])


class Scorer:
    """A model and a table of candidates, which is encoded once for any number of dialogs."""

    def __init__(self, model: DialogModel, table: Text) -> None:
        self.model = model
        with predicting(model) as device:
            self.candidates = model.candidate_table(table.to(device))

    def __call__(
        self, batches: DialogBatches, kept: Path | None = None, *, variants: bool = True
    ) -> Scored:
        """Score the batches. Their options must be rows of this table of candidates."""
        read = partial(self._read, variants=variants)
        scores, weights = zip(*each_batch(self.model, batches, read, "rank", kept), strict=True)
        attention, regions = (
            None if parts[0] is None else _gathered([*parts])
            for parts in zip(*weights, strict=True)
        )
        return Scored({n: _gathered([s[n] for s in scores]) for n in scores[0]}, attention, regions)

    def _read(
        self, batch: DialogBatch, *, variants: bool
    ) -> tuple[dict[str, Tensor], tuple[Tensor | None, ...]]:
        reading = self.model(batch)
        outputs = {MAIN: reading.output} | (reading.variants if variants else {})
        scores = {
            name: self.model.score_candidates(output, self.candidates, batch)
            for name, output in outputs.items()
        }
        return scores, (reading.attention, reading.regions)


def _gathered(parts: list[Tensor]) -> np.ndarray:
    return torch.cat(parts).float().cpu().numpy()


def candidate_scores(model: DialogModel, batches: DialogBatches) -> dict[str, np.ndarray]:
    return Scorer(model, batches.candidates)(batches).scores


def rank(model: DialogModel, batches: DialogBatches) -> dict[str, Ranked]:
    dialogs = batches.dialogs
    tie_breaker = tie_breakers(dialogs.texts)[dialogs.options[batches.rows]]
    return ranked(candidate_scores(model, batches), batches, tie_breaker)


def ranked(
    scores: dict[str, np.ndarray], batches: DialogBatches, tie_breaker: np.ndarray
) -> dict[str, Ranked]:
    """Turn scores into ranks. `tie_breaker` has the shape of the scores, (N, R, C)."""
    dialogs, rows = batches.dialogs, batches.rows
    if not all(np.isfinite(values).all() for values in scores.values()):
        raise VdaError("The model's scores are not finite. Train it at a lower learning rate.")
    target, asked = dialogs.target[rows], dialogs.asked[rows]
    return {
        name: Ranked(ranks_from_scores(values, tie_breaker), target, asked)
        for name, values in scores.items()
    }


def free_answers(model: DialogModel, batches: DialogBatches) -> list[list[int]]:
    """The tokens that a generative model writes for each round that was asked."""
    written = []
    with predicting(model) as device:
        for batch in track(batches.on(device), "write", len(batches)):
            written += model.write_answers(batch.of_asked(model(batch).output)).tokens.tolist()
    return written
