"""Text as tokens, and the few classes of English words that reading a reply needs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from unicodedata import normalize

from vda.datasets.words import UNSPACED

Tokens = tuple[str, ...]


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = words("a an the")
PRONOUNS = words("i you he she it we they there this that these those")
AUXILIARIES = words("is are am was were be been has have had do does did")
MODALS = words("can could may might must should will would")
PREPOSITIONS = words(
    "about above across against along around as at behind below beside between by for from in "
    "inside into like near next of off on onto outside over through to under up with"
)
# What follows one of these in its clause is not asserted.
DENYING = words("not no never neither nor without than instead unlike whether if")
VERBS = (AUXILIARIES | MODALS) | words(
    "appear appears believe contains depicts features guess hold holds lies look looks made read "
    "reads say says see seem seems seen show shown shows sits stands think wear wears written"
)
YES, NO = words("yes yeah yep yup true correct"), words("no nope nah false incorrect")
FILLERS = words(
    "all also and answer any based because both but here her him his image its just me most my one "
    "only or our photo photograph picture scene side so some their them too total very visible "
    "actually mainly mostly well what when where which while who why how many much yet your"
)
COLOURS = words(
    "beige black blue brown cream cyan gold gray green magenta maroon orange pink purple red "
    "silver tan teal violet white yellow"
)
LOOKS = COLOURS | words("big bright dark large light little long old short small tall young")
FUNCTION = ARTICLES | PRONOUNS | PREPOSITIONS | DENYING | VERBS | YES | NO | FILLERS
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_MARKS = frozenset(".,;:!?\"'()[]{}。，！？…")
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_UNITS.split())}
_VALUES |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_BEFORE_A_PRONOUN = LOOKS | words("the this that no each any every which other another")
_NUMBER = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,30}|0|(?=\.\d))(?:\.\d+)?")
_TOKEN = re.compile(
    rf"""(?:(?<![\w)])[-+])?(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+|(?<!\w)\.\d+)(?:[.:/]\d+)*
        (?:(?:st|nd|rd|th|d)\b)?
      | [{UNSPACED}] | [^\W\d{UNSPACED}]+ \d* (?:[+\#]+|-(?![\w-]))? | [^\s-]""",
    re.VERBOSE,
)
_RESPELT = {
    r"\bcan'?t\b|\bcannot\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b|(?:(?<=\bdo)|(?<=\bis)|(?<=\bdoes)|(?<=\bare))nt\b": " not",
    r"(?<=\w)'(s|re|m)\b": " is",
    r"(?<=\w)'(ve|d|ll)\b": " have",
    r"\bgrey\b": "gray",
    r"\bper ?cent\b": "%",
    r"(?<=\w)_(?=\w)": " ",
    r"&": " and ",
    r"(?<=\d),(?=[\d.,]*\])": ", ",  # the numbers of a box are no thousands
}


@lru_cache(maxsize=2**16)
def tokens(text: str) -> Tokens:
    """A text's tokens, in lower case, with one spelling per number. Signs stay: A+ is not A-."""
    text = normalize("NFKC", text).lower().replace("’", "'").replace("−", "-")
    for pattern, spelling in _RESPELT.items():
        text = re.sub(pattern, spelling, text)
    return tuple(_with_digits(_TOKEN.findall(text)))


def _with_digits(found: Sequence[str]) -> Iterator[str]:
    """Write number words as digits: "twenty one" is 21, but "the red one" has no number."""
    at = 0
    while at < len(found):
        token, before = found[at], found[at - 1] if at else ""
        at += 1
        if token == "one" and (before in _BEFORE_A_PRONOUN or [*found[at : at + 1]] == ["of"]):
            yield token
        elif token in _VALUES:
            value = _VALUES[token]
            while at < len(found) and (larger := _extended_number(value, found[at])):
                value, at = larger, at + 1
            yield str(value)
        elif _NUMBER.fullmatch(token):
            yield f"{Decimal(token.replace(',', '')):f}".rstrip("0" * ("." in token)).rstrip(".")
        else:
            yield token


def _extended_number(value: int, word: str) -> int | None:
    if word == "hundred" and value < 100:
        return 100 * value
    room = (
        100 if value >= 100 and value % 100 == 0 else 10 if value >= 20 and value % 10 == 0 else 0
    )
    return value + _VALUES[word] if _VALUES.get(word, room) < room else None


def is_number(token: str) -> bool:
    return bool(_NUMBER.fullmatch(token))


def is_verb(token: str) -> bool:
    return token in VERBS or (len(token) > 5 and token.endswith(("ing", "ed")))


def bare(text: Tokens) -> Tokens:
    """The tokens without punctuation and articles. A final "a" is a letter, as in vitamin A."""
    kept = [token for token in text if token not in _MARKS]
    return (*(token for token in kept[:-1] if token not in ARTICLES), *kept[-1:])


def content(text: Iterable[str]) -> list[str]:
    return [token for token in text if token not in FUNCTION and token not in _MARKS]


def stems(text: Iterable[str]) -> set[str]:
    """Rough word stems, which tell whether a reply repeats a word of its question."""
    return {re.sub(r"(?<=...)(ing|ed|es|ly|s|e)$", "", token) for token in text}


def split_at(text: Tokens, breaks: frozenset[str]) -> list[Tokens]:
    """Split the tokens at `breaks`. Each part after the first begins with its break."""
    starts = [0, *(at for at, token in enumerate(text) if at and token in breaks)]
    return [text[a:b] for a, b in zip(starts, [*starts[1:], len(text)], strict=True)]
