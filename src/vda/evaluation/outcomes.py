"""What a model made of each reported question or round, for the reports that go below the mean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from vda.errors import InputError
from vda.files import Stored
from vda.metrics.intervals import Sample

SHOWN = 10_000  # the first examples, of which the answers and the attention are kept
BOXES = 3  # the heaviest regions of each
MAIN, WRITTEN = "outcomes", "written_clean"  # the second is of a dialog row that writes


@dataclass(frozen=True)
class Outcomes(Stored):
    """N examples, of which S are shown."""

    rows: np.ndarray  # (N,), of the questions; or a round's dialog
    clusters: np.ndarray  # (N,), equal for those that share an image, a dialog or a group of CP
    scores: np.ndarray  # (N,), the accuracy or the reciprocal rank, in percent
    answers: list[str]  # S of them
    boxes: np.ndarray | None  # (S, BOXES, 5): x1, y1, x2, y2 and the weight
    turns: np.ndarray | None = None  # (S, H), the weight of each entry of the history
    pretrained: bool = False  # whether the model has learnt from other data
    rule: str = ""  # by which answers were scored

    @property
    def sample(self) -> Sample:
        return Sample(self.scores, self.clusters)

    @classmethod
    def of(cls, scores: Path, stem: str = MAIN) -> Self:
        """From the folder of an evaluation."""
        if not cls.are_in(scores, stem):
            raise InputError(f"{scores} is missing, or is of an earlier vda. Run the pipeline.")
        return cls.load(scores / stem)

    @staticmethod
    def are_in(scores: Path, stem: str) -> bool:
        return (scores / f"{stem}.json").exists()


def heaviest(boxes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(S, K, 4), (S, K) -> (S, BOXES, 5)."""
    both = np.concatenate([boxes, weights[..., None]], axis=-1)
    order = (-weights).argsort(axis=-1, kind="stable")[:, :BOXES]
    return np.take_along_axis(both, order[..., None], axis=1).astype(np.float16)
