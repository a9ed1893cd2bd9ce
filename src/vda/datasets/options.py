"""The options of multiple-choice questions, and which of them an answer stands for."""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

Choices = tuple[str, ...]
Answered = Sequence[tuple[str, Choices]]  # an answer to each question, and the question's options
_COLUMN = re.compile(r"(?:option|choice|opt)_?(\d+|[a-z])|([a-z])")
_LETTERED = re.compile(r"(?:^|(?<=[\s,;:]))\(?([A-Z])[.):]\s*")
_LETTER = re.compile(r"(?is)\(?([a-z])(?:[.):]\s*(.*))?")


def option_columns(names: Sequence[str]) -> list[str]:
    """The option columns, such as option_1 or A, in order from the first."""
    labels = {found[1] or found[2]: name for name in names if (found := _COLUMN.fullmatch(name))}
    labels |= {name[1:]: name for name in names if "a0" in names and re.fullmatch(r"a\d", name)}
    for every in LETTERS.lower(), [*map(str, range(99))], [*map(str, range(1, 99))]:
        count = next((n for n, label in enumerate(every) if label not in labels), len(every))
        if count > 1:
            return [labels[label] for label in every[:count]]
    return []


def lettered_in(text: str) -> Choices:
    """The options that a text lists by letter, from A on. The last one ends with its line."""
    marks: list[re.Match[str]] = []
    for mark in _LETTERED.finditer(text):
        marks += [mark] if mark[1] == LETTERS[len(marks) : len(marks) + 1] else []
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    found = [
        text[m.end() : end].split("\n")[0].strip(" ,;") for m, end in zip(marks, ends, strict=False)
    ]
    return (*found,) if found[1:] and all(found) else ()


def are_spelt_out(answered: Answered) -> bool:
    return all(_by_text(*pair) is not None for pair in answered)


def are_numbers(answered: Answered) -> bool:
    """Whether the answers are positions of options, and not numbers that are an option's text."""
    count = sum(_whole_number(answer) is not None for answer, _ in answered)
    others = sum(_by_text(*pair) is not None for pair in answered)
    return others < len(answered) and count >= max(others, len(answered) / 2)


def may_be_either(answered: Answered) -> bool:
    """Whether every answer is an option's text, but could also be another option's position."""
    places = [
        (_whole_number(answer), _by_text(answer, options), len(options))
        for answer, options in answered
    ]
    if not places or any(number is None or own is None for number, own, _ in places):
        return False
    return any(
        all(0 <= (number or 0) - first < count for number, _, count in places) for first in (0, 1)
    ) and not any(
        all((number or 0) - first == own for number, own, _ in places) for first in (0, 1)
    )


def first_number(answered: Answered) -> int | None:
    """The number of the first option, 0 or 1, if some answer shows which."""
    if any(_whole_number(answer) == 0 for answer, _ in answered):
        return 0
    return 1 if any(_whole_number(answer) == len(options) for answer, options in answered) else None


def place_of(answer: str, options: Choices, first: int | None, spelt_out: bool) -> int | None:
    """The position of the option that `answer` names, which may be out of range.

    `first` is the number of the first option, if the answers are numbers.
    """
    if first is not None and (number := _whole_number(answer)) is not None:
        return number - first
    by_text = _by_text(answer, options)
    if not spelt_out and (found := _LETTER.fullmatch(answer)):
        place = LETTERS.find(found[1].upper())
        if found[2]:
            return place if _by_text(found[2], options[place : place + 1]) == 0 else by_text
        return place if place < len(options) or by_text is None else by_text
    return by_text


def _by_text(answer: str, options: Choices) -> int | None:
    if answer in options:
        return options.index(answer)
    folded = [text.lower().rstrip(".") for text in (*options, answer)]
    return None if (place := folded.index(folded[-1])) == len(options) else place


def _whole_number(text: str) -> int | None:
    return int(float(text)) if re.fullmatch(r"\d{1,3}(\.0)?", text, re.ASCII) else None
