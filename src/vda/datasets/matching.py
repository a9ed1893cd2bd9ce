"""Matches each prediction to its question. The order of the rows is never used."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath

from vda.datasets.ambiguities import order_of
from vda.datasets.records import Fault, parse_each
from vda.datasets.tables import Row
from vda.errors import InputError

Key = tuple[object, ...]
FIELDS: dict[str, Callable[[Row], object]] = {
    "id": lambda row: row.id.removesuffix(".0"),
    "dialog": lambda row: (row.dialog or row.id).removesuffix(".0"),
    "round": lambda row: order_of(row.round) or row.round,
    "image": lambda row: row.image,
    "file": lambda row: PureWindowsPath(row.image).name,
    "question": lambda row: " ".join(row.question.lower().split()),
}


def matched(
    path: Path, every: list[Row], scored: list[Row], said_in: Path, said: list[Row]
) -> list[Row]:
    """The `scored` rows, each with its prediction. Predictions for the other rows are ignored."""
    ways = [*_matching_fields(every, said)]
    if not ways:
        raise InputError(
            f"{said_in} does not say which question of {path} each answer is for. Give both a "
            "question_id, or name the column that they share with --column id=NAME."
        )
    fallback = ways[-1] if "question" in ways[-1] else ways[0]  # explains the error, if none fits
    fields = next((way for way in ways if _fits(way, every, said)), fallback)
    asked, answers = (_by_key(rows, fields) for rows in (every, said))

    def check(key: Key) -> None:
        first, found = answers[key][0], {row.prediction for row in answers[key]}
        name = f"question {first.id if 'id' in fields else repr(first.question or first.image):.80}"
        if key not in asked:
            raise Fault(f"{name} has no annotation. Score against its own split")
        truths = {(row.answers, row.options, row.side) for row in asked[key]}
        predicted = sorted(row.prediction for row in answers[key])
        true = sorted(row.consensus for row in asked[key])
        is_open = len(found) > 1 and len(truths) > 1 and ("id" in fields or predicted != true)
        if len(answers[key]) > len(asked[key]) or is_open or (asked[key][1:] and fields == ("id",)):
            raise Fault(f"{name} occurs twice. Give each question an id of its own in both files")

    parse_each(said_in, ((rows[-1].place, key) for key, rows in answers.items()), check)

    def take(row: Row) -> Row | None:
        """The row's prediction. If several match, they are equal or are the true answers."""
        some = answers.get(_key(row, fields), [])
        own = next((n for n, one in enumerate(some) if one.prediction == row.consensus), 0)
        return some.pop(own) if some else None

    found = [*map(take, scored)]
    if missing := [row for row, one in zip(scored, found, strict=True) if one is None]:
        raise InputError(
            f"{said_in} lacks {len(missing):,} of the annotated questions, first "
            f"{missing[0].place}. Answer every question, or choose the test rows with --test-where."
        )
    return [_answered(row, one) for row, one in zip(scored, found, strict=True) if one]


def _answered(row: Row, said: Row) -> Row:
    """The row with its prediction. A letter means the option that the model saw under it."""
    options = said.options if sorted(said.options) == sorted(row.options) else row.options
    return row._replace(prediction=said.prediction, options=options)


def _matching_fields(every: list[Row], said: list[Row]) -> Iterator[tuple[str, ...]]:
    """The sets of fields that may identify a question in both files, the most reliable first.

    Ids may be from another numbering, paths from another machine, and questions whole prompts.
    """

    def shared(*names: str) -> tuple[str, ...]:
        return tuple(n for n in names if all(any(map(FIELDS[n], rows)) for rows in (every, said)))

    has_dialogs = any(row.dialog for row in said) or any(row.round for row in said)
    ids = [shared("id"), shared("dialog", "round") * has_dialogs, shared("dialog") * has_dialogs]
    ids = [*dict.fromkeys(filter(None, ids))]
    about = [shared("image", "question"), shared("file", "question")]
    yield from (one + other for one in ids for other in about)
    yield from ids
    if "question" in about[0] or not ids:  # an image alone is enough in VizWiz
        yield from (one + shared("round") for one in about if one)
        yield from filter(None, about)


def _fits(fields: tuple[str, ...], every: list[Row], said: list[Row]) -> bool:
    asked, text = _by_key(every, fields), FIELDS["question"]
    return all(
        (rows := asked.get(_key(row, fields)))
        and (not row.question or any(str(text(one)) in str(text(row)) for one in rows))
        and ("file" in fields or "image" in fields or _may_be_same_image(row, rows[0]))
        for row in said
    )


def _may_be_same_image(one: Row, other: Row) -> bool:
    """Whether two rows may name one image. Ids and embedded images can match any file name."""
    names = [str(FIELDS["file"](row)) for row in (one, other)]
    if all(map(str.isdigit, names)):
        return len({name.lstrip("0") for name in names}) == 1
    return len({name for name in names if "." in name}) < 2


def _key(row: Row, fields: tuple[str, ...]) -> Key:
    return tuple(FIELDS[name](row) for name in fields)


def _by_key(rows: list[Row], fields: tuple[str, ...]) -> dict[Key, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[_key(row, fields)].append(row)
    return found
