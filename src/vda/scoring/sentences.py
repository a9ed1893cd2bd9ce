"""Grading a reply where the true answer is a sentence."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from vda.errors import InputError
from vda.scoring.english import (
    AUXILIARIES,
    COLOURS,
    FUNCTION,
    NO,
    PRONOUNS,
    YES,
    Tokens,
    bare,
    content,
    is_number,
    stems,
    tokens,
)
from vda.scoring.replies import asserted, is_open, is_unsure, offered, yes_or_no

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
UNRELATED = 0.2  # the cosine of the answers to two different questions, which earns nothing


class Pair(NamedTuple):
    reply: str
    truth: str
    question: str


def is_sentence(truth: str) -> bool:
    """Whether a true answer is a sentence.

    A sentence has a subject or a verb, or goes on after yes or no, or is long and not just a list.
    """
    text = bare(tokens(truth))
    if len(text) < 2:
        return False
    is_long = len(text) > 5 and bool({*text} & FUNCTION - {"and"})
    return is_long or text[0] in YES | NO or bool({*text} & (PRONOUNS | AUXILIARIES | {"not"}))


def token_f1(reply: str, truth: str) -> float:
    """Token F1 as in SQuAD, ignoring case, punctuation and articles."""
    said, true = Counter(bare(tokens(reply))), Counter(bare(tokens(truth)))
    return 2 * (said & true).total() / (said.total() + true.total() or 1)


def likeness(pairs: Sequence[Pair]) -> list[float]:
    """Similarity of meaning, from 0 to 1. The encoder loads only if `by_words` is not enough."""
    grades = [*map(by_words, pairs)]
    if open_ := [n for n, grade in enumerate(grades) if grade is None]:
        texts = [[_new_words(text, pairs[n].question) for text in pairs[n][:2]] for n in open_]
        found = (cosines(*zip(*texts, strict=True)) - UNRELATED) / (1 - UNRELATED)
        for n, grade in zip(open_, found.clip(0, 1).round(3).tolist(), strict=True):
            grades[n] = grade
    return [grade or 0.0 for grade in grades]


def by_words(pair: Pair) -> float | None:
    """Grade a pair by its words, or return None if they do not decide it.

    This comes first, since an encoder puts yes close to no, two to three, and red to blue.
    """
    reply, truth, asked = map(tokens, pair)
    if not bare(reply) or bare(reply) == bare(truth):
        return float(bool(bare(reply)))
    known = stems(asked) - stems(offered(asked))
    said, true = (stems(content(t[n] for n in asserted(t))) - known for t in (reply, truth))
    contradicts = any(
        (ours := {*filter(kind, said)}) and (theirs := {*filter(kind, true)}) and not ours & theirs
        for kind in (is_number, stems(COLOURS).__contains__)
    )
    if not is_open(pair.question):
        verdicts = {yes_or_no(text, pair.question) for text in pair[:2]}
        if None not in verdicts:
            return 0.0 if len(verdicts) > 1 else 0.5 if contradicts else 1.0
    if is_unsure(reply) and is_unsure(truth):
        return 1.0
    denied = stems(content(reply)) - stems(reply[n] for n in asserted(reply))
    if contradicts or denied & true:
        return 0.0
    is_plain = "or" not in reply and not is_unsure(reply) and len(said) <= 2 * len(true)
    first = next((stem for token in content(truth) for stem in stems([token]) & true), None)
    is_shorter = first in said and said <= true  # "Small." for "it is a small toy"
    return 1.0 if true and (true <= said or is_shorter) and is_plain else None


def _new_words(text: str, question: str) -> str:
    """The words that a text adds to its question. Repeating the question earns nothing."""
    asked, found = (
        stems({*content(tokens(question))} - offered(tokens(question))),
        bare(tokens(text)),
    )
    new: Tokens = tuple(token for token in found if not stems([token]) <= asked)
    is_needed = bool({*new} & {"not", "no"}) or not content(new)
    return " ".join((new or found) if is_needed else content(new))


def cosines(ours: Sequence[str], theirs: Sequence[str]) -> np.ndarray:
    texts, rows = np.unique([*ours, *theirs], return_inverse=True)
    vectors = _encoder()(texts.tolist())
    return (vectors[rows[: len(ours)]] * vectors[rows[len(ours) :]]).sum(axis=-1)


@cache
def _encoder() -> Callable[[Sequence[str]], np.ndarray]:
    """The sentence encoder, on the CPU so that a score is the same on every machine."""
    import torch

    from vda.models.pretrained import Backbone, word_pieces

    try:
        with torch.random.fork_rng(devices=[]):
            backbone = Backbone(ENCODER).eval()
    except InputError:
        raise InputError(
            f"Some true answers are sentences, and {ENCODER}, which grades them, could not be "
            "loaded. Connect to the network once, or choose the rule exact with --metric or in "
            "scoring.metric."
        ) from None

    @torch.no_grad()
    def encode(texts: Sequence[str]) -> Any:
        vectors = backbone(torch.from_numpy(word_pieces(ENCODER, texts)))
        return torch.nn.functional.normalize(vectors).double().numpy()

    return encode
