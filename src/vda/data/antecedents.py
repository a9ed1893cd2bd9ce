"""Which entries of the history some questions refer to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vda.datasets.vispro import Pronoun
from vda.files import Stored


@dataclass(frozen=True)
class Antecedents(Stored):
    """P pronouns. Round 1 has none, since it can only read the caption."""

    dialog: np.ndarray  # (P,)
    round: np.ndarray  # (P,), from 0
    marked: np.ndarray  # (P, H)
    source: str  # of the labels

    @classmethod
    def of(cls, pronouns: Sequence[Sequence[Pronoun]], entries: int, source: str) -> Self:
        found = [(d, one) for d, some in enumerate(pronouns) for one in some if one.round]
        marked = np.zeros((len(found), entries), bool)
        for row, (_, pronoun) in zip(marked, found, strict=True):
            row[[*pronoun.entries]] = True
        dialog, round_ = np.array([(d, p.round) for d, p in found], int).reshape(-1, 2).T
        return cls(dialog, round_, marked, source)

    @property
    def visible(self) -> np.ndarray:
        """(P, H)."""
        return np.arange(self.marked.shape[1]) <= self.round[:, None]
