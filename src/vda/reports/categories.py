"""Scores by the data's own categories, such as closed and open questions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from vda.metrics.intervals import score_interval
from vda.reports.display import PRETRAINED
from vda.reports.examples import Examples

COLUMNS = (
    *("task", "category", "value", "count", "model", "score", "low", "high"),
    *("measure", "seeds", "reported", "data", "pretrained", "rule"),
)
ALL, EMPTY = "all", "(empty)"
TITLES = {"accuracy": "Accuracy", "mrr": "Dialog MRR", "written": "Written answers in dialogs"}
MOST_VALUES = 100  # of a category; the rarer ones are left out


class Breakdown(NamedTuple):
    """One category as the page shows it. A cell is a score and its interval."""

    title: str
    models: list[str]
    rows: list[tuple[str, int, list[tuple[str, str]]]]  # a value, its count and its cells


def by_category(every: Iterable[Examples], data: str) -> pd.DataFrame:
    return pd.DataFrame([row for found in every for row in _rows(found, data)], columns=COLUMNS)


def values_of(values: list[str]) -> list[str]:
    """The distinct values: the most frequent first, or in numeric order if all are numbers."""
    found = [value for value, _ in Counter(values).most_common(MOST_VALUES)]
    return sorted(found, key=lambda v: (len(v), v)) if all(map(str.isdecimal, found)) else found


def _rows(examples: Examples, data: str) -> Iterator[tuple[object, ...]]:
    """The table's rows. If seeds differ in examples, a count is the mean over seeds with any."""
    counts = [len(outcomes.scores) for outcomes in next(iter(examples.models.values()))]
    columns = {name: [of[name] for of in examples.categories] for name in examples.categories[0]}
    for category, values in [(ALL, [[ALL] * count for count in counts]), *columns.items()]:
        cells = [np.array(of_seed, object) for of_seed in values]
        for value in values_of([value for of_seed in values for value in of_seed]):
            within = {n: found for n, some in enumerate(cells) if (found := some == value).any()}
            count = round(np.mean([found.sum() for found in within.values()]))
            for model, seeds in examples.models.items():
                yield (
                    *(examples.task, category, value or EMPTY, count, model),
                    *score_interval([seeds[n].sample.where(found) for n, found in within.items()]),
                    *(examples.measure, len(within), examples.reported, data),
                    *("yes" if seeds[0].pretrained else "no", seeds[0].rule),
                )


def breakdowns(table: pd.DataFrame) -> list[Breakdown]:
    """A `Breakdown` for each category that has more than one value."""
    found = []
    for (measure, category), part in table.groupby(["measure", "category"], sort=False):
        rows = [
            (
                value.removeprefix("'"),
                int(cells["count"].iloc[0]),
                [(f"{c.score:.2f}", f"{c.low:.0f} to {c.high:.0f}") for c in cells.itertuples()],
            )
            for value, cells in part.groupby("value", sort=False)
        ]
        title = f"{TITLES[measure]} by {category}"
        names = part["model"] + part["pretrained"].map({"yes": PRETRAINED, "no": ""})
        found += [Breakdown(title, [*names.unique()], rows)] if rows[1:] else []
    return found
