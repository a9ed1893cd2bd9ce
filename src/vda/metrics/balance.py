"""Balanced accuracy, in which the common and the rare answers of a test set weigh the same."""

from collections import Counter
from collections.abc import Sequence

import numpy as np


def balancing_weights(groups: Sequence[tuple[str, str]]) -> np.ndarray:
    """Each question's weight, from its type and true answer: (N,), with a mean of 1.

    A type keeps the weight of all its questions, and divides it equally among its answers.
    """
    sizes, questions = Counter(groups), Counter(kind for kind, _ in groups)
    answers = Counter(kind for kind, _ in sizes)
    return np.array([questions[g[0]] / answers[g[0]] / sizes[g] for g in groups])


def balanced(
    accuracies: Sequence[float], groups: Sequence[tuple[str, str]], rows: np.ndarray
) -> float:
    """Balanced accuracy in percent, from the accuracy on each of some `rows` of `groups`."""
    weights = balancing_weights([groups[row] for row in rows])
    return 100 * float(np.average(accuracies, weights=weights))
