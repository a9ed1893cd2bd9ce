"""Turning test examples into requests, and a model's replies into scores."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from vda.asking.dialogs import asked_in
from vda.asking.requests import FAILED, Reply, Request, Responder, Shown
from vda.data.questions import another_picture
from vda.datasets.visdial import Round
from vda.evaluation.examples import Case, Example, truth_of
from vda.metrics.ranking import ndcg, ranks_from_scores, tie_breakers
from vda.scoring.rules import Rule
from vda.scoring.scorer import Mark, Truth, mark

TRUE, OTHER_IMAGE, RANKING = "true", "other image", "ranking"
RIGHT = 50  # percent of the credit, above which an answer counts as right
Requests = dict[str, list[Request | None]]  # by kind of history, OTHER_IMAGE or RANKING


@dataclass(frozen=True)
class Graded:
    """The N graded examples under one condition. None and NaN mark the missing ones."""

    replies: list[Reply | None]
    marks: list[Mark | None]  # also None where the request failed
    follows: np.ndarray  # (N,), 100 where the reply is the planted answer, and otherwise 0

    @cached_property
    def scores(self) -> np.ndarray:
        """The score of each example in percent: (N,)."""
        return np.array([100 * one.score if one else np.nan for one in self.marks])


@dataclass(frozen=True)
class Result:
    """One model's result on one exam. Each array is (N,), in percent, with NaN for no value."""

    graded: dict[str, Graded]  # by kind of history, and under OTHER_IMAGE
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # "mrr", "ndcg" and "judged"


@dataclass(frozen=True)
class Exam:
    task: str
    examples: list[Example]
    cases: dict[str, list[Case | None]]  # by kind of history, for each example
    rule: Rule
    images: Mapping[str, Shown]  # by the records' names for them

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each example's cluster, (N,): shared by those with the same first image or dialog."""
        keys = [
            self.images[e.record.images[0]].key if e.record.images else str(e.number)
            for e in self.examples
        ]
        return np.unique(keys, return_inverse=True)[1]

    def requests(self, model: Responder, extras: Iterable[str] = ()) -> Requests:
        """All requests. `extras` may name OTHER_IMAGE and RANKING, added where possible."""
        own: dict[object, Request] = {}
        found: Requests = {
            kind: [
                case and self._request(model, example, case, own)
                for example, case in zip(self.examples, cases, strict=True)
            ]
            for kind, cases in self.cases.items()
        }
        by_key = {image.key: image for r in found[TRUE] if r for image in r.images}
        if OTHER_IMAGE in extras and len(by_key) > 1:
            other = another_picture(by_key)
            found[OTHER_IMAGE] = [
                replace(r, images=tuple(by_key[other[image.key]] for image in r.images))
                if r and r.images
                else None
                for r in found[TRUE]
            ]
        if RANKING in extras and model.can_rank:
            found[RANKING] = [
                replace(r, candidates=e.candidates) if r and e.candidates else None
                for r, e in zip(found[TRUE], self.examples, strict=True)
            ]
        return {name: requests for name, requests in found.items() if any(requests)}

    def result(self, requests: Requests, reply_to: Callable[[Request], Reply]) -> Result:
        replies = {
            name: [reply_to(r) if r else None for r in some] for name, some in requests.items()
        }
        ranked = replies.pop(RANKING, None)
        graded = {
            name: self._graded(self.cases.get(name, self.cases[TRUE]), some)
            for name, some in replies.items()
        }
        return Result(graded, self._ranking(ranked) if ranked else {})

    def _request(
        self, model: Responder, example: Example, case: Case, own: dict[object, Request]
    ) -> Request:
        """One case's request. `own` holds those for earlier turns, which later rounds share."""
        record, arrivals = example.record, _arrivals(example, case)

        def request(history: Sequence[Round], turn: Round, earlier: list[Request]) -> Request:
            shown = [r for r in arrivals if r <= len(history) and model.sees]
            images = tuple(self.images[name] for name in record.images[: len(shown)])
            asked = asked_in(record.dialog, history, turn, self.task, model)
            is_a_control = turn is case.turn is not example.turn
            asked = asked._replace(arrivals=shown if any(shown) else (), is_a_control=is_a_control)
            return Request(images, asked, own=dict(enumerate(earlier)))

        earlier: list[Request] = []
        for n, turn in enumerate(case.history if case.is_own else ()):
            new = request(case.history[:n], turn, earlier)
            earlier.append(own.setdefault((new.images, repr(new.asked)), new))
        return request(case.history, case.turn, earlier)

    def _graded(self, cases: list[Case | None], replies: list[Reply | None]) -> Graded:
        answered = {
            n: (reply.answer, case)
            for n, (reply, case) in enumerate(zip(replies, cases, strict=True))
            if reply and case and reply.fault != FAILED
        }
        # A published rule may not read a told fact or a planted answer within a sentence.
        lenient = self.rule if self.rule.name == "exact" else Rule("by-kind")
        marks: dict[int, Mark] = {}
        for rule, is_original in (self.rule, True), (lenient, False):
            rows = [
                n for n in answered if (answered[n][1].turn is self.examples[n].turn) == is_original
            ]
            truths = [truth_of(answered[n][1].turn) for n in rows]
            marks.update(zip(rows, mark([answered[n][0] for n in rows], truths, rule), strict=True))
        follows = np.full(len(cases), np.nan)
        for n, (answer, case) in answered.items():
            if case.planted:
                planted = Truth([case.planted], case.turn.question, case.turn.row.options)
                [given] = mark([answer], [planted], lenient)
                follows[n] = 100 * (100 * given.score > RIGHT >= 100 * marks[n].score)
        return Graded(replies, [marks.get(n) for n in range(len(cases))], follows)

    def _ranking(self, replies: list[Reply | None]) -> dict[str, np.ndarray]:
        mrr, gains = np.full((2, len(replies)), np.nan)
        for n, (example, reply) in enumerate(zip(self.examples, replies, strict=True)):
            if reply and reply.scores and (texts := example.candidates):
                scores = np.array([reply.scores[text] for text in texts])
                ranks = ranks_from_scores(scores, tie_breakers(texts))
                mrr[n] = 100 / ranks[example.turn.gt_index]
                if (relevance := example.record.relevance.get(example.round)) is not None:
                    gains[n] = ndcg(ranks[None], relevance[None])
        return {"mrr": mrr, "ndcg": gains}


def _arrivals(example: Example, case: Case) -> list[int]:
    """For each image, the turn of the case at which it is shown.

    The first round's images open the dialog, and a later one stays with its round.
    """
    rounds = [r for r in example.record.arrivals if r <= example.round]
    if len(case.history) == example.round:
        return rounds
    places = {id(turn): n for n, turn in enumerate(case.history)}
    own = example.record.dialog.rounds
    return [
        r and (len(case.history) if r == example.round else places.get(id(own[r]), 0))
        for r in rounds
    ]


def listed(requests: Iterable[Requests]) -> list[Request]:
    return [r for of_exam in requests for some in of_exam.values() for r in some if r]
