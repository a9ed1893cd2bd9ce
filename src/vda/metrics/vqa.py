"""VQA accuracy, as the official scorer has computed it since March 2021."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache

import numpy as np

COLUMNS = {"yes/no": "yes_no", "number": "number", "other": "other"}

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_ARTICLES = {"a", "an", "the"}
_NUMBERS = "zero one two three four five six seven eight nine ten"
_TEENS = "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty"
_DIGITS = {word: str(value) for value, word in enumerate(f"{_NUMBERS} {_TEENS}".split())}
_CONTRACTIONS = """
    ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't
    haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am might've mightn't
    mightn't've must've mustn't needn't not've o'clock oughtn't 'ow's'at shan't she'd've should've
    shouldn't shouldn't've somebody'd've somebody'll somebody's someone'd someone'd've someone'll
    someone's something'd something'd've something'll that's there'd there'd've there're there's
    they'd they'd've they'll they're they've 'twas wasn't we'd've we've weren't what'll what're
    what's what've when's where'd where's where've who'd who'd've who'll who's who've why'll why're
    why's won't would've wouldn't wouldn't've y'all y'all'd've y'all'll you'd you'd've you'll
    you're you've
"""
_SPELLINGS = {
    **{word: str(value) for value, word in enumerate(_NUMBERS.split())},
    **{
        form[:at] + form[at + 1 :]: form
        for form in _CONTRACTIONS.split()
        for at, letter in enumerate(form)
        if letter == "'"
    },
    "none": "0",
    "somebody'd": "somebodyd",  # the official table has this one backwards
}


@lru_cache(maxsize=2**18)
def normalize(answer: str) -> str:
    """Normalize punctuation, case, numbers, articles and contractions, in the official order."""
    text = answer = _tidy(answer)
    has_thousands = re.search(r"\d,\d", answer, re.ASCII)
    for mark in _MARKS:
        delete = has_thousands or f"{mark} " in answer or f" {mark}" in answer
        text = text.replace(mark, "" if delete else " ")
    text = re.sub(r"\.(?![0-9])", "", text, count=32)  # the official scorer stops at 32 too
    words = text.lower().split()
    return " ".join(_SPELLINGS.get(word, word) for word in words if word not in _ARTICLES)


@lru_cache(maxsize=2**18)
def plain(answer: str) -> str:
    """The answer, ignoring case, spaces, a final full stop, and how a number is written.

    The official `normalize` would also merge A+ with A-, and vitamin A with vitamin.
    """
    text = re.sub(r"(?<=[^.\s])\s*[.。]$", "", answer.strip())
    return " ".join(_DIGITS.get(word, word) for word in text.lower().split())


def accuracy(prediction: str, answers: Sequence[str]) -> float:
    """The mean, over leaving each annotator out, of min(1, agreeing annotators / 3)."""
    prediction, answers = _tidy(prediction), [_tidy(answer) for answer in answers]
    if len(set(answers)) > 1 or len(answers) == 1:
        prediction, answers = normalize(prediction), [normalize(answer) for answer in answers]
    return float(credit(np.array(answers.count(prediction)), np.array(len(answers))))


def credit(votes: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The accuracy of an answer by its number of votes: out of ten, 0, 0.3, 0.6, 0.9, then 1.

    Where fewer than three annotators remain, all of them are enough. A lone answer counts in full.
    """
    enough = np.clip(people - 1, 1, 3)
    one_voter_out = votes * np.clip((votes - 1) / enough, 0, 1)
    another_out = (people - votes) * np.minimum(votes / enough, 1)
    return np.where(people > 1, (one_voter_out + another_out) / people, votes)


def summarize(accuracies: Sequence[float], answer_types: Sequence[str]) -> dict[str, float | None]:
    """Percentages, overall and by answer type; None for a type with no question."""
    percent, types = 100 * np.asarray(accuracies), np.asarray(answer_types)
    return {"overall": float(percent.mean())} | {
        column: float(percent[types == kind].mean()) if kind in types else None
        for kind, column in COLUMNS.items()
    }


def _tidy(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


def commonest_share(answers: Sequence[Hashable]) -> float:
    """The percentage of a model's answers that are its commonest one."""
    return 100 * max(Counter(answers).values()) / len(answers)
