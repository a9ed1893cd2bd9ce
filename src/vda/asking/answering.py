"""A model's replies to many requests. Each distinct request is sent once, and cached."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from vda.asking.requests import FAILED, FAULTS, Reply, Request, Responder
from vda.asking.store import Store
from vda.errors import VdaError
from vda.progress import track


class Answering:
    def __init__(self, model: Responder, store: Store, requests: Sequence[Request]) -> None:
        self._model, self._store, self._requests = model, store, requests
        self._found: dict[Request, Reply] = {}
        every = _with_dependencies(requests)
        missing = self._missing(every)
        waiting = {*every} - {*self._found, *chain(*missing.values())}
        self.kept = sum(request in self._found for request in requests)
        self.due = len(missing) + len(waiting)
        self.is_exact = not waiting  # requests that wait for an earlier reply may turn out equal

    def run(self, label: str) -> list[Reply]:
        for _ in track(self.steps(), label, self.due):
            pass
        return self.replies

    @property
    def replies(self) -> list[Reply]:
        return [self._found[request] for request in self._requests]

    def steps(self) -> Iterator[None]:
        """Yield once per new reply. Requests are grouped by image, so each is encoded once."""
        by_image = defaultdict(list)
        for request in self._requests:
            by_image[request.images].append(request)
        groups, size = [*by_image.values()], self._model.images_at_once
        for start in range(0, len(groups), size):
            some = _with_dependencies(chain(*groups[start : start + size]))
            while missing := self._missing(some):
                keys, requests = (
                    [*missing],
                    [self._with_own_answers(same[0]) for same in missing.values()],
                )
                for n, reply in self._model.reply(requests):
                    is_retried = reply.fault == FAILED or (reply.fault and self._model.is_remote)
                    self._store.add(keys[n], _trimmed(reply, requests[n]), lasting=not is_retried)
                    yield

    def _missing(self, requests: Iterable[Request]) -> dict[str, list[Request]]:
        """The unanswered requests that can be sent now, by key. Cached ones go to `_found`."""
        missing = defaultdict(list)
        for request in requests:
            if request in self._found or not all(r in self._found for r in request.own.values()):
                continue
            failed = (self._found[r] for r in request.own.values())
            key = self._store.key(self._with_own_answers(request))
            reply = next((r for r in failed if r.fault == FAILED), self._store.replies.get(key))
            if reply:
                self._found[request] = reply
            else:
                missing[key].append(request)
        return missing

    def _with_own_answers(self, request: Request) -> Request:
        """The request with the model's own earlier answers filled into its history."""
        history = [
            (question, self._found[request.own[n]].answer if n in request.own else answer)
            for n, (question, answer) in enumerate(request.asked.history)
        ]
        return replace(request, asked=request.asked._replace(history=history), own={})


def _with_dependencies(requests: Iterable[Request]) -> list[Request]:
    """The requests, each placed after the earlier requests whose replies it needs."""
    found: dict[Request, None] = {}

    def add(request: Request) -> None:
        if request not in found:
            for earlier in request.own.values():
                add(earlier)
            found[request] = None

    for request in requests:
        add(request)
    return [*found]


def _trimmed(reply: Reply, request: Request) -> Reply:
    """The reply without regions. Only the answer and the offered candidates keep their scores."""
    scores = {k: v for k, v in reply.scores.items() if request.candidates or k == reply.answer}
    return replace(reply, scores=scores, boxes=[], region_weights=None)


def count_faults(replies: Iterable[Reply]) -> dict[str, int]:
    counts = Counter(reply.fault for reply in replies)
    return {fault: counts[fault] for fault in FAULTS}


def failure_of(name: str, replies: Sequence[Reply]) -> VdaError | None:
    """An error that counts the failed requests, or None if every request has an answer."""
    if not (failed := [reply for reply in replies if reply.fault == FAILED]):
        return None
    return VdaError(
        f"{name}: {len(failed):,} of {len(replies):,} requests failed ({failed[0].reason}). Run "
        "the same command again, which repeats only those."
    )
