"""Baselines without a model: rules that only count the answers in the training set."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np

from vda.data.dialogs import Dialogs
from vda.data.questions import Questions
from vda.data.split import Split, groups_of
from vda.evaluation.answering import Answered, scored
from vda.metrics.balance import balanced
from vda.metrics.ranking import ndcg, rank_of, ranks_from_scores, retrieval, tie_breakers
from vda.models.names import PRIOR, RAREST
from vda.scoring.rules import Metric


def vqa_floors(questions: Questions, split: Split, metric: Metric = "auto") -> dict[str, Answered]:
    """The answers of each rule, by the name of its row."""
    groups, found = groups_of(questions), {}
    for name, rule in (RAREST, rarest_answers), (PRIOR, best_answers):
        given = scored(rule(questions, split), questions, split.test, metric)
        more = {"balanced": balanced(given.accuracies, groups, split.test)}
        found[name] = given._replace(scores=given.scores | more)
    return found


def rarest_answers(questions: Questions, split: Split) -> list[str]:
    """Each test question gets the answer that training gave least often for its type.

    This exploits a split with changing priors, without an image (Teney et al., 2020). A type that
    was always answered yes gets no, and the reverse. Ties go to the commoner answer overall.
    """
    groups, counts = groups_of(questions), defaultdict[str, Counter[str]](Counter)
    overall, written = Counter[str](), {"yes": "yes", "no": "no"}
    for row in split.train:
        kind, answer = groups[row]
        counts[kind][answer] += 1
        overall[answer] += 1
        written.setdefault(answer, questions.truth(row))

    @cache
    def rarest(kind: str) -> str:
        times = counts.get(kind, overall)
        offered = {*times, *(("yes", "no") if times["yes"] or times["no"] else ())}
        return written[min(sorted(offered), key=lambda answer: (times[answer], -overall[answer]))]

    return [rarest(groups[row][0]) for row in split.test]


def best_answers(questions: Questions, split: Split) -> list[str]:
    """Each test question gets the best training answer for its type, such as "how many".

    A type that is not in the training set gets the answer that scored best overall.
    """
    _, kind = np.unique(questions.question_types, return_inverse=True)
    credits, agreeing = split.credits(questions, split.train)
    earned = np.zeros((kind.max() + 1, len(split.answers) + 1))
    np.add.at(earned, (kind[split.train, None], split.votes[split.train]), credits / agreeing)
    earned = earned[:, :-1]  # drop the answers outside the vocabulary
    seen = np.bincount(kind[split.train], minlength=len(earned)) > 0
    best = np.where(seen, earned.argmax(axis=-1), earned.sum(axis=0).argmax())
    return [split.answers[best[kind[row]]] for row in split.test]


def dialog_floor(train: Dialogs, test: Dialogs) -> tuple[dict[str, float | None], np.ndarray]:
    """Rank candidates by their frequency in training. Noise in the history has no effect.

    Returns the scores, and the rank of each candidate: (N, R, C).
    """
    given = Counter(train.texts[row] for row in train.turns[..., 1][train.asked])
    times = np.array([given[text] for text in test.texts])
    ranks = ranks_from_scores(times[test.options], tie_breakers(test.texts)[test.options])
    true = rank_of(test.target, ranks)[test.asked]
    return {"ndcg": ndcg(ranks[*test.dense.T], test.relevance)} | retrieval(true), ranks
