"""A table as people read it: its main columns, each with its spread. Also as LaTeX."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from vda.reports.doubts import HEADLINES, floor_of, has_cp, label

TITLES = {
    "table1": "Table 1. VQA accuracy, on the ordinary split (v2) and under changing priors (CP)",
    "table2": "Table 2. Visual dialog",
    "table3": "Table 3. Visual dialog with a noisy history",
    "captions": "Captions",
    "translation": "Translation",
}
HEADERS = {
    **{"v2_overall": "v2 all", "v2_yes_no": "yes/no", "v2_number": "number", "v2_other": "other"},
    **{"cp_overall": "CP all", "cp_yes_no": "yes/no", "cp_number": "number", "cp_other": "other"},
    **{"ndcg": "NDCG", "mrr": "MRR", "r1": "R@1", "r5": "R@5", "r10": "R@10"},
    **{"mean_rank": "mean rank", "bleu": "BLEU"},
}
CONTROLS = INTERVAL_IS, FLOOR_IS, SHUFFLED_IS = "95% interval", "floor", "other picture"
PRETRAINED = " (pretrained)"


class Display(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def display(name: str, table: pd.DataFrame, *, with_controls: bool = False) -> Display:
    """The controls are the floor, and the score with another picture, beside each main score."""
    headers, controlled = {}, {h.score: h for h in HEADLINES.get(name, []) if with_controls}
    for column, header in HEADERS.items():
        headers[column] = header
        if column in controlled:
            table = table.assign(**{f"{column}_floor": floor_of(table, column)})
            headers |= {f"{column}_floor": FLOOR_IS, controlled[column].shuffled: SHUFFLED_IS}
    columns = [column for column in headers if column in table and table[column].notna().any()]

    def cell(row: pd.Series, column: str) -> str:
        if isinstance(row[column], str):
            return row[column]
        spread = row.get(f"{column}_sd")
        mean = "" if pd.isna(row[column]) else f"{row[column]:.2f}"
        return mean if pd.isna(spread) else f"{mean} ± {spread:.2f}"

    if "mrr_low" in table and with_controls:
        bounds = zip(table["mrr_low"], table["mrr_high"], strict=True)
        table = table.assign(interval=[f"{low:.1f}–{high:.1f}" for low, high in bounds])
        columns.insert(columns.index("mrr") + 1, "interval")
        headers["interval"] = INTERVAL_IS
    rows = [
        [
            label(row) + PRETRAINED * (row.get("pretrained") == "yes"),
            *(cell(row, c) for c in columns),
        ]
        for _, row in table.iterrows()
    ]
    title = TITLES[name] + (
        f", on {table['dialogs'].iloc[0]:,} dialogs" if "dialogs" in table else ""
    )
    if name == "table1" and not has_cp(table):
        title, headers = "Table 1. Accuracy", headers | {"v2_overall": "all"}
    return Display(title, ["model", *(headers[column] for column in columns)], rows)


def latex(tables: Iterable[Display], note: str) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(_escaped, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        caption = re.sub(r"^Table \d\. ", "", table.title)
        lines += [r"\begin{table*}", r"\centering\small"]
        lines += [rf"\caption{{{_escaped(f'{caption}. {note}')}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule"]
        lines += [line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    """Names of models and of data hold no other mark that LaTeX reads."""
    return text.replace("_", r"\_").replace("±", r"$\pm$").replace("γ", r"$\gamma$")


def metrics_of(table: pd.DataFrame) -> dict[str, dict[str, float | None]]:
    """As `dvc metrics` reads them."""
    return {
        "-".join(row[["model", "gamma"] if "gamma" in row else ["model"]].dropna()): {
            column: None if pd.isna(row[column]) else row[column]
            for column in HEADERS
            if column in row
        }
        for _, row in table.iterrows()
    }
