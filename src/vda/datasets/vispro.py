"""VisPro (Yu et al., 2019): dialogs in which annotators marked what each pronoun refers to."""

import json
import re
from bisect import bisect_right
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vda.datasets.records import (
    Fault,
    field,
    filled_lines,
    parse_each,
    read_text,
    require_records,
    text_list,
)
from vda.datasets.visdial import MAX_ROUNDS, Dialog, DialogFile, Round


class Pronoun(NamedTuple):
    round: int  # of the question that contains it, from 0
    entries: set[int]  # the history entries that hold its antecedents; 0 is the caption


def read_vispro(path: Path) -> tuple[DialogFile, list[list[Pronoun]]]:
    """The dialogs, and the pronouns in each one's questions that refer to its history.

    Only attention is measured on these dialogs, so every round has one empty candidate.
    """
    lines = [*filled_lines(read_text(path))]
    dialogs, pronouns = zip(
        *parse_each(path, require_records(path, lines, "dialogs"), _parse), strict=True
    )
    return DialogFile(path, "", ["", *{t.answer for d in dialogs for t in d.rounds}], [*dialogs]), [
        *pronouns
    ]


def _parse(line: str) -> tuple[Dialog, list[Pronoun]]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        raise Fault("it is not JSON. Name a file of VisPro, which has a dialog a line") from None
    sentences = [text_list({"sentences": s}, "sentences") for s in field(record, "sentences", list)]
    if not 1 < len(sentences) <= 1 + 2 * MAX_ROUNDS:
        raise Fault(f'"sentences" has {len(sentences)}. Give a caption and 1 to {MAX_ROUNDS} turns')
    caption, *said = map(_as_visdial, sentences)
    turns = zip_longest(said[::2], said[1::2], fillvalue="")
    rounds = [Round(question, answer, np.zeros(1, np.int32), 0) for question, answer in turns]
    ends = [*accumulate(map(len, sentences))]

    def sentence_of(span: Any) -> int:
        if not (type(span) is list and span and type(span[0]) is int and 0 <= span[0] < ends[-1]):
            raise Fault(
                f"{span!r:.40} is not a span. Give the positions of its first and last tokens"
            )
        return bisect_right(ends, span[0])

    pronouns = []
    for pronoun in field(record, "pronoun_info", list):
        r, in_answer = divmod(sentence_of(field(pronoun, "current_pronoun", list)) - 1, 2)
        entries = {(sentence_of(span) + 1) // 2 for span in field(pronoun, "correct_NPs", list)}
        if not in_answer and (earlier := {entry for entry in entries if entry <= r}):
            pronouns.append(Pronoun(r, earlier))
    return Dialog(field(record, "image_file", str), caption, rounds), pronouns


def _as_visdial(tokens: list[str]) -> str:
    """Join tokens as VisDial does: "ca n't" is one word, and no punctuation ends a sentence."""
    return re.sub(r" (?=n't|'\w|[,.])", "", " ".join(tokens)).rstrip(" .?!").lower()
