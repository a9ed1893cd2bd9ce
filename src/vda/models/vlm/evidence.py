"""What an image says about an earlier turn, by a pretrained model's own likelihoods."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import torch
from PIL import Image

from vda.asking.requests import Asked, Request, Shown
from vda.datasets.words import WORD
from vda.models.vlm.local import LocalModel

GREY = Shown.of(lambda: Image.new("RGB", (256, 256), "grey"))
RELEVANT = 0.5  # the share of a question's words that a relevant turn holds


class Turn(NamedTuple):
    """An earlier turn, with the images that had been shown by then."""

    images: tuple[Shown, ...]
    question: str
    answer: str


class Evidence(NamedTuple):
    """Log-likelihoods of answers to a turn's question, which is asked with no history."""

    given: float  # log p(a | v, q), of the turn's answer a with the image v
    given_blind: float  # log p(a | grey, q)
    own: float  # log p(o | v, q), of the answer o that the model writes itself
    own_blind: float  # log p(o | grey, q)


def turns_of(request: Request) -> list[Turn]:
    arrivals = request.asked.arrivals or [0] * len(request.images)
    return [
        Turn(request.images[: sum(at <= n for at in arrivals)], *turn)
        for n, turn in enumerate(request.asked.history)
    ]


def is_relevant(turn: Turn, question: str) -> bool:
    asked, said = _words(question), _words(f"{turn.question} {turn.answer}")
    return bool(asked) and len(asked & said) >= RELEVANT * len(asked)


def without(request: Request, dropped: Iterable[int]) -> Request:
    """The request without the `dropped` turns. Their images move to the next turn."""
    asked, gone = request.asked, {*dropped}
    history = [turn for n, turn in enumerate(asked.history) if n not in gone]
    arrivals = [at - sum(n < at for n in gone) for at in asked.arrivals]
    return replace(request, asked=asked._replace(history=history, arrivals=arrivals))


@torch.no_grad()
def evidence_on(model: LocalModel, turns: Iterable[Turn]) -> dict[Turn, Evidence]:
    if not (turns := [*dict.fromkeys(turns)]):
        return {}
    alone = {t[:2]: Request(t.images, Asked(t.question, task="vqa")) for t in turns}
    keys = [*alone]
    own = {keys[n]: reply.written for n, reply in model.reply([*alone.values()])}

    def both(turn: Turn) -> list[str]:
        """The turn's answer and the model's own. A sentence with the model's answer equals it."""
        ours = own[turn[:2]]
        agrees = set() < _words(ours) <= _words(turn.answer)
        return [ours if agrees else model.wording.in_style(turn.answer), ours]

    seeing = [replace(alone[turn[:2]], candidates=both(turn)) for turn in turns]
    blind = [replace(request, images=(GREY,)) for request in seeing]
    (given, ours), (given_blind, own_blind) = (
        model.log_likelihoods(requests)[0].T.tolist() for requests in (seeing, blind)
    )
    return dict(zip(turns, map(Evidence, given, given_blind, ours, own_blind), strict=True))


def _words(text: str) -> set[str]:
    return {*re.findall(WORD, text.lower())}
