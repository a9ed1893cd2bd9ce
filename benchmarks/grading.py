"""How well the grading of sentences agrees with people, on VisDial's dense annotations.

python benchmarks/grading.py DATA
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from vda.datasets.dialogs import read_dialogs
from vda.datasets.rounds import read_relevance
from vda.metrics.vqa import plain
from vda.scoring.rules import Rule
from vda.scoring.scorer import Truth, mark
from vda.scoring.sentences import Pair, cosines, likeness, token_f1


def judged(data: Path) -> tuple[list[Pair], np.ndarray, np.ndarray]:
    """Candidates beside a true answer that people accept, whether they do so too, and the round."""
    folder = data / "text-only/visdial"
    file = read_dialogs(folder / "visdial_1.0_val.json")
    dense = read_relevance(folder / "visdial_1.0_val_dense_annotations.json", file)
    found = []
    for (d, r), relevance in dense.items():
        turn = file.dialogs[d].rounds[r]
        for n, row in enumerate(turn.options if relevance[turn.gt_index] >= 0.5 else []):
            if n != turn.gt_index and not 0 < relevance[n] < 0.59:
                found.append((Pair(file.answers[row], turn.answer, turn.question), relevance[n], d))
    pairs, relevances, rounds = zip(*found, strict=True)
    return [*pairs], np.array(relevances) > 0, np.array(rounds)


def main(data: Path) -> None:
    pairs, accepted, rounds = judged(data)
    replies, truths, _ = zip(*pairs, strict=True)
    marks = mark(replies, [Truth([p.truth], p.question) for p in pairs], Rule("by-kind"))
    measures = {
        "exact match": [plain(p.reply) == plain(p.truth) for p in pairs],
        "token F1": [token_f1(p.reply, p.truth) for p in pairs],
        "the encoder's cosine": cosines(replies, truths),
        "likeness": likeness(pairs),
        "the whole scorer": [one.score for one in marks],
    }
    print(f"{len({*rounds})} rounds: {accepted.sum()} accepted and {(~accepted).sum()} rejected")
    random, distinct = np.random.default_rng(0), np.unique(rounds)
    samples = [
        np.concatenate(
            [np.flatnonzero(rounds == d) for d in random.choice(distinct, len(distinct))]
        )
        for _ in range(500)
    ]
    for name, values in measures.items():
        grades = np.array(values, float)
        areas = [100 * roc_auc_score(accepted[rows], grades[rows]) for rows in samples]
        low, high = np.quantile(areas, [0.025, 0.975])
        print(
            f"{name}: area {100 * roc_auc_score(accepted, grades):.1f} ({low:.1f} to {high:.1f}), "
            f"means {100 * grades[accepted].mean():.1f} and {100 * grades[~accepted].mean():.1f}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
