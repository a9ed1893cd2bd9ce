"""The companion tables of Table 3: scores under each history, and attention against labels."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from vda.data.antecedents import Antecedents
from vda.data.dialogs import REPORTED, Dialogs
from vda.evaluation.conditions import KINDS
from vda.evaluation.robustness import MEASURES, measures
from vda.metrics.attention import heaviest_is_marked, share_on_marked
from vda.metrics.intervals import estimate, of_seeds, score_interval
from vda.metrics.partial import UNKNOWN

OF_RANKS = (
    *("model", "history", "mrr", "mrr_low", "mrr_high", "change", "change_low", "change_high"),
    *("ndcg", "dialogs", "candidates", "seeds", "data"),
)
OF_WRITTEN = {name: "written" if name == "score" else f"written_{name}" for name in MEASURES}
OF_WRITTEN |= {name: name for name in MEASURES if name.startswith("flipped")}
Saved = Mapping[str, Sequence[Mapping[str, np.ndarray]]]  # each model's seeds
OF_PRONOUNS = (
    *("model", "heaviest", "heaviest_low", "heaviest_high", "share", "share_low", "share_high"),
    *("pronouns", "dialogs", "labels", "seeds", "data"),
)


def histories_table(
    models: Sequence[str], ranked: Saved, written: Saved, sets: Mapping[str, Dialogs], data: str
) -> pd.DataFrame:
    """Ranks cover all dialogs, and generated answers only the first few of the test set.

    A change is a paired difference from the true history.
    """

    def of_ranks(name: str, model: str, kind: str) -> dict[str, object]:
        if f"{name}/{kind}" not in (seeds := ranked.get(model, [{}]))[0]:
            return {}
        owners = np.nonzero(sets[name].asked)[0]
        found, true = (np.stack([s[f"{name}/{k}"] for s in seeds]) for k in (kind, "true"))
        change = UNKNOWN if kind == "true" else estimate(of_seeds(found - true, owners)).interval
        ndcg = np.mean([seed[f"{name}/{kind}/ndcg"] for seed in seeds])
        values = *score_interval(of_seeds(found, owners)), *change, ndcg
        return dict(zip(OF_RANKS[2:], values, strict=False)) | {"seeds": len(seeds)}

    def of_written(name: str, model: str, kind: str) -> dict[str, object]:
        if name != REPORTED or kind not in (seeds := written.get(model, [{}]))[0]:
            return {}
        found = measures(seeds, kind, seeds[0]["dialog"]).items()
        about: dict[str, object] = {"seeds": len(seeds), "rule": str(seeds[0]["rule"])}
        return about | {OF_WRITTEN[key]: value for key, value in found}

    rows = [
        found
        | {"model": model, "history": kind, "data": data}
        | {"dialogs": len(sets[name].pictures), "candidates": sets[name].candidates}
        for name, model, kind in product(sets, models, sorted(KINDS, key=lambda k: k != "true"))
        if (found := of_ranks(name, model, kind) | of_written(name, model, kind))
    ]
    table = pd.DataFrame(rows, columns=[*OF_RANKS, *OF_WRITTEN.values(), "rule"])
    return table.astype({"written_count": "Int64", "flipped_of": "Int64"})


def pronouns_table(
    attention: Mapping[str, Sequence[np.ndarray]], marks: Antecedents, data: str
) -> pd.DataFrame:
    """The pronoun table. `attention` has each model's seeds, (P, H). Three baselines follow."""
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
