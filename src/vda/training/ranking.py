"""Running a dialog model over dialogs, and ranking their candidates."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from vda.corpus.batches import DialogBatches
from vda.errors import VdaError
from vda.metrics.ranking import ranks_from_scores, retrieval, tie_breakers
from vda.nn import DialogBatch, DialogModel, Text
from vda.progress import track
from vda.training.devices import device_of

MAIN = "main"
CANDIDATES_AT_ONCE = 8192


@dataclass(frozen=True)
class Ranked:
    ranks: np.ndarray  # (N, R, C), with 1 the best
    target: np.ndarray  # (N, R)
    asked: np.ndarray  # (N, R)

    def retrieval(self, where: np.ndarray | bool = True) -> dict[str, float | None]:
        """Over all the rounds, or those marked in `where`, (N, R)."""
        true_ranks = np.take_along_axis(self.ranks, self.target[..., None], axis=-1)[..., 0]
        return retrieval(true_ranks[self.asked & where])


@torch.inference_mode()
def candidate_scores(model: DialogModel, batches: DialogBatches) -> dict[str, np.ndarray]:
    """(N, R, C) for the model's MAIN output, and for each of its variants."""
    device = device_of(model)
    table = batches.candidates.to(device)
    score = model.writer.scores if model.writer else _by_dot_product(model, table)
    scores = defaultdict(list)
    for batch in track(batches, "rank", len(batches)):
        batch = replace(batch, candidates=table).to(device)
        reading = model(batch)
        for name, output in ({MAIN: reading.output} | reading.variants).items():
            scores[name].append(score(output, batch).cpu().numpy())
    return {name: np.concatenate(values) for name, values in scores.items()}


@torch.inference_mode()
def free_answers(model: DialogModel, batches: DialogBatches) -> list[list[int]]:
    """The tokens that the model's writer gives for each round that was asked."""
    assert model.writer
    written = []
    for batch in track(batches, "write", len(batches)):
        batch = batch.to(device_of(model))
        written += model.writer.write(model(batch).output[batch.asked]).tokens.tolist()
    return written


def _by_dot_product(model: DialogModel, table: Text) -> Callable[[Tensor, DialogBatch], Tensor]:
    """Encodes the table once. No matrix product follows: its rounding can depend on position."""
    starts = range(0, len(table.tokens), CANDIDATES_AT_ONCE)
    encoded = torch.cat(
        [model.candidate_encoder(table[n : n + CANDIDATES_AT_ONCE]) for n in starts]
    )
    return lambda output, batch: (encoded[batch.options] * output[:, :, None]).sum(dim=-1)


def rank(model: DialogModel, batches: DialogBatches) -> dict[str, Ranked]:
    dialogs, rows = batches.dialogs, batches.rows
    tie_breaker = tie_breakers(dialogs.texts)[dialogs.options[rows]]
    ranked = {}
    for name, scores in candidate_scores(model, batches).items():
        if not np.isfinite(scores).all():
            raise VdaError("The model's scores are not finite. Train it at a lower learning rate.")
        ranks = ranks_from_scores(scores, tie_breaker)
        ranked[name] = Ranked(ranks, dialogs.target[rows], dialogs.asked[rows])
    return ranked
