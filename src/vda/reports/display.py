"""A table as people read it: its main columns, each with its spread. Also as LaTeX."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from vda.evaluation.conditions import KINDS
from vda.reports.doubts import HEADLINES, floor_of, has_cp, label
from vda.reports.tables import variant_of

TITLES = {
    "table1": "Table 1. VQA accuracy, on the ordinary split (v2) and under changing priors (CP)",
    "table2": "Table 2. Visual dialog",
    "table3": "Table 3. Visual dialog with a noisy history",
    "captions": "Captions",
    "translation": "Translation",
}
HEADERS = {
    **{"v2_overall": "v2 all", "v2_balanced": "balanced"},
    **{"v2_yes_no": "yes/no", "v2_number": "number", "v2_other": "other"},
    **{"cp_overall": "CP all", "cp_balanced": "balanced"},
    **{"cp_yes_no": "yes/no", "cp_number": "number", "cp_other": "other"},
    **{"ndcg": "NDCG", "mrr": "MRR", "r1": "R@1", "r5": "R@5", "r10": "R@10"},
    **{"mean_rank": "mean rank", "bleu": "BLEU", "written": "written"},
}
INTERVAL_IS, FLOOR_IS, SHUFFLED_IS = "95% interval", "floor", "other picture"
EXACT_IS, UNREAD_IS, LEAD_IS = "exact match", "unread", "lead over blind"
CONTROLS = INTERVAL_IS, FLOOR_IS, LEAD_IS, SHUFFLED_IS, EXACT_IS, UNREAD_IS
PRETRAINED = " (pretrained)"
MEANINGS = {
    "all": "accuracy on every question",
    "v2 all": "accuracy on every question of the ordinary split",
    "CP all": "accuracy where the test answers are distributed unlike the training answers",
    "balanced": "accuracy in which every true answer of a question type has the same weight",
    "yes/no": "accuracy on those questions alone, as for “number” and “other”",
    "NDCG": "how high all the answers that people accept are ranked, in annotated rounds",
    "MRR": "the mean of 1 over the true answer's rank",
    "R@1": "how often the true answer is first; R@5 and R@10 count the first 5 and 10",
    "mean rank": "of the true answer, so lower is better",
    "BLEU": "the overlap of word sequences with the references",
    INTERVAL_IS: "of MRR, over dialogs and seeds",
    FLOOR_IS: "the best score of a rule that needs no model. The row “prior” gives the commonest "
    "training answers, and under changing priors “rarest-answer” gives the rarest",
    LEAD_IS: "the paired lead over a model that was trained without images, with its 95% interval",
    SHUFFLED_IS: "the score with the wrong picture, where a model that looks loses points",
    EXACT_IS: "the score if a reply had to be the true answer itself",
    UNREAD_IS: "how many replies give no answer of the right kind, or several; they count as wrong",
    "written": "the score of the answers that the model writes itself, with its 95% interval",
    "written, other picture": "the same with the wrong picture",
    "refused": "how many requests the server would not answer; they count as wrong",
    "cut off": "how many replies reached max_tokens; they are scored as far as they go",
    "flipped": "the share of the answers that were right with no history, and become the false one",
    **{name: kind.meaning for name, kind in KINDS.items()},
    "heaviest entry": "how often the entry with the most weight is one that is referred to",
    "share of the weight": "how much of the weight lies on such entries",
}


class Display(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    models: Sequence[str] = ()  # of the rows, as TASK/VARIANT
    rule: str = ""  # by which its answers were scored

    @property
    def legend(self) -> dict[str, str]:
        return {cell: MEANINGS[cell] for cell in self.header if cell in MEANINGS}


def display(name: str, table: pd.DataFrame, *, with_controls: bool = False) -> Display:
    """The controls stand beside each main score: the floor, the blind model, another image."""
    headers, controlled = {}, {h.score: h for h in HEADLINES.get(name, []) if with_controls}
    for column, header in HEADERS.items():
        headers[column] = header
        if column in controlled:
            table = table.assign(**{f"{column}_floor": floor_of(table, column)})
            headers |= {f"{column}_floor": FLOOR_IS, controlled[column].lead: LEAD_IS}
            headers |= {controlled[column].shuffled: SHUFFLED_IS}
            exact, unread = (f"{column.partition('_')[0]}_{name}" for name in ("exact", "unread"))
            headers |= {exact: EXACT_IS} | (
                {unread: UNREAD_IS} if unread in table and table[unread].any() else {}
            )
    for column in table if with_controls else ():
        if column.endswith(("_refused", "_cut_off")) and table[column].any():
            headers[column] = column.partition("_")[2].replace("_", " ")
    headers |= {"written_other_image": "written, other picture"} if with_controls else {}
    columns = [column for column in headers if column in table and table[column].notna().any()]

    def cell(row: pd.Series, column: str) -> str:
        if isinstance(row[column], str):
            return row[column]
        if headers[column] == LEAD_IS and pd.notna(row[column]):
            return _with_interval(row, column, "+.1f")
        if column == "written" and with_controls:
            return _with_interval(row, column, ".1f")
        spread = row.get(f"{column}_sd")
        form = "g" if headers[column] in (UNREAD_IS, "refused", "cut off") else ".2f"
        mean = "" if pd.isna(row[column]) else f"{row[column]:{form}}"
        return mean if pd.isna(spread) else f"{mean} ± {spread:.2f}"

    if "mrr_low" in table and with_controls:
        bounds = zip(table["mrr_low"], table["mrr_high"], strict=True)
        table = table.assign(
            interval=[f"{low:.1f}–{high:.1f}" * pd.notna(low) for low, high in bounds]
        )
        columns.insert(columns.index("mrr") + 1, "interval")
        headers["interval"] = INTERVAL_IS
    rows = [
        [
            label(row) + PRETRAINED * (row.get("pretrained") == "yes"),
            *(cell(row, c) for c in columns),
        ]
        for _, row in table.iterrows()
    ]
    title = TITLES[name] + (_on_which(table) if "dialogs" in table else "")
    if name == "table1" and not has_cp(table):
        title, headers = "Table 1. Accuracy", headers | {"v2_overall": "all"}
    task = "vqa" if name == "table1" else "dialog" if name in HEADLINES else name
    models = [f"{task}/{variant_of(row)}" for _, row in table.iterrows()]
    rule = table["rule"].iloc[0] if "rule" in table else ""
    return Display(title, ["model", *(headers[column] for column in columns)], rows, models, rule)


def of_histories(table: pd.DataFrame) -> Iterator[Display]:
    """For each set of dialogs, one of ranks and one of written answers. Each kind is a column."""
    for _, of_a_set in table.groupby(["dialogs", "candidates"], sort=False):
        if not (ranked := of_a_set.dropna(subset="mrr")).empty:
            title = f"MRR with the true history, and its change with others{_on_which(of_a_set)}"
            yield _by_history(title, ranked, "mrr", "change", {"true": ("NDCG", "ndcg")})
        if not (written := of_a_set.dropna(subset="written")).empty:
            title = (
                f"Written answers to {written['written_count'].max():,.0f} rounds with the true "
                "history, and the change with others. A trained model chooses among its training "
                "answers, and must match exactly"
            )
            beside = {"false": ("flipped", "flipped")}
            yield _by_history(title, written, "written", "written_change", beside)


def _by_history(
    title: str, table: pd.DataFrame, score: str, change: str, beside: dict[str, tuple[str, str]]
) -> Display:
    """`beside` names the header and the column that follow a kind."""
    cells = {}
    for _, row in table.iterrows():
        model, kind = row["model"], row["history"]
        shown = (score, ".1f") if pd.isna(row[change]) else (change, "+.2f")
        cells[model, kind] = _with_interval(row, *shown)
        if kind in beside and pd.notna(value := row[beside[kind][1]]):
            cells[model, beside[kind][0]] = f"{value:.1f}"
    models, header = ([*dict.fromkeys(part)] for part in zip(*cells, strict=True))
    return Display(
        title,
        ["model", *header],
        [[model, *(cells.get((model, name), "") for name in header)] for model in models],
        [f"dialog/{model}" for model in models],
    )


def of_pronouns(table: pd.DataFrame) -> Iterator[Display]:
    for (labels, count), part in table.groupby(["labels", "pronouns"]):
        yield Display(
            f"Attention at {count:,} pronouns, against {labels}, with 95% intervals",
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


def _with_interval(row: pd.Series, name: str, form: str) -> str:
    if pd.isna(row[f"{name}_low"]):
        return "" if pd.isna(row[name]) else f"{row[name]:{form}}"
    return f"{row[name]:{form}} ({row[f'{name}_low']:{form}} to {row[f'{name}_high']:{form}})"


def _on_which(table: pd.DataFrame) -> str:
    first = table.iloc[0]
    return f", on {first['dialogs']:,} dialogs with {first['candidates']} candidates"


def latex(tables: Iterable[Display], note: str) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(_escaped, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        caption = re.sub(r"^Table \d\. ", "", table.title)
        caption += f", by the rule {table.rule}" * bool(table.rule)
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
        variant_of(row): {
            column: None if pd.isna(row[column]) else row[column]
            for column in HEADERS
            if column in row
        }
        for _, row in table.iterrows()
    }
