"""Linear probes: what a linear map can predict from a representation (a code)."""

import numpy as np

RIDGE = 0.01  # as a share of the code's mean variance


def read_linearly(codes: np.ndarray, labels: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    """Fit least squares from `codes` to their one-hot `labels`: (N, D), (N,), (M, D) -> (M,)."""
    values, label = np.unique(labels, return_inverse=True)
    mean, targets = codes.mean(axis=0, dtype=float), np.eye(len(values))[label]
    centred = codes - mean
    gram = centred.T @ centred
    gram[np.diag_indices_from(gram)] += RIDGE * gram.diagonal().mean() + 1e-9
    weights = np.linalg.solve(gram, centred.T @ targets)
    return values[((new_codes - mean) @ weights + targets.mean(axis=0)).argmax(axis=-1)]
