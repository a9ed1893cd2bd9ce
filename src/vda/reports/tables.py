"""The paper's tables. A row is the mean over seeds, and a metric that the data lacks is empty.

A column NAME_sd holds the standard deviation between seeds.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from vda.files import as_text, atomic, load_json, save_json
from vda.reports.doubts import FLOOR

SPLITS = ("v2", "cp")
ACCURACIES = ("overall", "yes_no", "number", "other")
BESIDE = ("_exact", "_unread", "_f1", "_likeness")  # the last columns
RANKING = ("ndcg", "mrr", "r1", "r5", "r10", "mean_rank")


class Result(NamedTuple):
    model: str
    gamma: float | None
    seed: int
    scores: Mapping[str, float | None]  # by column


def table1(
    results: Sequence[Result], data: str, official_cp: bool, reported: str = "val"
) -> pd.DataFrame:
    """Scores are named SPLIT_METRIC. `reported` names the set that the split v2 reports."""
    main = [f"{split}_{accuracy}" for split in SPLITS for accuracy in ACCURACIES]
    table = _table(results, ["model", "gamma", *main], data)
    table = table.assign(cp_split="official" if official_cp else "rebuilt", reported=reported)
    return table[sorted(table, key=lambda name: name.endswith(BESIDE))]


def dialog_table(results: Sequence[Result], data: str, reported: str = "val") -> pd.DataFrame:
    """Table 2 or Table 3."""
    return (
        _table(results, ["model", *RANKING], data).drop(columns="gamma").assign(reported=reported)
    )


def writer_table(results: Sequence[Result], data: str) -> pd.DataFrame:
    """Of captioners or translators."""
    return _table(results, ["model", "bleu"], data).drop(columns="gamma")


def save_table(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as partial:
        texts = {name: table[name].map(as_text) for name in table.select_dtypes(exclude="number")}
        table.assign(**texts).to_csv(partial, index=False, float_format="%.2f", lineterminator="\n")


def load_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(
        path,
        keep_default_na=False,
        na_values=[""],
        dtype=dict.fromkeys(["gamma", "category", "value"], str),
    )


def _table(results: Sequence[Result], leading: list[str], data: str) -> pd.DataFrame:
    runs = pd.DataFrame([result.scores for result in results], dtype=float)
    runs["model"] = [result.model for result in results]
    runs["gamma"] = ["" if result.gamma is None else str(result.gamma) for result in results]
    runs["seeds"] = [result.seed for result in results]
    rows = runs.groupby(["model", "gamma"], sort=False)
    table = rows.mean().assign(seeds=rows["seeds"].nunique(), data=data)
    spread = rows.std().reindex(
        columns=[name for name in leading if name not in ("model", "gamma")]
    )
    table = table.join(spread.add_suffix("_sd")).reset_index()
    marks = [name for name in table if name.endswith("pretrained")]  # one for each split
    is_marked = table[marks].notna().any(axis=1)
    table = table.drop(columns=marks).assign(pretrained=is_marked.map({True: "yes", False: "no"}))
    fixed = [*leading, "seeds", "data"]
    return table.reindex(columns=[*fixed, *(name for name in table if name not in fixed)])


def with_floor(results: list[Result], floor: Callable[[], Mapping[str, Any]]) -> list[Result]:
    """With the row that needs no model, unless the sweep has it."""
    if any(result.model == FLOOR for result in results):
        return results
    scores, seeds = floor(), dict.fromkeys(result.seed for result in results)
    return results + [Result(FLOOR, None, seed, scores) for seed in seeds]


def save_hardware(scored: Iterable[Path], folder: Path) -> None:
    """Note on what the models were trained, from their scores' folders."""
    machines = {load_json(scores / "hardware.json") for scores in scored}
    save_json(folder / "hardware.json", sorted(machines))
