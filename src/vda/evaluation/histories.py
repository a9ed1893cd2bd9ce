"""A dialog model on one set of dialogs, whose history is exchanged from pass to pass."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vda.data.batches import DialogBatches
from vda.data.dialogs import Dialogs
from vda.evaluation.ranking import MAIN, Ranked, Scored, Scorer, ranked
from vda.metrics.ranking import ndcg
from vda.nn import DialogModel


class Pass(NamedTuple):
    dialogs: Dialogs
    scored: Scored
    outputs: dict[str, Ranked]

    @property
    def main(self) -> Ranked:
        return self.outputs[MAIN]

    @property
    def by_round(self) -> np.ndarray:
        """The reciprocal rank in each round that was asked, in percent."""
        return 100 / self.main.true_ranks[self.dialogs.asked]

    @property
    def mrr(self) -> float:
        return float(self.by_round.mean())

    @property
    def ndcg(self) -> float | None:
        return ndcg(self.main.ranks[*self.dialogs.dense.T], self.dialogs.relevance)


class Histories:
    """`resume` is where a slow model keeps each pass that has a name."""

    def __init__(self, model: DialogModel, batches: DialogBatches, resume: Path | None) -> None:
        self.batches, self.dialogs, self._resume = batches, batches.dialogs, resume
        self._scorer = Scorer(model, batches.candidates)

    def of(self, version: Dialogs, name: str = "", *, variants: bool = False) -> Pass:
        batches, kept = replace(self.batches, dialogs=version), self._resume and self._resume / name
        scored = self._scorer(batches, kept, variants=variants)
        return Pass(version, scored, ranked(scored.scores, batches))

    def stored(self, stem: Path, name: str = "", *, variants: bool = False) -> Pass:
        return self.of(Dialogs.load(stem).first(len(self.batches.rows)), name, variants=variants)

    def own(self) -> Pass:
        """Each earlier answer is the candidate that the model itself ranked first.

        A round reads only earlier ones, so pass n settles round n. A dialog whose answers have not
        changed is settled, and does not run again.
        """
        version = self.dialogs.with_turns(self.dialogs.turns.copy())
        batches = replace(self.batches, dialogs=version)
        answers, asked = version.turns[..., 1], version.asked
        for _ in range(asked.shape[1] - 1):
            rows, scores = batches.rows, self._scorer(batches, variants=False).scores
            best = ranked(scores, batches)[MAIN].ranks.argmin(axis=-1)
            said = np.take_along_axis(version.options[rows], best[..., None], axis=-1)[..., 0]
            is_read = (said != answers[rows])[:, :-1] & asked[rows, 1:]
            answers[rows], batches.rows = said, rows[is_read.any(axis=-1)]
            if not len(batches.rows):
                break
        return self.of(self.dialogs.with_turns(version.turns))
