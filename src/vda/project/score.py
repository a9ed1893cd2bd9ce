"""`vda score`: anyone's output, by the official metrics."""

from pathlib import Path

import numpy as np

from vda.datasets.rounds import read_ranks, read_relevance
from vda.datasets.visdial import read_dialogs
from vda.datasets.vqa import read_annotations, read_predictions
from vda.metrics.ranking import ndcg, retrieval
from vda.metrics.vqa import accuracy, summarize
from vda.progress import say


def score_vqa(predictions: Path, annotations: Path) -> dict[str, float | None]:
    truth = read_annotations(annotations)
    pairs = zip(read_predictions(predictions, truth), truth.values(), strict=True)
    accuracies = [accuracy(prediction, note.answers) for prediction, note in pairs]
    return summarize(accuracies, [note.answer_type for note in truth.values()])


def score_visdial(ranks: Path, dialogs: Path, dense: Path | None) -> dict[str, float | None]:
    file = read_dialogs(dialogs)
    ranked = read_ranks(ranks, file)
    true_ranks = [row[file.dialogs[d].rounds[r].gt_index] for (d, r), row in ranked.items()]
    gain = None
    if dense:
        relevance = read_relevance(dense, file)
        if empty := sum(not row.any() for row in relevance.values()):
            say(f"NDCG leaves out {empty:,} rounds that have no relevant candidate")
        gain = ndcg(np.stack([ranked[at] for at in relevance]), np.stack(list(relevance.values())))
    return {"ndcg": gain} | retrieval(np.array(true_ranks))
