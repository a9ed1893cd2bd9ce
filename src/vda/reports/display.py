"""A table formatted for reading: its main columns, each with its interval and its count."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from vda.evaluation.conditions import KINDS
from vda.reports.tables import variant_of

TITLES = {
    "table1": "Table 1. Accuracy",
    "table2": "Table 2. Visual dialog",
    "table3": "Table 3. Visual dialog with a noisy history",
    "captions": "Captions",
    "translation": "Translation",
}
SPLITS = {"v2": " on the ordinary split", "cp": " under changing priors"}
ACCURACIES = {"overall": "all", "balanced": "balanced", "yes_no": "yes/no"}
ACCURACIES |= {"number": "number", "other": "other"}
OTHERS = {"ndcg": "NDCG", "mrr": "MRR", "r1": "R@1", "r5": "R@5", "r10": "R@10"}
OTHERS |= {"mean_rank": "mean rank", "bleu": "BLEU", "written": "written"}
LEAD, OTHER_IMAGE, EXACT = "lead over blind", "other image", "exact match"
FAULTS = {"unread": "unread", "refused": "refused", "cut_off": "cut off"}
CHECKS_OF_QUESTIONS = {"lead": LEAD, "shuffled_regions": OTHER_IMAGE, "exact": EXACT} | FAULTS
CHECKS_OF_DIALOGS = {"mrr_lead": LEAD, "mrr_shuffled_regions": OTHER_IMAGE}
CHECKS_OF_DIALOGS |= {"written_other_image": "written, other image"}
CHECKS_OF_DIALOGS |= {f"written_{name}": header for name, header in FAULTS.items()}
CHECKS = {*CHECKS_OF_QUESTIONS.values(), *CHECKS_OF_DIALOGS.values()}
PRETRAINED = " (pretrained)"
MEANINGS = {
    "all": "accuracy on every question",
    "balanced": "accuracy in which every true answer of a question type has the same weight",
    "yes/no": "accuracy on the questions with that type of answer, as in the next columns",
    "NDCG": "how high all the answers that annotators accept are ranked, in annotated rounds",
    "MRR": "the mean of 1 over the true answer's rank",
    "R@1": "how often the true answer is first; R@5 and R@10 count the first 5 and 10",
    "mean rank": "the true answer's mean rank, so lower is better",
    "BLEU": "the overlap of word sequences with the references",
    LEAD: "the paired lead over question-only or lf-blind, which is trained without images",
    OTHER_IMAGE: "the main score with the wrong image, where a model that looks loses points",
    EXACT: "the score if a reply had to be the true answer itself",
    "unread": "how many replies give no answer of the right kind, or several; they count as wrong",
    "written": "the score of the answers that the model writes itself",
    "written, other image": "the same with the wrong image",
    "refused": "how many requests the server would not answer; they count as wrong",
    "cut off": "how many replies reached max_tokens; they are scored as far as they go",
    "flipped": "the share of the answers that were right with no history, and become the false one",
    **{name: kind.meaning for name, kind in KINDS.items()},
    "heaviest entry": "how often the entry with the most weight is one that is referred to",
    "share of the weight": "how much of the weight lies on such entries",
}


class Display(NamedTuple):
    key: str  # for its label in LaTeX
    title: str
    header: list[str]
    rows: list[list[str]]
    models: Sequence[str]  # of the rows, as TASK/VARIANT
    rule: str = ""  # the scoring rule
    counts: list[str] = []  # a last row, with the examples of each column  # noqa: RUF012

    @property
    def legend(self) -> dict[str, str]:
        return {cell: MEANINGS[cell] for cell in self.header if cell in MEANINGS}


def displays(name: str, table: pd.DataFrame, *, with_checks: bool = False) -> list[Display]:
    """The displays of a table; Table 1 has one per split. Checks show if a model uses the image."""
    if name != "table1":
        title = TITLES[name] + (_dataset_size(table) if "dialogs" in table else "")
        headers = OTHERS | (CHECKS_OF_DIALOGS if with_checks else {})
        return [
            _display(name, title, "dialog" if name.startswith("table") else name, table, headers)
        ]
    headers = ACCURACIES | (CHECKS_OF_QUESTIONS if with_checks else {})
    splits = [s for s in SPLITS if f"{s}_overall" in table and table[f"{s}_overall"].notna().any()]
    return [
        _display(
            f"{name}-{split}",
            TITLES[name] + SPLITS[split] * ("cp" in splits),
            "vqa",
            table.dropna(subset=f"{split}_overall"),
            {f"{split}_{column}": header for column, header in headers.items()},
        )
        for split in splits
    ]


def _display(
    key: str, title: str, task: str, table: pd.DataFrame, headers: dict[str, str]
) -> Display:
    def cell(row: pd.Series, column: str) -> str:
        if headers[column] in FAULTS.values():
            return "" if pd.isna(row[column]) else f"{row[column]:g}"
        return _with_interval(row, column, "+.2f" if headers[column] == LEAD else ".2f")

    columns = [column for column in headers if column in table and table[column].notna().any()]
    columns = [c for c in columns if headers[c] not in FAULTS.values() or table[c].any()]
    counts = [
        f"{table[c].max():,.0f}" if c in table else "" for c in (f"{c}_count" for c in columns)
    ]
    rows = [row for _, row in table.iterrows()]
    return Display(
        key,
        title,
        ["model", *(headers[column] for column in columns)],
        [
            [variant_of(row) + PRETRAINED * (row.get("pretrained") == "yes")]
            + [cell(row, column) for column in columns]
            for row in rows
        ],
        [f"{task}/{variant_of(row)}" for row in rows],
        table["rule"].iloc[0] if "rule" in table else "",
        ["count", *counts] if any(counts) else [],
    )


def of_histories(table: pd.DataFrame) -> Iterator[Display]:
    """For each set of dialogs, a table of ranks and one of generated answers, by history."""
    for n, (_, of_a_set) in enumerate(table.groupby(["dialogs", "candidates"], sort=False), 1):
        if not (ranked := of_a_set.dropna(subset="mrr")).empty:
            title = (
                f"MRR with the true history, and its change with others{_dataset_size(of_a_set)}"
            )
            yield _by_history(f"histories-{n}", title, ranked, "mrr", "change")
        if not (written := of_a_set.dropna(subset="written")).empty:
            title = "The score of written answers with the true history, and its change with others"
            title += " (told is a score)" * ("told" in {*written["history"]})
            if len(rules := written.groupby("rule", sort=False)["model"].unique()) > 1:
                by_rule = (f"{rule} for {', '.join(models)}" for rule, models in rules.items())
                title += f". The scoring rules differ: {'; '.join(by_rule)}"
            else:
                title += f", by the rule {rules.index[0]}"
            yield _by_history(f"written-{n}", title, written, "written", "written_change")


def _by_history(key: str, title: str, table: pd.DataFrame, score: str, change: str) -> Display:
    cells, counts = {}, {}
    for _, row in table.iterrows():
        model, kind = row["model"], row["history"]
        shown = (score, ".2f") if pd.isna(row[change]) else (change, "+.2f")
        cells[model, kind] = _with_interval(row, *shown)
        if score == "written":
            counts[kind] = f"{row['written_count']:,.0f}"
            if kind == "false" and pd.notna(row["flipped"]):
                cells[model, "flipped"] = _with_interval(row, "flipped", ".2f")
    models, header = ([*dict.fromkeys(part)] for part in zip(*cells, strict=True))
    return Display(
        key,
        title,
        ["model", *header],
        [[model, *(cells.get((model, name), "") for name in header)] for model in models],
        [f"dialog/{model}" for model in models],
        counts=["count", *(counts.get(name, "") for name in header)] if counts else [],
    )


def of_pronouns(table: pd.DataFrame) -> Iterator[Display]:
    for (labels, count), part in table.groupby(["labels", "pronouns"]):
        yield Display(
            "pronouns",
            f"Attention at {count:,} pronouns, against {labels}",
            ["model", "heaviest entry", "share of the weight"],
            [
                [
                    row["model"],
                    *(_with_interval(row, name, ".1f") for name in ("heaviest", "share")),
                ]
                for _, row in part.iterrows()
            ],
            [f"dialog/{model}" for model in part["model"]],
        )


def with_interval(value: float, low: float, high: float, form: str = ".1f") -> str:
    """The interval has one decimal, unless it is so narrow that it needs two."""
    ends = f"{form[:-2]}{2 if high - low < 1 and form.endswith('.2f') else 1}f"
    text = f"{value:{form}}" + (f" ({low:{ends}} to {high:{ends}})" if pd.notna(low) else "")
    return text.replace("-", "−")


def noise_verdict(is_within_noise: bool, low: float, high: float) -> str:
    if not is_within_noise:
        return "more than noise"
    return "within the noise" + ", since fewer than six images or dialogs differ" * (low * high > 0)


def _with_interval(row: pd.Series, name: str, form: str) -> str:
    low, high = (row.get(f"{name}_{end}", float("nan")) for end in ("low", "high"))
    return "" if pd.isna(row[name]) else with_interval(row[name], low, high, form)


def _dataset_size(table: pd.DataFrame) -> str:
    first = table.iloc[0]
    return f", on {first['dialogs']:,} dialogs with {first['candidates']} candidates"


def metrics_of(table: pd.DataFrame) -> dict[str, dict[str, float | None]]:
    """The table's scores in the format that `dvc metrics` reads."""
    return {
        variant_of(row): {
            column: None if pd.isna(row[column]) else row[column]
            for column in (*(f"{s}_{name}" for s in SPLITS for name in ACCURACIES), *OTHERS)
            if column in row
        }
        for _, row in table.iterrows()
    }
