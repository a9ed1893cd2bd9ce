"""The per-example values behind each score in a table, for its confidence interval."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vda.data.dialogs import Dialogs
from vda.data.questions import Questions
from vda.data.split import groups_of
from vda.evaluation.answering import Answered
from vda.metrics.balance import balancing_weights
from vda.metrics.intervals import Sample
from vda.metrics.ranking import by_round, ndcg, rank_of
from vda.metrics.vqa import COLUMNS

Samples = dict[str, Sample]  # by the name of the score


def of_questions(
    answered: Answered, questions: Questions, rows: np.ndarray, is_split_by_groups: bool
) -> Samples:
    """Per-question scores. If whole groups go to the test split (VQA-CP), they are the clusters."""
    groups = groups_of(questions)
    units = groups if is_split_by_groups else questions.pictures
    number = {unit: n for n, unit in enumerate(dict.fromkeys(units))}
    overall = Sample(
        100 * np.array(answered.accuracies), np.array([number[units[r]] for r in rows])
    )
    types = np.array([questions.answer_types[row] for row in rows])
    return {
        "overall": overall,
        "balanced": overall._replace(weights=balancing_weights([groups[row] for row in rows])),
        "exact": overall._replace(values=100 * np.array(answered.exact)),
    } | {name: overall.where(types == kind) for kind, name in COLUMNS.items() if kind in types}


def of_rounds(ranks: np.ndarray, dialogs: Dialogs) -> Samples:
    """Per-round scores from `ranks`, (N, R, C). The clusters are the dialogs."""
    true = rank_of(dialogs.target, ranks)[dialogs.asked]
    owners = np.nonzero(dialogs.asked)[0]
    found = {name: Sample(values, owners) for name, values in by_round(true).items()}
    annotated = zip(ranks[*dialogs.dense.T], dialogs.relevance, strict=True)
    gains = np.array([ndcg(ours[None], relevance[None]) for ours, relevance in annotated], float)
    if (is_known := ~np.isnan(gains)).any():
        found["ndcg"] = Sample(gains, dialogs.dense[:, 0]).where(is_known)
    return found


def save_samples(folder: Path, samples: Samples, name: str = "") -> None:
    arrays = {
        f"{score}/{part}": values
        for score, sample in samples.items()
        for part, values in sample._asdict().items()
        if values is not None
    }
    np.savez_compressed(folder / f"samples{name}.npz", allow_pickle=False, **arrays)


def load_samples(folder: Path, name: str = "") -> Samples:
    """The saved samples. A model that only generates answers has none."""
    if not (path := folder / f"samples{name}.npz").exists():
        return {}
    arrays = dict(np.load(path))
    scores: Sequence[str] = [*dict.fromkeys(key.partition("/")[0] for key in arrays)]
    return {
        score: Sample(arrays[f"{score}/values"], arrays[f"{score}/clusters"], weights)
        for score in scores
        for weights in [arrays.get(f"{score}/weights")]
    }
