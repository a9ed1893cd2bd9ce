"""`vda compare`: the paired difference of two models, or of two files of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from vda.datasets.dialogs import read_dialogs
from vda.datasets.matching import matched
from vda.datasets.roles import Options
from vda.datasets.rounds import read_ranks
from vda.errors import InputError
from vda.evaluation.outcomes import MAIN, WRITTEN, Outcomes
from vda.files import load_json
from vda.metrics.intervals import Sample, estimate, is_within_noise, paired
from vda.pipeline.folders import CORPUS, SCORES, SPLITS
from vda.pipeline.plan import Plan
from vda.pipeline.receipts import recorded, require_fresh
from vda.pipeline.table import planned
from vda.progress import say
from vda.project.naming import runs_named
from vda.project.score import mark_file, true_ranks
from vda.runs import Run
from vda.scoring.rules import Metric, explained
from vda.settings.loading import PARAMS, load_settings

GROUPS = "groups of a question type and an answer"  # the clusters of a CP split


class Paired(NamedTuple):
    measure: str
    a: list[Sample]  # one for each seed, in percent
    b: list[Sample]
    unit: str  # what the clusters are
    rule: str = ""
    exact: tuple[float, ...] = ()  # this and the next have one value for a and one for b
    unread: tuple[float, ...] = ()
    balancing: Sequence[np.ndarray] = ()  # each seed's weights for the balanced accuracy


@dataclass(frozen=True)
class Comparison:
    measure: str
    a: float
    b: float
    difference: float  # a − b
    low: float
    high: float
    within_noise: bool
    examples: int
    clusters: int
    seeds: int
    rule: str  # empty for ranks
    exact: tuple[float, ...]  # this and the next have one value for a and one for b
    unread: tuple[float, ...]
    unit: str
    balanced: "Comparison | None" = None

    def lines(self, a: str, b: str) -> list[str]:
        examples = "rounds" if self.measure == "MRR" else "questions"
        verdict = f"{a if self.difference > 0 else b} is better, beyond the noise."
        return [
            f"{self.measure} on {self.examples:,} {examples}: {a} {self.a:.2f}, {b} {self.b:.2f}",
            f"difference {self.difference:+.2f}, with a 95% interval of {self.low:+.2f} to "
            f"{self.high:+.2f} over {self.clusters:,} {self.unit}"
            + (f" and {self.seeds} seeds" if self.seeds > 1 else ""),
            ("The difference is within the noise." if self.within_noise else verdict)
            + " This does not include the variation between training seeds." * (self.seeds == 1),
            *(self.balanced.lines(a, b) if self.balanced else ()),
            *(
                f"{name}: exact match {exact:.2f}, and {unread:g} replies could not be read"
                for name, exact, unread in zip((a, b), self.exact, self.unread, strict=False)
            ),
            *filter(None, [explained(self.rule)]),
        ]


def compare(
    a: str, b: str, annotations: Path | None, dialogs: Path | None, options: Options, metric: Metric
) -> Comparison:
    if dialogs:
        both = _of_ranks(_file(a, "ranks.json"), _file(b, "ranks.json"), dialogs)
    elif annotations or Path(a).is_file() or Path(b).is_file():
        files = (_file(name, "predictions.json") for name in (a, b))
        both = _of_predictions(next(files), next(files), annotations, options, metric)
    else:
        both = _of_models(a, b, metric)
    if not both.balancing:
        return _compared(both)
    ours, theirs = (
        [one._replace(weights=weights) for one, weights in zip(seeds, both.balancing, strict=True)]
        for seeds in (both.a, both.b)
    )
    balanced = _compared(Paired("balanced accuracy", ours, theirs, both.unit))
    return replace(_compared(both), balanced=balanced)


def _compared(both: Paired) -> Comparison:
    differences = paired(both.a, both.b)
    interval = estimate(differences).interval
    return Comparison(
        both.measure,
        fmean(one.mean for one in both.a),
        fmean(one.mean for one in both.b),
        *interval,
        within_noise=is_within_noise(differences),
        examples=round(fmean(len(one.values) for one in differences)),
        clusters=len({cluster for one in differences for cluster in one.clusters}),
        seeds=len(differences),
        rule=both.rule,
        exact=both.exact,
        unread=both.unread,
        unit=both.unit,
    )


def _of_models(a: str, b: str, metric: Metric) -> Paired:
    plan = _plan(a)
    ours, theirs = runs_named(plan, a), runs_named(plan, b)
    if len(ours) != len(theirs):
        raise InputError(
            f"{a} has {len(ours)} seeds, and {b} has {len(theirs)}. Name one seed of each, or all."
        )
    require_fresh(plan, (plan.job(SCORES / run.path) for run in ours + theirs))
    folders = [SCORES / run.path for run in ours + theirs]
    stem = next((s for s in (MAIN, WRITTEN) if all(Outcomes.are_in(f, s) for f in folders)), None)
    if not stem and any(Outcomes.are_in(folder, WRITTEN) for folder in folders):
        raise InputError(
            f"Of {a} and {b}, one only writes answers and the other only ranks candidates. "
            "Compare them with `vda test`."
        )
    outcomes = [[Outcomes.of(SCORES / r.path, stem or MAIN) for r in rs] for rs in (ours, theirs)]
    if len({_scored_on(plan, run) for run in ours + theirs}) > 1 or not all(
        np.array_equal(one.rows, other.rows) for one, other in zip(*outcomes, strict=True)
    ):
        raise InputError(
            f"{a} and {b} were scored on different examples. Name two models of one task and one "
            "split. On the CP split they also need the same seeds."
        )
    if ours[0].task != "vqa":
        first, second = ([found.sample for found in seeds] for seeds in outcomes)
        measure = "MRR" if stem == MAIN else "accuracy"
        return Paired(measure, first, second, "dialogs", outcomes[0][0].rule)

    from vda.data.questions import Questions  # imported here: they load torch
    from vda.evaluation.answering import Answered, rule_of, scored

    questions = Questions.load(CORPUS / "questions")
    metric = plan.settings.scoring.metric if metric == "auto" else metric

    def rescored(run: Run, found: Outcomes) -> Answered:
        records = load_json(SCORES / run.path / "predictions.json")
        return scored([record["answer"] for record in records], questions, found.rows, metric)

    both = [[*map(rescored, runs, outcomes[0])] for runs in (ours, theirs)]
    first, second = (
        [
            Sample(100 * np.array(x.accuracies), o.clusters)
            for x, o in zip(seeds, outcomes[0], strict=True)
        ]
        for seeds in both
    )
    exact, unread = (
        tuple(fmean(found.scores[name] or 0 for found in seeds) for seeds in both)
        for name in ("exact", "unread")
    )
    unit = GROUPS if ours[0].split == "cp" else "images"
    weights = [np.load(SCORES / run.path / "examples.npz")["weight"] for run in ours]
    rule = str(rule_of(questions, metric))
    return Paired("accuracy", first, second, unit, rule, exact, unread, weights)


def _scored_on(plan: Plan, run: Run) -> tuple[object, ...]:
    inputs = (recorded(plan, plan.job(SCORES / run.path)) or {}).get("inputs", {})
    return run.task, inputs.get(CORPUS.as_posix()), inputs.get(f"{SPLITS}/{run.split}")


def _of_predictions(
    a: Path, b: Path, annotations: Path | None, options: Options, metric: Metric
) -> Paired:
    ours, theirs = (mark_file(path, annotations, options, metric) for path in (a, b))
    rows, marks = ours.answered.rows, [ours.marks, theirs.marks]
    if not annotations:  # each file has its own true answers, in its own order
        others = theirs.answered.rows
        numbered = [row._replace(prediction=str(n)) for n, row in enumerate(others)]
        order = [int(row.prediction) for row in matched(a, rows, rows, b, numbered)]
        if [sorted(row.answers) for row in rows] != [sorted(others[n].answers) for n in order]:
            raise InputError(f"{a} and {b} differ in their true answers. Add --annotations.")
        marks[1] = [theirs.marks[n] for n in order]
    say("\n".join(dict.fromkeys(ours.notes + theirs.notes)))
    clusters = [
        row.image or (f"dialog {row.dialog}" if row.dialog else f"row {n}")
        for n, row in enumerate(rows)
    ]
    if is_cp := any(path.is_relative_to(SCORES / "vqa/cp") for path in (a, b)):
        clusters = [f"{row.question.lower().split()[:2]} {row.consensus}" for row in rows]
    first, second = (
        [Sample(100 * np.array([one.score for one in some]), np.array(clusters))] for some in marks
    )
    exact = tuple(100 * fmean(one.exact for one in some) for some in marks)
    unread = tuple(sum(one.unread for one in some) for some in marks)
    return Paired(
        "accuracy", first, second, GROUPS if is_cp else "images", str(ours.rule), exact, unread
    )


def _of_ranks(a: Path, b: Path, dialogs: Path) -> Paired:
    file = read_dialogs(dialogs)
    lengths = [len(dialog.rounds) for dialog in file.dialogs]
    owners = np.repeat(np.arange(len(lengths)), lengths)
    ours, theirs = ([Sample(100 / true_ranks(read_ranks(p, file), file), owners)] for p in (a, b))
    return Paired("MRR", ours, theirs, "dialogs")


def _file(name: str, kept: str) -> Path:
    """The file `name`, or else the file `kept` from the evaluation of that model's first seed."""
    if Path(name).is_file():
        return Path(name)
    folder = SCORES / runs_named(plan := _plan(name), name)[0].path
    require_fresh(plan, [plan.job(folder)])
    return folder / kept


def _plan(name: str) -> Plan:
    if not PARAMS.exists():
        raise InputError(
            f"{name} is not a file. Name one that `vda predict` wrote, or compare models in their "
            "project."
        )
    return planned(load_settings())
