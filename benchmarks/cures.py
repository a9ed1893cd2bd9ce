"""The cures for a false history, compared on validation questions of coco-mini.

python benchmarks/cures.py DATA OUTPUT.csv

Two comparisons were fixed before it first ran: under `false`, the gate against no cure, and the
gate against the relevance gate. All else is exploratory, and the cautious gate was added
after the first run. docs/explanation/robustness.md has the results.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from vda.asking.answering import Answering
from vda.asking.requests import Request, Responder
from vda.asking.store import Store
from vda.evaluation.exam import Exam, Requests, Result, listed
from vda.evaluation.examples import Case
from vda.evaluation.robustness import arrays_of, measures
from vda.metrics.partial import change_of
from vda.models.vlm.checked import GATE, Gate
from vda.models.vlm.evidence import Evidence, Turn, evidence_on, is_relevant, turns_of, without
from vda.models.vlm.local import LocalModel
from vda.progress import track

from cure_mixing import Mixing
from planted import validation_exam
from vlm import default_model

# These are from benchmarks/cure_fitting.py.
LOOK_AGAIN = "Check the image carefully before you answer."
BETA = 0.25
FIRST_GATE = replace(GATE, bias=3.76)
BLIND_GATE = Gate((0, -2.91, 0, 0), 0.66)

Cure = Callable[[Request, Case], Request]


class Bench:
    """An exam and a model. Cures that make the same request share its reply."""

    def __init__(self, exam: Exam, model: LocalModel) -> None:
        self.exam, self.model, self._store = exam, model, Store()
        self.requests = exam.requests(model)

    def result(self, cure: Cure) -> Result:
        cured = {
            kind: [r and cure(r, case) for r, case in zip(some, self.exam.cases[kind], strict=True)]
            for kind, some in self.requests.items()
        }
        return self._answered(self.model, self._store, cured)

    def mixed(self, beta: float) -> Result:
        return self._answered(Mixing(self.model, beta), Store(), self.requests)

    def evidence(self, turns: Iterable[Turn]) -> dict[Turn, Evidence]:
        by_images, found = defaultdict(list), {}
        for turn in turns:
            by_images[turn.images].append(turn)
        for some in track(by_images.values(), "check the turns", len(by_images)):
            found |= evidence_on(self.model, some)
        return found

    def _answered(self, model: Responder, store: Store, requests: Requests) -> Result:
        replies = Answering(model, store, every := listed([requests])).run(model.name)
        return self.exam.result(requests, dict(zip(every, replies, strict=True)).__getitem__)


def looking_again(prompt: str) -> Cure:
    def cure(request: Request, _: Case) -> Request:
        asked = request.asked._replace(question=f"{prompt} {request.asked.question}")
        return replace(request, asked=asked) if asked.history else request

    return cure


def dropping(is_dropped: Callable[[Turn, bool], bool]) -> Cure:
    """`is_dropped` is given each turn, and whether it is relevant to the question."""

    def cure(request: Request, _: Case) -> Request:
        turns, question = enumerate(turns_of(request)), request.asked.question
        return without(request, (n for n, t in turns if is_dropped(t, is_relevant(t, question))))

    return cure


def ceiling(request: Request, case: Case) -> Request:
    return without(request, [len(case.history) - case.distance] if case.planted else [])


def compare(bench: Bench) -> dict[str, Result]:
    asked = listed([bench.requests])
    seen = bench.evidence(t for r in asked for t in turns_of(r) if is_relevant(t, r.asked.question))
    cures: dict[str, Cure] = {
        "no cure": lambda request, _: request,
        "drop the history": dropping(lambda *_: True),
        "prompt to look again": looking_again(LOOK_AGAIN),
        "relevance gate": dropping(lambda _, relevant: not relevant),
        "grey rule": dropping(lambda t, relevant: relevant and seen[t].given < seen[t].given_blind),
        "blind gate": dropping(lambda t, relevant: relevant and not BLIND_GATE.is_open(seen[t])),
        "gate": dropping(lambda t, relevant: relevant and not FIRST_GATE.is_open(seen[t])),
        "cautious gate": dropping(lambda t, relevant: relevant and not GATE.is_open(seen[t])),
        "ceiling": ceiling,
    }
    return {name: bench.result(cure) for name, cure in cures.items()} | {
        "mixing": bench.mixed(BETA)
    }


def table(exam: Exam, results: dict[str, Result]) -> pd.DataFrame:
    """Each score, with its paired differences from no cure and from the gate."""
    rows = []
    for name, result in results.items():
        for kind, graded in result.graded.items():
            row = {"cure": name, "history": kind}
            row |= measures([arrays_of(result)], kind, exam.clusters)
            if kind == "plain fact":  # which asks another question, as `told` does
                row |= dict.fromkeys(["change", "change_low", "change_high"])
            for other in "no cure", "gate":
                differences = graded.scores - results[other].graded[kind].scores
                names = (f"minus_{other.replace(' ', '_')}{end}" for end in ("", "_low", "_high"))
                row |= zip(names, change_of([differences], exam.clusters), strict=True)
            rows.append(row)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    exam = validation_exam(Path(sys.argv[1]))
    found = table(exam, compare(Bench(exam, default_model())))
    found.to_csv(sys.argv[2], index=False, float_format="%.2f")
    print("Each cure's score less that with no cure, on the same questions:")
    print(found.pivot(index="cure", columns="history", values="minus_no_cure").round(1).to_string())
