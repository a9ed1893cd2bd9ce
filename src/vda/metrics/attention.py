"""Attention over the history, scored against the turn that each question needs."""

import numpy as np


def on_needed(attention: np.ndarray, needs: np.ndarray) -> np.ndarray:
    """The weight of the entry that is needed: (N, R, H), (N, R) -> (N, R), NaN where none is."""
    weight = np.take_along_axis(attention, needs.clip(min=0)[..., None], axis=-1)[..., 0]
    return np.where(needs >= 0, weight, np.nan)


def share_on_needed(attention: np.ndarray, needs: np.ndarray, floor: float = 0) -> np.ndarray:
    """The needed entry's share of the round's weight, above the `floor` that every entry gets."""
    chosen = (attention - floor).clip(min=0)
    return on_needed(chosen, needs) / chosen.sum(axis=-1).clip(min=1e-12)


def share_of_all(weights: np.ndarray, marked: np.ndarray, rounds: np.ndarray) -> np.ndarray:
    """Values whose mean over `rounds` is the share of all their weight that is on marked entries.

    (N, R, H), (N, R, H), (N, R) -> (N, R), NaN in other rounds. A round with no marked entry adds
    its weight to the whole, so a gate gains by closing there. Scaling every weight changes nothing.
    """
    usual = weights[rounds].sum() / max(1, rounds.sum())
    return np.where(rounds, (weights * marked).sum(axis=-1) / max(usual, 1e-12), np.nan)


def mean_gate(attention: np.ndarray) -> np.ndarray:
    """The mean gate over the entries that each round can see: (N, R, H) -> (N, R)."""
    return attention.sum(axis=-1) / np.arange(1, attention.shape[1] + 1)


def share_on_marked(weights: np.ndarray, marked: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The share of the weight that is on marked entries: (..., H) -> (...).

    With no weight at all, every visible entry counts equally.
    """
    weights = (weights + 1e-12) * visible
    return (weights * marked).sum(axis=-1) / weights.sum(axis=-1)


def heaviest_is_marked(weights: np.ndarray, marked: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Whether the heaviest entry is marked: (..., H) -> (...). Entries that tie share the point."""
    heaviest = weights == np.where(visible, weights, -np.inf).max(axis=-1, keepdims=True)
    return share_on_marked(1.0 * heaviest, marked, visible)
