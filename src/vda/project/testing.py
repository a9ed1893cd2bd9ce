"""`vda test`: scoring any models on any test set, from reading the data to the results page."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vda.asking.answering import Answering, count_faults, failure_of
from vda.asking.requests import FAILED, Reply, Request, Responder
from vda.asking.store import Store
from vda.datasets.once import reading_once
from vda.datasets.test_set import Benchmark, read_test_set
from vda.errors import InputError, VdaError
from vda.evaluation.conditions import KINDS
from vda.evaluation.design import Design, exam_of
from vda.evaluation.exam import OTHER_IMAGE, RANKING, TRUE, Exam, Requests, Result, listed
from vda.evaluation.judging import to_judge, verdicts
from vda.inference.loading import ChatOptions, checked, open_answerer
from vda.pipeline.folders import OWN
from vda.pipeline.opened import watching
from vda.progress import say
from vda.project.identity import Identity, folder_of_code
from vda.project.results import Results
from vda.project.survey import Choices
from vda.project.use import saying_how_to_go_on
from vda.reports.test_tables import Tested


class TestedModel(NamedTuple):
    """A model under test, with the cache of its replies."""

    model: Responder
    identity: Identity
    store: Store
    has_twin: bool = False  # whether the next one is the same model with the history check

    def replies(self, requests: Sequence[Request]) -> dict[Request, Reply]:
        try:
            with watching(folder_of_code(self.model.name)):
                found = Answering(self.model, self.store, requests).run(self.model.name)
        finally:
            self.identity.note_opened_files()
        return dict(zip(requests, found, strict=True))


@saying_how_to_go_on()
def run_test(
    path: Path,
    choices: Choices,
    design: Design,
    names: Sequence[str],
    judge_name: str | None,
    options: ChatOptions,
    device: str,
    output: Path,
) -> None:
    results = Results(output)
    with reading_once():
        benchmark = read_test_set(path, choices.tables, choices.options, choices.images)
        exams = [exam_of(benchmark, part, design) for part in benchmark.parts]
    for warning in benchmark.data.warnings:
        say(f"warning: {warning}")
    with watching():  # one block, so that the files each model's code opens are all remembered
        models = {e.model.name: e for n in names for e in _open_models(n, device, options, output)}
        judge = _judge(judge_name, device, options, output) if judge_name else None
        results.require_free([*models])
        asked = {name: _requests(exams, one.model) for name, one in models.items()}
        _announce(benchmark, exams, models, asked, judge)
        found, replies = dict[str, list[Result]](), dict[str, list[Reply]]()
        for name, one in models.items():
            to = one.replies(listed(asked[name]))
            if not one.has_twin:
                one.model.release()
            found[name] = [
                e.result(r, to.__getitem__) for e, r in zip(exams, asked[name], strict=True)
            ]
            replies[name] = _distinct(to)
        if judge:
            replies[f"The judge {judge.model.name}"] = _add_verdicts(judge, exams, found)
    tested = [
        Tested(part, exam, {name: some[n] for name, some in found.items()})
        for n, (part, exam) in enumerate(zip(benchmark.parts, exams, strict=True))
    ]
    failures = [*filter(None, (failure_of(name, some) for name, some in replies.items()))]
    if all(reply.fault == FAILED for some in replies.values() for reply in some):
        raise failures[0]
    notes = [note for name, some in replies.items() for note in _notes(name, some)]
    facts = {name: one.model.facts() for name, one in models.items()}
    judged_by = {f"The judge {judge.model.name}": judge.model.facts()} if judge else {}
    results.write(path, benchmark, tested, design.seed, notes, facts, judged_by)
    if failures:
        raise VdaError(" ".join(map(str, failures)))


def _open_models(name: str, device: str, options: ChatOptions, output: Path) -> list[TestedModel]:
    """The model, and with `check_history` also the same model with the history check."""

    def with_cache(model: Responder, has_twin: bool = False) -> TestedModel:
        identity = Identity(model)
        store = identity.store(output / f".replies/{identity.fingerprint}.jsonl")
        return TestedModel(model, identity, store, has_twin)

    with watching(folder_of_code(name)):
        model = open_answerer(
            name, device, OWN, options=replace(options, check_history=False)
        ).model
    if options.check_history:
        return [with_cache(model, has_twin=True), with_cache(checked(model))]
    return [with_cache(model)]


def _judge(name: str, device: str, options: ChatOptions, output: Path) -> TestedModel:
    plain = replace(options, prompt="", tiles=None, check_history=False)
    [judge] = _open_models(name, device, plain, output)
    if not judge.model.reads_any_text:
        raise InputError(
            f"{name} knows only the words of its training data, so it cannot judge. Name a "
            "pretrained model, a server or a function."
        )
    return judge


def _requests(exams: Sequence[Exam], model: Responder) -> list[Requests]:
    found = [exam.requests(model, [OTHER_IMAGE, RANKING]) for exam in exams]
    if model.reads_any_text:
        return found
    for exam, requests in zip(exams, found, strict=True):
        for example, request in zip(exam.examples, requests[TRUE], strict=True):
            if model.sees and request and len(request.images) != 1:
                raise InputError(
                    f"{model.name} needs one image for each question, and "
                    f"{example.record.dialog.place} has {len(request.images)}. Remove such rows, "
                    "or test a pretrained model."
                )
    unasked = {name for name, kind in KINDS.items() if kind.needs_any_text}
    return [{name: some for name, some in of.items() if name not in unasked} for of in found]


def _announce(
    benchmark: Benchmark,
    exams: Sequence[Exam],
    models: dict[str, TestedModel],
    asked: dict[str, list[Requests]],
    judge: TestedModel | None,
) -> None:
    for part, exam in zip(benchmark.parts, exams, strict=True):
        say(f"Testing {Results.described(part, exam)}.")
    for name, (model, _, store, _) in models.items():
        plan = Answering(model, store, listed(asked[name]))
        stored = f", and {plan.kept:,} replies are stored" if plan.kept else ""
        say(f"{name}: {'' if plan.is_exact else 'at most '}{plan.due:,} requests to make{stored}.")
    if judge:
        most = len(models) * sum(len(exam.examples) for exam in exams)
        say(f"The judge {judge.model.name}: at most {most:,} requests to make.")


def _add_verdicts(
    judge: TestedModel, exams: Sequence[Exam], found: dict[str, list[Result]]
) -> list[Reply]:
    """Returns the judge's replies."""
    asked = [
        (result, to_judge(exam.examples, result.graded[TRUE].replies))
        for results in found.values()
        for exam, result in zip(exams, results, strict=True)
    ]
    to = judge.replies([request for _, requests in asked for request in requests if request])
    for result, requests in asked:
        result.extras["judged"] = verdicts([to[r] if r else None for r in requests])
    return _distinct(to)


def _distinct(replies: dict[Request, Reply]) -> list[Reply]:
    """Equal requests share one reply."""
    return [*{id(reply): reply for reply in replies.values()}.values()]


def _notes(name: str, replies: Sequence[Reply]) -> list[str]:
    reason = next((reply.reason for reply in replies if reply.fault == FAILED), "")
    meanings = {
        FAILED: f"failed ({reason}). They are left out of its scores, which may bias them",
        "refused": "were refused. They count as wrong",
        "cut off": "were cut off, and are scored as far as they go. --max-tokens raises the limit",
    }
    counts = count_faults(replies).items()
    return [f"{name}: {n:,} of {len(replies):,} requests {meanings[f]}." for f, n in counts if n]
