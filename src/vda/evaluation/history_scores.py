"""Scoring a dialog model on other histories, on a second set of dialogs, and on pronouns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vda.data.antecedents import Antecedents
from vda.data.batches import DialogBatches
from vda.data.dialogs import BESIDE, REPORTED, Dialogs
from vda.evaluation.histories import Histories, Pass
from vda.nn import DialogModel


@dataclass(frozen=True)
class Versions:
    """The folders of the dialogs and of their other histories."""

    corpus: Path
    noise: Path
    companions: Path


def of_other_dialogs(model: DialogModel, like: DialogBatches, dialogs: Dialogs) -> Histories:
    rows = np.arange(len(dialogs.pictures))
    return Histories(model, replace(like, rows=rows, dialogs=dialogs), None)


def under_each_history(
    model: DialogModel, reported: Histories, done: Mapping[str, Pass], versions: Versions
) -> dict[str, np.ndarray]:
    """Reciprocal ranks as SET/HISTORY, and SET/HISTORY/ndcg. Passes in `done` are reused."""
    sets = {REPORTED: (reported, dict(done))}
    if _exists(beside := versions.corpus / BESIDE) and not model.is_slow:
        other = of_other_dialogs(model, reported.batches, Dialogs.load(beside))
        folders = {"words": "words", "foreign": "turns"}.items()
        noisy = {kind: other.stored(versions.noise / name / BESIDE) for kind, name in folders}
        sets[BESIDE] = other, {"true": other.of(other.dialogs), **noisy}
    found = {}
    for name, (histories, passes) in sets.items():
        if not model.is_slow:
            passes["own"] = histories.own(passes["true"])
            if _exists(given := versions.companions / name):
                passes["given"] = histories.stored(given)
        for history, one in passes.items():
            found[f"{name}/{history}"] = one.by_round
            found[f"{name}/{history}/ndcg"] = np.array(one.ndcg, float)
    return found


def at_the_pronouns(
    model: DialogModel, like: DialogBatches, clean: Pass, companions: Path
) -> dict[str, dict[str, np.ndarray]]:
    """The attention above its minimum, (P, H), in the round of each of the `Antecedents`."""
    if model.is_slow or not _exists(companions / "antecedents"):
        return {}
    dialogs, attention = Dialogs.load(companions / "pronoun_dialogs"), clean.scored.attention
    if (dialogs.pictures, dialogs.spoken()) != (clean.dialogs.pictures, clean.dialogs.spoken()):
        attention = of_other_dialogs(model, like, dialogs).of(dialogs).scored.attention
    marks = Antecedents.load(companions / "antecedents")
    assert attention is not None
    above = (attention[marks.dialog, marks.round] - model.attention_floor).clip(min=0)
    return {"pronouns": {"attention": above}}


def _exists(stem: Path) -> bool:
    return stem.with_suffix(".json").exists()
