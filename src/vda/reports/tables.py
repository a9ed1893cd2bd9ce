"""The paper's tables. A row is the mean over seeds, and a metric that the data lacks is empty.

A column NAME_sd holds the standard deviation between seeds.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from vda.files import as_text, load_json, save_json, write_bytes
from vda.metrics.intervals import Sample, estimate, paired
from vda.models.names import RULES

SPLITS = ("v2", "cp")
ACCURACIES = ("overall", "yes_no", "number", "other")
BESIDE = ("_exact", "_unread", "_f1", "_likeness")  # the later columns
RANKING = ("ndcg", "mrr", "r1", "r5", "r10", "mean_rank")


class Result(NamedTuple):
    model: str
    gamma: float | None
    seed: int
    scores: Mapping[str, float | None]  # by column


def table1(
    results: Sequence[Result], data: str, official_cp: bool, reported: str = "val", rule: str = ""
) -> pd.DataFrame:
    """Table 1, with scores named SPLIT_METRIC. `reported` names the test set of the split v2."""
    main = [f"{split}_{accuracy}" for split in SPLITS for accuracy in ACCURACIES]
    balanced = [f"{split}_balanced" for split in SPLITS]
    table = _table(results, ["model", "gamma", *main, *balanced], data)
    table = table.assign(cp_split="official" if official_cp else "rebuilt", reported=reported)
    table = table[sorted(table, key=lambda name: name.endswith(BESIDE))].assign(rule=rule)
    table = table[sorted(table, key=lambda name: "_balanced" in name)]
    return table[sorted(table, key=lambda name: name.endswith(("_refused", "_cut_off")))]


def dialog_table(results: Sequence[Result], data: str, reported: str = "val") -> pd.DataFrame:
    """Table 2 or Table 3."""
    return (
        _table(results, ["model", *RANKING], data).drop(columns="gamma").assign(reported=reported)
    )


def writer_table(results: Sequence[Result], data: str) -> pd.DataFrame:
    """The table of captioners or of translators."""
    return _table(results, ["model", "bleu"], data).drop(columns="gamma")


def as_csv(table: pd.DataFrame, digits: int = 2) -> str:
    texts = {name: table[name].map(as_text) for name in table.select_dtypes(exclude="number")}
    form = f"%.{digits}f"
    return table.assign(**texts).to_csv(index=False, float_format=form, lineterminator="\n")


def save_table(table: pd.DataFrame, path: Path, digits: int = 2) -> None:
    write_bytes(path, as_csv(table, digits).encode())


def load_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(
        path,
        keep_default_na=False,
        na_values=[""],
        dtype=dict.fromkeys(["gamma", "category", "value", "history"], str),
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


def with_leads(
    table: pd.DataFrame, column: str, samples: Mapping[str, Sequence[Sample]], blind: str
) -> pd.DataFrame:
    """The table with each row's paired lead over the `blind` model, if that is in `samples`."""
    leads = {
        name: estimate(paired(of_seeds, samples[blind])).interval
        for name, of_seeds in samples.items()
        if blind in samples and name not in (blind, *RULES)
    }
    cells = [leads.get(variant_of(row), (None,) * 3) for _, row in table.iterrows()]
    names = [column, f"{column}_low", f"{column}_high"]
    return table.join(pd.DataFrame(cells, columns=names, dtype=float))


def variant_of(row: pd.Series) -> str:
    """A row's model as the sweep names it, such as vda-0.5."""
    gamma = row.get("gamma", "")
    return row["model"] if pd.isna(gamma) or gamma == "" else f"{row['model']}-{gamma}"


def save_hardware(scored: Iterable[Path], folder: Path) -> None:
    """Save the hardware that the models were trained on, read from their score folders."""
    machines = {load_json(scores / "hardware.json") for scores in scored}
    save_json(folder / "hardware.json", sorted(machines))
