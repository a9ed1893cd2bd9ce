"""A pretrained model that leaves out the earlier turns that the image contradicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import exp
from pathlib import Path

import torch

from vda.asking.requests import Reply, Request, Responder
from vda.errors import InputError
from vda.models.vlm.evidence import Evidence, Turn, evidence_on, is_relevant, turns_of, without
from vda.models.vlm.local import LocalModel

P_MIN, P_MAX = 0.01, 0.8  # as in the paper
TURNS_KEPT = 10_000  # turns whose evidence is cached for later rounds


@dataclass(frozen=True)
class Gate:
    """The paper's Bernoulli gate, with the four probabilities of `Evidence` as its input x.

    p = p_min + (p_max − p_min) σ(w · x + b). A turn is either read or not, so the gate takes its
    likelier value, where the paper averages M draws.
    """

    weights: tuple[float, ...]
    bias: float

    def probability(self, evidence: Evidence) -> float:
        logit = self.bias + sum(w * exp(x) for w, x in zip(self.weights, evidence, strict=True))
        return P_MIN + (P_MAX - P_MIN) / (1 + exp(-logit))

    def is_open(self, evidence: Evidence) -> bool:
        return self.probability(evidence) > 0.5


GATE = Gate((5.37, -1.82, -5.72, -2.22), 4.63)  # the cautious one of benchmarks/cure_fitting.py


class CheckedModel(Responder):
    """Checks only the turns that are relevant to the question. No others were seen to harm."""

    can_rank = True

    def __init__(self, model: Responder) -> None:
        if not isinstance(model, LocalModel):
            raise InputError(
                f"Checking the history needs a model's likelihoods, and {model.name} is not a "
                "pretrained model that runs on this machine. Name one, or leave the check out."
            )
        self.model, self.name, self.folder = model, f"{model.name} (checked)", model.folder
        self._evidence: dict[Turn, Evidence] = {}

    @property
    def images_at_once(self) -> int:  # type: ignore[override]
        return self.model.images_at_once

    def reply(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        closed = self.distrusted(requests)
        for n, reply in self.model.reply([*map(without, requests, closed)]):
            weights = None if closed[n] else reply.history_weights  # which skip the dropped turns
            yield n, replace(reply, distrusted=closed[n], history_weights=weights)

    def distrusted(self, requests: Sequence[Request]) -> list[list[int]]:
        """For each request, the indices of the earlier turns whose gate is closed."""
        relevant = [
            {
                n: t
                for n, t in enumerate(turns_of(r))
                if t.images and is_relevant(t, r.asked.question)
            }
            for r in requests
        ]
        if len(self._evidence) > TURNS_KEPT:
            self._evidence.clear()
        new = (turn for turns in relevant for turn in turns.values() if turn not in self._evidence)
        self._evidence |= evidence_on(self.model, new)
        return [
            [n for n, turn in turns.items() if not GATE.is_open(self._evidence[turn])]
            for turns in relevant
        ]

    def facts(self) -> dict[str, str]:
        return self.model.facts() | {"history": "checked against the image"}

    def files(self) -> list[Path]:
        return [*dict.fromkeys([*filter(None, [self.folder]), *self.model.files()])]

    def modules(self) -> list[str]:
        return [__name__, *self.model.modules()]

    def about(self) -> str:
        return f"{self.model.about()} It ignores an earlier turn that the image contradicts."

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        self.model.place(device, dtype)

    def load(self) -> None:
        self.model.load()

    def release(self) -> None:
        self.model.release()
