"""The history entries that the pronouns in questions refer to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vda.datasets.vispro import Pronoun
from vda.files import Stored


@dataclass(frozen=True)
class Antecedents(Stored):
    """The labels of P pronouns. Round 1 has none, since it can only read the caption."""

    dialog: np.ndarray  # (P,)
    round: np.ndarray  # (P,), from 0
    marked: np.ndarray  # (P, H)
    source: str  # where the labels come from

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
        """The history entries that each pronoun's round can read, (P, H)."""
        return np.arange(self.marked.shape[1]) <= self.round[:, None]
