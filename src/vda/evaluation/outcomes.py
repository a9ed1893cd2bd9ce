"""A model's result on each test question or round, for the detailed reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from vda.errors import InputError
from vda.files import Stored
from vda.metrics.intervals import Sample

SHOWN = 10_000  # answers and attention are saved for this many examples
BOXES = 3  # regions saved per example, by highest weight
MAIN, WRITTEN = "outcomes", "written_clean"  # the second is for generated dialog answers


@dataclass(frozen=True)
class Outcomes(Stored):
    """The results on N examples, of which the first S are shown in reports."""

    rows: np.ndarray  # (N,), each question's row, or each round's dialog
    clusters: np.ndarray  # (N,), equal for those that share an image, a dialog or a group of CP
    scores: np.ndarray  # (N,), the accuracy or the reciprocal rank, in percent
    answers: list[str]  # S of them
    boxes: np.ndarray | None  # (S, BOXES, 5): x1, y1, x2, y2 and the weight
    turns: np.ndarray | None = None  # (S, H), the weight of each entry of the history
    pretrained: bool = False  # whether the model has learnt from other data
    rule: str = ""  # the scoring rule

    @property
    def sample(self) -> Sample:
        return Sample(self.scores, self.clusters)

    @classmethod
    def of(cls, scores: Path, stem: str = MAIN) -> Self:
        """Load the outcomes from the folder of an evaluation."""
        if not cls.are_in(scores, stem):
            raise InputError(f"{scores} is missing, or is from an older vda. Run the pipeline.")
        return cls.load(scores / stem)

    @staticmethod
    def are_in(scores: Path, stem: str) -> bool:
        return (scores / f"{stem}.json").exists()


def heaviest(boxes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The boxes with the highest weights: (S, K, 4), (S, K) -> (S, BOXES, 5)."""
    both = np.concatenate([boxes, weights[..., None]], axis=-1)
    order = (-weights).argsort(axis=-1, kind="stable")[:, :BOXES]
    return np.take_along_axis(both, order[..., None], axis=1).astype(np.float16)
