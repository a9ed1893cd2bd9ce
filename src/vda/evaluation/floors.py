"""What can be scored with no model, by giving the answers that were commonest in training."""

from collections import Counter

import numpy as np

from vda.data.dialogs import Dialogs
from vda.data.questions import Questions
from vda.data.split import Split
from vda.evaluation.answering import scored
from vda.metrics.ranking import ndcg, ranks_from_scores, retrieval, tie_breakers
from vda.scoring.rules import Metric


def vqa_floor(
    questions: Questions, split: Split, metric: Metric = "auto"
) -> dict[str, float | None]:
    """Each question gets the answer that earned most in training for its type, such as "how many".

    A type that training lacks gets the answer that earned most over all.
    """
    _, kind = np.unique(questions.question_types, return_inverse=True)
    credits, agreeing = split.credits(questions, split.train)
    earned = np.zeros((kind.max() + 1, len(split.answers) + 1))
    np.add.at(earned, (kind[split.train, None], split.votes[split.train]), credits / agreeing)
    earned = earned[:, :-1]  # less the answers outside the vocabulary
    seen = np.bincount(kind[split.train], minlength=len(earned)) > 0
    best = np.where(seen, earned.argmax(axis=-1), earned.sum(axis=0).argmax())
    answers = [split.answers[best[kind[row]]] for row in split.test]
    return scored(answers, questions, split.test, metric).scores


def dialog_floor(train: Dialogs, test: Dialogs) -> tuple[dict[str, float | None], np.ndarray]:
    """Candidates are ranked by how often training gave them. No noise in a history changes that.

    Returns the scores, and the true answer's rank in each round that was asked.
    """
    given = Counter(train.texts[row] for row in train.turns[..., 1][train.asked])
    times = np.array([given[text] for text in test.texts])
    ranks = ranks_from_scores(times[test.options], tie_breakers(test.texts)[test.options])
    true = np.take_along_axis(ranks, test.target[..., None], axis=-1)[..., 0][test.asked]
    return {"ndcg": ndcg(ranks[*test.dense.T], test.relevance)} | retrieval(true), true
