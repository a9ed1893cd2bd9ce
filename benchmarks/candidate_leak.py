"""How much a ranker that reads no question gains over the floor, on each kind of candidates.

python benchmarks/candidate_leak.py $DATA
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from vda.data.candidates import with_candidates
from vda.datasets.dialogs import read_dialogs
from vda.datasets.visdial import DialogFile
from vda.metrics.intervals import Estimate, Sample, estimate
from vda.metrics.ranking import ranks_from_scores, tie_breakers

FOLDS = 3


class Leak(NamedTuple):
    floor: float  # the MRR of ranking by frequency in training
    gain: Estimate  # of the fitted ranker over it
    new_true: float  # the percentage of true answers that training never gave
    new_wrong: float


def leak(test: DialogFile, train: DialogFile) -> Leak:
    """The ranker knows an answer's frequency, novelty and length. Other dialogs teach it."""
    times = Counter(turn.answer for dialog in train.dialogs for turn in dialog.rounds)
    known = np.array([(times[text], len(text.split()), len(text)) for text in test.answers])
    turns = [(n, turn) for n, dialog in enumerate(test.dialogs) for turn in dialog.rounds]
    owner, options = np.array([n for n, _ in turns]), np.stack([t.options for _, t in turns])
    is_true = np.arange(options.shape[1]) == np.array([[turn.gt_index] for _, turn in turns])
    features, fitted = known[options], np.zeros(options.shape)
    for fold in (owner % FOLDS == n for n in range(FOLDS)):
        ranker = HistGradientBoostingClassifier(
            max_iter=40, max_depth=4, min_samples_leaf=100, l2_regularization=5, random_state=0
        ).fit(features[~fold].reshape(-1, 3), is_true[~fold].ravel())
        fitted[fold] = ranker.decision_function(known)[options[fold]]
    ties = tie_breakers(test.answers)[options]
    floor, ours = (100 / ranks_from_scores(s, ties)[is_true] for s in (features[..., 0], fitted))
    new = 100 * (features[..., 0] == 0)
    gain = estimate([Sample(ours - floor, owner)])
    return Leak(floor.mean(), gain, new[is_true].mean(), new[~is_true].mean())


def without_candidates(file: DialogFile, count: int | None = None) -> DialogFile:
    dialogs = [
        dialog._replace(rounds=[r._replace(options=None, gt_index=None) for r in dialog.rounds])
        for dialog in file.dialogs[:count]
    ]
    return file._replace(answers=[], dialogs=dialogs)


def leaks(data: Path, sizes: tuple[int, ...]) -> Iterator[tuple[str, Leak]]:
    """The official candidates first, and then those built for so many validation dialogs."""
    train = read_dialogs(data / "text-only/visdial/train.jsonl.gz")
    official = read_dialogs(data / "text-only/visdial/visdial_1.0_val.json")
    every = read_dialogs(data / "visdial-val-text/VisDial_v1.0_queries_val.json.gz")
    yield "97 dialogs, official", leak(official, train)
    bare = {"The same, built": without_candidates(official)}
    bare |= {f"{size:,} dialogs, built": without_candidates(every, size) for size in sizes}
    yield from ((name, leak(with_candidates(file, train, 0), train)) for name, file in bare.items())


if __name__ == "__main__":
    for name, found in leaks(Path(sys.argv[1]), (20, 500, 2064)):
        gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(*found.gain.interval)
        new = f"{found.new_true:.0f}% | {found.new_wrong:.0f}%"
        print(f"| {name} | {found.floor:.1f} | {gain} | {new} |")
