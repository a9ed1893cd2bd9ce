"""`vda score`: any model's predictions, scored in the same way as in the report's tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vda.datasets.dialogs import read_dialogs
from vda.datasets.predictions import Answered, read_answered
from vda.datasets.roles import Options
from vda.datasets.rounds import Place, read_ranks, read_relevance
from vda.datasets.visdial import DialogFile
from vda.datasets.vqa import answer_type
from vda.metrics.ranking import ndcg, retrieval
from vda.progress import say
from vda.scoring.rules import Metric, Rule, rule_for
from vda.scoring.scorer import Mark, Truth, mark, summary


class Marked(NamedTuple):
    answered: Answered
    rule: Rule
    marks: list[Mark]

    @property
    def notes(self) -> tuple[str, ...]:
        path, rows, side = self.answered[:3]
        scored = [f"Scored on the {len(rows):,} {side} questions of {path}."] if side else []
        return *self.answered.notes, *scored


def mark_file(path: Path, annotations: Path | None, options: Options, metric: Metric) -> Marked:
    rows = (answered := read_answered(path, annotations, options)).rows
    rule = rule_for(metric, (row.answers for row in rows), answered.official)
    truths = [Truth(row.answers, row.question, row.options) for row in rows]
    marks = mark([row.prediction for row in rows], truths, rule)
    if answered.suspicion and all(one.exact for one in marks):
        raise answered.suspicion
    return Marked(answered, rule, marks)


def score_vqa(
    predictions: Path, annotations: Path | None, options: Options, metric: Metric
) -> tuple[dict[str, float | None], Rule]:
    answered, rule, marks = marked = mark_file(predictions, annotations, options, metric)
    say("\n".join(marked.notes))
    types = [answer_type(r.consensus, r.categories.get("answer_type", "")) for r in answered.rows]
    return summary(marks, types) | {"count": len(marks)}, rule


def true_ranks(ranked: dict[Place, np.ndarray], file: DialogFile) -> np.ndarray:
    """The rank of each round's true answer, in the order of the file's rounds."""
    return np.array([ranked[d, r][file.dialogs[d].rounds[r].gt_index] for d, r in sorted(ranked)])


def score_visdial(ranks: Path, dialogs: Path, dense: Path | None) -> dict[str, float | None]:
    file = read_dialogs(dialogs)
    ranked, gain = read_ranks(ranks, file), None
    if dense:
        relevance = read_relevance(dense, file)
        if empty := sum(not row.any() for row in relevance.values()):
            say(f"NDCG leaves out {empty:,} rounds that have no relevant candidate")
        gain = ndcg(np.stack([ranked[at] for at in relevance]), np.stack(list(relevance.values())))
    return {"ndcg": gain} | retrieval(true_ranks(ranked, file))
