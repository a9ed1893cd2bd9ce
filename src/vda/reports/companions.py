"""The companions of Table 3: scores under each history, and attention beside people's labels."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from vda.data.antecedents import Antecedents
from vda.data.dialogs import Dialogs
from vda.metrics.attention import heaviest_is_marked, share_on_marked
from vda.metrics.intervals import estimate, of_seeds, score_interval

HISTORIES = {
    "true": "true history",
    "words": "word noise",
    "turns": "foreign turns",
    "own": "own answers",
    "given": "given answers",
}
OF_HISTORIES = (
    *("model", "history", "mrr", "mrr_low", "mrr_high", "change", "change_low", "change_high"),
    *("ndcg", "dialogs", "candidates", "seeds", "data"),
)
OF_PRONOUNS = (
    *("model", "heaviest", "heaviest_low", "heaviest_high", "share", "share_low", "share_high"),
    *("pronouns", "dialogs", "labels", "seeds", "data"),
)


def histories_table(
    saved: Mapping[str, Sequence[Mapping[str, np.ndarray]]], sets: Mapping[str, Dialogs], data: str
) -> pd.DataFrame:
    """`saved` has each model's seeds. A change is from the true history, and paired with it."""

    def rows(name: str, model: str) -> Iterator[tuple[object, ...]]:
        dialogs, seeds = sets[name], saved[model]
        owners, facts = np.nonzero(dialogs.asked)[0], (len(dialogs.pictures), dialogs.candidates)
        keys = {history: key for history in HISTORIES if (key := f"{name}/{history}") in seeds[0]}
        scores = {history: np.stack([seed[key] for seed in seeds]) for history, key in keys.items()}
        for history, found in scores.items():
            change = estimate(of_seeds(found - scores["true"], owners)).interval
            ndcg = np.mean([seed[f"{keys[history]}/ndcg"] for seed in seeds])
            measured = (
                *score_interval(of_seeds(found, owners)),
                *([None] * 3 if history == "true" else change),
            )
            yield model, history, *measured, ndcg, *facts, len(seeds), data

    every = [row for name in sets for model in saved for row in rows(name, model)]
    return pd.DataFrame(every, columns=OF_HISTORIES)


def pronouns_table(
    attention: Mapping[str, Sequence[np.ndarray]], marks: Antecedents, data: str
) -> pd.DataFrame:
    """`attention` has each model's seeds, (P, H). Three rules that need no model follow."""
    entries = np.eye(marks.marked.shape[1])
    rules = {
        "the last turn": entries[marks.round],
        "the caption": entries[0 * marks.round],
        "chance": 1.0 * marks.visible,
    }
    rows = []
    for model, seeds in {**attention, **{name: [rule] for name, rule in rules.items()}}.items():
        heaviest, share = (
            score_interval(
                of_seeds(100 * measure(np.stack(seeds), marks.marked, marks.visible), marks.dialog)
            )
            for measure in (heaviest_is_marked, share_on_marked)
        )
        counts = len(marks.dialog), len(np.unique(marks.dialog))
        rows.append((model, *heaviest, *share, *counts, marks.source, len(seeds), data))
    return pd.DataFrame(rows, columns=OF_PRONOUNS)
