"""The tables of `vda test`, and each model's answers as records."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from vda.asking.answering import count_faults
from vda.datasets.tables import by_column
from vda.datasets.test_set import Part
from vda.evaluation.exam import OTHER_IMAGE, TRUE, Exam, Result
from vda.evaluation.robustness import MEASURES, arrays_of, measures
from vda.metrics.intervals import is_within_noise
from vda.metrics.partial import change_of, count_of, mean_of, present
from vda.reports.categories import EMPTY, values_of

Row = dict[str, Any]
EXTRAS = ("other_image", "mrr", "ndcg", "judged")
SCORES = (
    *("model", "history", *MEASURES[:4], "task", *MEASURES[4:]),
    *(f"{name}{end}" for name in EXTRAS for end in ("", "_low", "_high", "_count")),
    *("exact", "exact_low", "exact_high", "unread", "failed", "refused", "cut_off", "rule", "data"),
)
DIFFERENCES = (
    *("model", "against", "history", "measure", "difference", "low", "high", "count"),
    *("within_noise", "task"),
)
CATEGORIES = ("model", "history", "category", "value", *MEASURES, "task")
DISTANCE = "turns back"


@dataclass(frozen=True)
class Tested:
    """The single questions of a test set, or its dialogs, with each model's result."""

    part: Part
    exam: Exam
    results: Mapping[str, Result]  # by the model's name

    @cached_property
    def categories(self) -> dict[str, list[str]]:
        """Each example's value, for those categories that have several."""
        examples = self.exam.examples
        found = by_column([example.turn.row.categories for example in examples])
        found.setdefault("round", [str(example.round + 1) for example in examples])
        return {name: values for name, values in found.items() if len({*values}) > 1}

    def kinds_of(self, result: Result) -> list[str]:
        return [kind for kind in self.exam.cases if kind in result.graded]


def scores_table(every: Sequence[Tested], data: str) -> pd.DataFrame:
    rows = [row | {"data": data} for tested in every for row in _scores(tested)]
    return _table(rows, SCORES)


def differences_table(every: Sequence[Tested]) -> pd.DataFrame:
    return _table([row for tested in every for row in _differences(tested)], DIFFERENCES)


def categories_table(every: Sequence[Tested]) -> pd.DataFrame:
    return _table([row for tested in every for row in _by_category(tested)], CATEGORIES)


def _table(rows: list[Row], columns: Sequence[str]) -> pd.DataFrame:
    counts = ("count", "flipped_of", "unread", "failed", "refused", "cut_off")
    kinds = {name: "Int64" for name in columns if name.endswith(counts)}
    return pd.DataFrame(rows, columns=columns).astype(kinds)


def _extras(result: Result) -> dict[str, np.ndarray]:
    other = result.graded.get(OTHER_IMAGE)
    return ({"other_image": other.scores} if other else {}) | result.extras


def _scores(tested: Tested) -> Iterator[Row]:
    exam = tested.exam
    for name, result in tested.results.items():
        for kind in tested.kinds_of(result):
            row: Row = {"model": name, "history": kind, "task": exam.task, "rule": str(exam.rule)}
            row |= measures([arrays_of(result)], kind, exam.clusters)
            if marks := [*filter(None, result.graded[kind].marks)]:
                exact = [100 * one.exact if one else np.nan for one in result.graded[kind].marks]
                bounded = mean_of([np.array(exact)], exam.clusters)
                row["exact"], row["exact_low"], row["exact_high"] = bounded
                row["unread"] = sum(one.unread for one in marks)
            faults = count_faults(filter(None, result.graded[kind].replies))
            row |= {fault.replace(" ", "_"): count for fault, count in faults.items()}
            for extra, values in _extras(result).items() if kind == TRUE else ():
                found = *mean_of([values], exam.clusters), count_of([values])
                ends = "", "_low", "_high", "_count"
                row |= {f"{extra}{end}": value for end, value in zip(ends, found, strict=True)}
            yield row


def _differences(tested: Tested) -> Iterator[Row]:
    """The differences between each pair of models, and for each model with the wrong image."""
    exam = tested.exam

    def row(model: str, against: str, kind: str, measure: str, values: np.ndarray) -> Row:
        is_noise = is_within_noise(present([values], exam.clusters))
        found = *change_of([values], exam.clusters), count_of([values]), "yes" if is_noise else "no"
        return dict(
            zip(DIFFERENCES, (model, against, kind, measure, *found, exam.task), strict=True)
        )

    for (a, ours), (b, theirs) in combinations(tested.results.items(), 2):
        pairs = [
            (kind, "score", ours.graded[kind].scores - theirs.graded[kind].scores)
            for kind in tested.kinds_of(ours)
            if kind in theirs.graded
        ]
        pairs += [
            (TRUE, m, v - theirs.extras[m]) for m, v in ours.extras.items() if m in theirs.extras
        ]
        yield from (row(a, b, *pair) for pair in pairs if count_of([pair[-1]]))
    for name, result in tested.results.items():
        if other := result.graded.get(OTHER_IMAGE):
            yield row(name, OTHER_IMAGE, TRUE, "score", result.graded[TRUE].scores - other.scores)


def _by_category(tested: Tested) -> Iterator[Row]:
    exam = tested.exam
    for name, result in tested.results.items():
        seeds = [arrays_of(result)]
        for kind in tested.kinds_of(result):
            distances = [str(case.distance if case else 0) for case in exam.cases[kind]]
            is_placed = {*distances} != {"0"}
            columns = tested.categories | ({DISTANCE: distances} if is_placed else {})
            for category, values in columns.items():
                cells = np.array(values, object)
                for value in values_of(values):
                    found = measures(seeds, kind, exam.clusters, cells == value)
                    about = {"model": name, "history": kind, "task": exam.task}
                    if found["count"]:
                        yield about | {"category": category, "value": value or EMPTY} | found


def answer_records(every: Sequence[Tested], model: str, *, true: bool) -> Iterator[Row]:
    """A model's answers under the true history, or if not `true`, under all the others.

    They have the columns of `vda predict`, except that `score` is the credit in percent.
    """
    for tested in every:
        result, exam = tested.results[model], tested.exam
        for kind in (kind for kind in tested.kinds_of(result) if (kind == TRUE) == true):
            graded = result.graded[kind]
            parts = zip(exam.examples, exam.cases[kind], graded.replies, strict=True)
            for n, (example, case, reply) in enumerate(parts):
                if not (case and reply):
                    continue
                images, turn = example.record.images, case.turn
                row: Row = {
                    "question_id" if exam.task == "vqa" else "dialog": example.record.dialog.name,
                    "image": [*images] if images[1:] else next(iter(images), None),
                    "round": example.round + 1,
                    "question": turn.question,
                    "answer": None if np.isnan(graded.scores[n]) else reply.answer,
                    "score": _number(graded.scores[n]),
                    "true_answers": [*turn.row.answers] or [turn.answer],
                }
                more: Row = {"history_kind": kind * (not true), "options": [*turn.row.options]}
                more |= {"written": reply.written, "distrusted": [t + 1 for t in reply.distrusted]}
                more |= {"planted": case.planted, "fault": reply.fault, "reason": reply.reason}
                row |= {key: value for key, value in more.items() if value}
                extras = _extras(result) if kind == TRUE else {}
                yield row | {name: _number(values[n]) for name, values in extras.items()}


def _number(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 2)
