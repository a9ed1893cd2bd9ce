"""Attention over the history, scored against the turn that each question needs."""

import numpy as np


def on_needed(attention: np.ndarray, needs: np.ndarray) -> np.ndarray:
    """The weight of the entry that is needed: (N, R, H), (N, R) -> (N, R), NaN where none is."""
    weight = np.take_along_axis(attention, needs.clip(min=0)[..., None], axis=-1)[..., 0]
    return np.where(needs >= 0, weight, np.nan)


def share_on_needed(attention: np.ndarray, needs: np.ndarray, floor: float = 0) -> np.ndarray:
    """The same, as a share of the round's weight above the `floor` that every entry is given."""
    chosen = (attention - floor).clip(min=0)
    return on_needed(chosen, needs) / chosen.sum(axis=-1).clip(min=1e-12)


def mean_gate(attention: np.ndarray) -> np.ndarray:
    """Over the entries that each round can see: (N, R, H) -> (N, R)."""
    return attention.sum(axis=-1) / np.arange(1, attention.shape[1] + 1)
