"""Running a dialog model on one set of dialogs, with a different history in each pass."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vda.data.batches import DialogBatches
from vda.data.dialogs import Dialogs
from vda.evaluation.ranking import MAIN, Ranked, Scored, Scorer, ranked
from vda.metrics.ranking import ndcg, tie_breakers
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

    def by_variant(self, name: str) -> dict[str, np.ndarray]:
        """The reciprocal ranks under the key NAME, and each variant's under NAME/VARIANT."""
        return {
            name + f"/{variant}" * (variant != MAIN): 100 / found.true_ranks[self.dialogs.asked]
            for variant, found in self.outputs.items()
        }

    @property
    def mrr(self) -> float:
        return float(self.by_round.mean())

    @property
    def ndcg(self) -> float | None:
        return ndcg(self.main.ranks[*self.dialogs.dense.T], self.dialogs.relevance)


class Histories:
    """Runs the passes. A slow model saves each named pass in the folder `resume`."""

    def __init__(self, model: DialogModel, batches: DialogBatches, resume: Path | None) -> None:
        self.batches, self.dialogs, self._resume = batches, batches.dialogs, resume
        self._scorer = Scorer(model, batches.candidates)
        self._tie_breaker = tie_breakers(self.dialogs.texts)[self.dialogs.options]

    def of(self, version: Dialogs, name: str = "", *, variants: bool = False) -> Pass:
        batches, kept = replace(self.batches, dialogs=version), self._resume and self._resume / name
        scored = self._scorer(batches, kept, variants=variants)
        return Pass(version, scored, ranked(scored.scores, batches, self._tie_breaker))

    def stored(self, stem: Path, name: str = "", *, variants: bool = False) -> Pass:
        return self.of(Dialogs.load(stem).first(len(self.batches.rows)), name, variants=variants)

    def own(self, true: Pass) -> Pass:
        """A pass in which each earlier answer is the candidate that the model ranked first.

        A round reads only earlier ones, so pass n settles round n, and `true` is the first. A
        dialog whose answers have not changed is settled, and does not run again.
        """
        version = self.dialogs.with_turns(self.dialogs.turns.copy())
        batches = replace(self.batches, dialogs=version)
        answers, asked, ranks = version.turns[..., 1], version.asked, true.main.ranks.copy()
        for _ in range(asked.shape[1] - 1):
            said = np.take_along_axis(version.options, ranks.argmin(-1, keepdims=True), -1)[..., 0]
            rows = np.flatnonzero(((said != answers)[:, :-1] & asked[:, 1:]).any(axis=-1))
            if not len(rows):
                break
            answers[:], batches.rows = said, rows
            scores = self._scorer(batches, variants=False).scores
            ranks[rows] = ranked(scores, batches, self._tie_breaker[rows])[MAIN].ranks
        return Pass(version, Scored({}, None, None), {MAIN: replace(true.main, ranks=ranks)})
