"""Scoring replies, for the tables, the mistakes page, `vda score` and `vda compare`."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from statistics import fmean
from string import ascii_uppercase
from typing import NamedTuple

from vda.datasets.options import lettered_in, place_of
from vda.metrics.vqa import accuracy, plain, summarize
from vda.scoring.english import bare, is_number, tokens
from vda.scoring.published import anls, relaxed
from vda.scoring.replies import answer_in, gives, letter_of, number_given, option_named, yes_or_no
from vda.scoring.rules import Rule
from vda.scoring.sentences import Pair, is_sentence, likeness, token_f1

YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
Match = Callable[[str, str], float]  # a reply and one true answer


class Truth(NamedTuple):
    answers: Sequence[str]  # for an option, its text
    question: str = ""
    options: Sequence[str] = ()

    def sentences(self) -> list[str]:
        """The answers that are graded by similarity of meaning. An option never is."""
        return [one for one in self.answers if one not in self.options and is_sentence(one)]


class Mark(NamedTuple):
    """The scores of one reply, each from 0 to 1."""

    score: float
    exact: float
    unread: bool = False  # the reply gives no answer of the right kind, or several, and scores 0
    f1: float | None = None  # only if the true answer is a sentence; `score` is then a similarity


def mark(replies: Sequence[str], truths: Sequence[Truth], rule: Rule) -> list[Mark]:
    asked = [*zip(replies, map(_with_options, truths), strict=True)]
    pairs = dict.fromkeys(
        Pair(answer_in(reply), answer, truth.question)
        for reply, truth in (asked if rule.name == "by-kind" else ())
        for answer in truth.sentences()
        if plain(reply) != plain(answer)
    )
    alike = dict(zip(pairs, likeness([*pairs]), strict=True))
    return [_mark(reply, truth, rule, alike) for reply, truth in asked]


def summary(marks: Sequence[Mark], answer_types: Sequence[str]) -> dict[str, float | None]:
    """Mean scores in percent, and the count of `unread` replies. The last two cover sentences."""
    graded = [one for one in marks if one.f1 is not None]
    return summarize([one.score for one in marks], answer_types) | {
        "exact": 100 * fmean(one.exact for one in marks),
        "unread": sum(one.unread for one in marks),
        "f1": 100 * fmean(one.f1 or 0 for one in graded) if graded else None,
        "likeness": 100 * fmean(one.score for one in graded) if graded else None,
    }


def _with_options(truth: Truth) -> Truth:
    """Resolve an answer given as a letter, as when a conversation lists options in its question."""
    if not (options := truth.options or lettered_in(truth.question)) or truth.answers[1:]:
        return truth
    place = place_of(
        truth.answers[0], (*options,), None, bool(truth.options) and truth.answers[0] in options
    )
    if place is None or place >= len(options):
        return truth
    return Truth([options[place]], truth.question, options)


def _mark(reply: str, truth: Truth, rule: Rule, alike: dict[Pair, float]) -> Mark:
    place = letter_of(reply, len(truth.options)) if truth.options else None
    text = reply if place is None else truth.options[place]

    def over_all(match: Match) -> float:
        return _combined(tuple(match(text, answer) for answer in truth.answers), rule.several)

    exact = over_all(lambda said, true: plain(said) == plain(true))
    if rule.name == "vqa":
        return Mark(accuracy(text, truth.answers), exact, not reply.strip())
    if rule.name != "by-kind":
        match = {"relaxed": relaxed, "anls": anls}.get(rule.name)
        return Mark(over_all(match) if match else exact, exact, not reply.strip())
    said, sentences = answer_in(reply), truth.sentences()
    grades = [
        1.0
        if plain(text) == plain(answer)
        else alike.get(Pair(said, answer, truth.question), 0.0)
        if answer in sentences
        else _read(said, answer, truth.question, tuple(truth.options))
        for answer in truth.answers
    ]
    is_graded = 2 * len(sentences) > len(truth.answers)
    return Mark(
        _combined(tuple(grade or 0 for grade in grades), rule.several),
        exact,
        unread=not said or all(grade is None for grade in grades),
        f1=max(token_f1(said, answer) for answer in sentences) if is_graded else None,
    )


@lru_cache(maxsize=2**16)
def _read(reply: str, truth: str, question: str, options: tuple[str, ...]) -> bool | None:
    """Whether the reply is right, by the kind of `truth`. None if not readable as that kind."""
    true: object
    said: object
    if truth in options:
        true, said = truth, option_named(reply, options)
        if said is None and {*map(plain, options)} <= YES_OR_NO.keys():
            true, said = YES_OR_NO[plain(truth)], yes_or_no(reply, question)
    elif (place := letter_of(truth, len(ascii_uppercase))) is not None:  # of unknown options
        true, said = ascii_uppercase[place], option_named(reply, ascii_uppercase)
    elif plain(truth) in YES_OR_NO:
        true, said = YES_OR_NO[plain(truth)], yes_or_no(reply, question)
    elif (number := _number(truth)) is not None:
        true, said = number, number_given(reply, question)
    else:
        return gives(reply, truth, question)
    return None if said is None else said == true


def _number(truth: str) -> Decimal | None:
    """The number that `truth` is, ignoring a percent or currency sign, which a reply may omit."""
    found = [token for token in bare(tokens(truth)) if token not in "%$€£"]
    return Decimal(found[0]) if len(found) == 1 and is_number(found[0]) else None


@lru_cache(maxsize=2**12)
def _combined(grades: tuple[float, ...], several: str | None) -> float:
    """Combine the grades against several true answers into one score.

    As votes, each annotator is left out in turn, and the best three of the others count.
    With grades of 0 and 1 that is VQA's min(1, agreeing annotators / 3).
    """
    if several != "votes" or len(grades) == 1:
        return float(max(grades))
    best = sorted(grades, reverse=True)
    return fmean(fmean((best[:n] + best[n + 1 :])[:3]) for n in range(len(best)))
