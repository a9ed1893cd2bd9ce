"""Test examples that are also trained on. Images are compared by their contents."""

from collections.abc import Hashable, Iterator, Mapping

from vda.datasets.splits import Example, Splits
from vda.errors import InputError

MOST_REPEATS = 0.05  # the share of the test examples that may also be trained on

Originals = Mapping[str, str]  # one key for all the copies of an image


def repeats(splits: Splits, kind: str, original: Originals, has_pictures: bool) -> list[str]:
    """Refuse data in which many test examples are trained on, and return a warning for a few.

    A question is repeated if it is asked about the same image. A dialog of several rounds tells
    much about its image, so any such training dialog about a test image counts.
    """

    def keys(example: Example) -> Iterator[Hashable]:
        record, asked = example.record, [*map(_letters, example.questions)]
        if record.image is None and kind == "dialogs":  # its whole text stands in for an image
            yield record.caption, *asked, *(turn.answer for turn in record.rounds)
        elif record.image is None:
            yield *asked, record.annotation.consensus, record.row.options
        elif has_pictures:
            yield from ((original[example.picture], question) for question in asked)
        else:  # ids repeat between collections
            yield example.picture, *asked

    trained = [] if splits.held_out else splits.chosen_on + splits.train
    seen: dict[Hashable, Example] = {key: e for e in trained for key in keys(e)}
    about = {original[e.picture]: e for e in trained if has_pictures}
    seen |= {original[e.picture]: e for e in trained if has_pictures and e.questions[1:]}
    pairs = ((e, seen.get(k)) for e in splits.reported for k in (*keys(e), original[e.picture]))
    found = {id(example): (example, other) for example, other in pairs if other}
    if not found:
        shared = [e for e in splits.reported if kind == "dialogs" and original[e.picture] in about]
        return _shared_image_warnings(shared, splits, kind)
    example, other = next(iter(found.values()))
    same = f"; {example.picture} is a copy of {other.picture}"
    said = (
        f"{example.path}: {len(found):,} of the {len(splits.reported):,} {splits.name} {kind} are "
        + ("also trained on" if kind == "questions" else "also trained on, or their images are")
        + f", in {other.path}{same * (has_pictures and example.picture != other.picture)}"
    )
    if len(found) > MOST_REPEATS * len(splits.reported):
        raise InputError(f"{said}. That leak would raise their scores. Remove them from one split.")
    return [f"{said}. They count in the scores."]


def across_kinds(splits: Mapping[str, Splits], original: Originals) -> list[str]:
    """Warn of test questions about images of the training dialogs.

    No results table scores a dialog model on the questions, but `vda predict` can.
    """
    if len(splits) < 2:
        return []
    trained = {original[example.picture] for example in splits["dialogs"].train}
    shared = [e for e in splits["questions"].reported if original[e.picture] in trained]
    return _shared_image_warnings(shared, splits["questions"], "questions")


def _shared_image_warnings(examples: list[Example], splits: Splits, kind: str) -> list[str]:
    return [
        f"{first.path}: {len(examples):,} of the {len(splits.reported):,} {splits.name} {kind} are "
        f"about images of the training dialogs, first {first.picture}. The dialog models have "
        "seen those images."
        for first in examples[:1]
    ]


def _letters(question: str) -> str:
    return "".join(question.lower().split()).replace("?", "").replace("？", "").rstrip(".")
