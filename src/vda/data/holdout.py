"""The part of the training data on which checkpoints are chosen."""

from collections.abc import Sequence

import numpy as np

from vda.errors import InputError


def hold_out(
    pictures: Sequence[str], share: float, seed: int = 0, given: np.ndarray | None = None
) -> np.ndarray:
    """A mask of the validation examples: those `given` by the data, or those of random images."""
    if given is not None and given.any() and not given.all():
        return given
    distinct, picture = np.unique(pictures, return_inverse=True)
    if len(distinct) < 2:
        raise InputError(
            f"The training split has examples of {len(distinct)} images, which leaves none for "
            "validation. Add more data."
        )
    held = np.clip(round(share * len(distinct)), 1, len(distinct) - 1)
    return np.random.default_rng(seed).permutation(len(distinct))[picture] < held


def at_most(most: int | None, rows: np.ndarray, pictures: Sequence[str]) -> np.ndarray:
    """A fixed sample of `rows`, taken by whole images, since images cost the most to process."""
    if most is None or len(rows) <= most:
        return rows
    _, picture = np.unique([pictures[row] for row in rows], return_inverse=True)
    turn = np.random.default_rng(0).permutation(picture.max() + 1)[picture]
    return np.sort(rows[turn.argsort(kind="stable")[:most]])
