"""How far the style vectors cluster by question type."""

import numpy as np
from sklearn.metrics import silhouette_samples


def silhouettes(
    style: np.ndarray, question_types: np.ndarray, answer_types: np.ndarray
) -> np.ndarray:
    """Each question's silhouette by question type, among those of its answer type: (N, D) -> (N,).

    It runs from −100 to 100, and is NaN in an answer type whose question types make no clusters.
    """
    values = np.full(len(style), np.nan)
    for kind in np.unique(answer_types):
        among = answer_types == kind
        if 1 < len(np.unique(question_types[among])) < among.sum():
            values[among] = 100 * silhouette_samples(style[among], question_types[among])
    return values
