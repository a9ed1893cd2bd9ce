"""`vda score`: anyone's output, scored as the tables are."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vda.datasets.columns import Options
from vda.datasets.predictions import Truth, answers_to, own_truth, read_predictions, read_truth
from vda.datasets.rounds import Place, read_ranks, read_relevance
from vda.datasets.visdial import DialogFile, read_dialogs
from vda.metrics.ranking import ndcg, retrieval
from vda.metrics.vqa import accuracy, summarize
from vda.progress import say


class Marked(NamedTuple):
    truth: Truth
    accuracies: list[float]  # of `truth.scored`


def mark(path: Path, truth: Truth | None) -> Marked:
    """With no `truth`, the file has to hold its own."""
    predictions = read_predictions(path)
    truth = truth or own_truth(path, predictions)
    notes = (truth.questions[n].annotation for n in truth.scored)
    pairs = zip(answers_to(truth, path, predictions), notes, strict=True)
    return Marked(truth, [accuracy(a, note.answers, official=truth.official) for a, note in pairs])


def score_vqa(
    predictions: Path, annotations: Path | None, options: Options
) -> dict[str, float | None]:
    truth, accuracies = mark(predictions, read_truth(annotations, options) if annotations else None)
    if len(truth.scored) < len(truth.questions):
        side = truth.questions[truth.scored[0]].side
        say(f"Scored on the {len(truth.scored):,} {side} questions of {truth.path}.")
    return summarize(accuracies, [truth.questions[n].annotation.answer_type for n in truth.scored])


def true_ranks(ranked: dict[Place, np.ndarray], file: DialogFile) -> np.ndarray:
    """In the order of the file's rounds."""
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
