"""Dialogs from any file. A table has a round or a whole dialog in each row."""

from pathlib import Path
from typing import Any

import numpy as np

from vda.datasets.ambiguities import order_of, require_order, require_splits
from vda.datasets.answers import answers_in
from vda.datasets.cells import cell_text, picture_named
from vda.datasets.columns import Columns
from vda.datasets.conversations import BROUGHT, conversation_in
from vda.datasets.records import Fault, field, numbered, parse_each, text_list
from vda.datasets.roles import NO_OPTIONS, Options, usual
from vda.datasets.tables import Row, open_table, require_columns, require_filled, rows_of
from vda.datasets.visdial import (
    Dialog,
    DialogFile,
    Round,
    is_visdial,
    joined,
    read_visdial,
    require_few,
    with_candidates,
)


def read_dialogs(path: Path, answered: bool = True, options: Options = NO_OPTIONS) -> DialogFile:
    """A file's dialogs. Unless `answered` is set, a round may lack its answer, which is then ""."""
    if is_visdial(path):
        return read_visdial(path, answered)
    (table := open_table(path, options)).require_flags_to_fit()
    return dialogs_in(table, answered)


def dialogs_in(table: Columns, answered: bool = True) -> DialogFile:
    require_columns(table, answered=answered)
    rows = rows_of(table)
    if "conversation" not in table.roles:
        require_filled(table, rows, answered=answered)
    return as_dialogs(table, rows, answered)


def as_dialogs(table: Columns, rows: list[Row], answered: bool) -> DialogFile:
    is_whole = {"conversation", "history"} & {*table.roles}
    file = _whole_dialogs(table, rows, answered) if is_whole else _by_rounds(table, rows)
    require_splits(table, file.dialogs)
    return joined([file])


def _by_rounds(table: Columns, rows: list[Row]) -> DialogFile:
    groups = _grouped(rows)
    require_order(table, groups)
    numbers = [key for row in rows if (key := order_of(row.round))]
    least = min(numbers, default=None)

    def parse(group: list[int]) -> Dialog:
        first, own = rows[group[0]], require_few([rows[n] for n in group])
        if len(captions := {row.caption for row in own} - {""}) > 1:
            raise Fault(f"dialog {first.dialog} has {len(captions)} captions. Keep one")
        if len(splits := {row.side for row in own} - {""}) > 1:
            raise Fault(
                f"dialog {first.dialog} is in {' and '.join(sorted(splits))}. Keep it in one"
            )
        if table.sheet.records[group[0]][1].get("answer_options") and not first.answers:
            raise Fault(
                '"answer_options" is read only in the rounds of a whole dialog. Remove it, or '
                'write lines such as {"dialog": [{"question": "...", "answer_options": ["a"]}]}'
            )
        own = [own[n] for n in _in_order([row.round for row in own])]
        if not first.dialog and order_of(own[0].round) not in (None, least):
            raise Fault(
                f"round {own[0].round} follows no earlier round. Say which rows belong together "
                "with --column dialog=NAME, or add --column round= with no name"
            )
        own[1:] = [
            row._replace(system="") if row.system == own[0].system else row for row in own[1:]
        ]
        rounds = [Round(row.question, row.consensus, None, None, row) for row in own]
        label, side = first.dialog or first.id, "".join(splits)
        return Dialog(first.image or None, "".join(captions), rounds, first.place, label, side)

    records = ((rows[group[0]].place, group) for group in groups)
    return DialogFile(table.sheet.path, "", [], parse_each(table.sheet.path, records, parse))


def _grouped(rows: list[Row]) -> list[list[int]]:
    """Rows with one `dialog` id and one image form a dialog. Any other row stands alone.

    A row may leave out the id or the image of the dialog above it, as saved merged cells do.
    With rounds and no id, an image's rounds form one dialog, or one per run of rising numbers.
    """
    rounds = {(row.image, row.round) for row in rows if row.image and row.round and not row.dialog}
    groups: dict[tuple[str | int, str], list[int]] = {}
    latest: dict[str | int, str] = {}  # each dialog's image
    name: str | int = -1
    above = None
    for n, row in enumerate(rows):
        number = order_of(row.round)
        rises = bool(number and above and number > above)
        goes_on = (isinstance(name, str) or rises) and row.image in ("", latest[name])
        name, above = row.dialog or (name if goes_on else n), number
        latest[name] = row.image or latest.get(name, "")
        groups.setdefault((0 if len(rounds) == len(rows) else name, latest[name]), []).append(n)
    return [*groups.values()]


def _in_order(labels: list[str]) -> list[int]:
    """The order of the rounds with these labels. Rounds with no labels keep their order."""
    keys = [order_of(label) or () for label in labels]
    if labels[1:] and any(labels) and not (all(keys) and len({*keys}) == len(keys)):
        raise Fault(
            f"its dialog has the rounds {', '.join(f'{x!r:.20}' for x in labels[:6])}. Give each "
            "a number of its own, or keep the rows' order with --column round= and no name"
        )
    return sorted(range(len(labels)), key=keys.__getitem__)


def _whole_dialogs(table: Columns, rows: list[Row], answered: bool) -> DialogFile:
    """Dialogs from a table with a whole dialog in each row.

    A row's own question comes after its turns, and its own answer is that of the last round.
    """
    columns = [table.roles[role] for role in ("history", "conversation") if role in table.roles]
    numbers: dict[str, int] = {}

    def parse_round(item: dict[str, Any], row: Row) -> Round:
        answers = (*answers_in("answer", item.get("answer")),)
        if answered and not answers and item.get("answer") != "":
            raise Fault('"answer" is missing. Add it')
        row = row._replace(question=field(item, "question", str), answers=answers)
        row = row._replace(images=item.get(BROUGHT, 0))
        if item.get("answer_options") is None:
            return Round(row.question, row.consensus, None, None, row)
        if not (texts := text_list(item, "answer_options")):
            raise Fault('"answer_options" is empty. List the candidates, or remove it')
        options = np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.int32)
        known = dict(zip(options.tolist(), texts, strict=True)) if answered else None
        said = item["answer"] if item.get("answer") in texts else row.consensus
        return with_candidates(item, row.question, said, options, known)._replace(row=row)

    def parse(n: int) -> Dialog:
        row, record = rows[n], table.sheet.records[n][1]
        parts = [conversation_in(column, record.get(column)) for column in columns]
        items, talk = [item for part in parts for item in part.rounds], parts[-1]
        if "round" not in table.options.columns and items:
            key = next(iter(usual("round", [*items[0]])), "")
            items = [items[r] for r in _in_order([cell_text(key, x.get(key)) for x in items])]
        is_asked = "conversation" in table.roles and row.question in (
            x.get("question") for x in items
        )
        if row.question and not is_asked:
            items.append({"question": row.question})
        if not require_few(items):
            raise Fault(f'"{columns[-1]}" is missing or empty. Give it a round, or remove it')
        is_named = row.answers and {"answer", "prediction"} & {*table.options.columns}
        is_open = (row.answers or "history" in table.roles) and not items[-1].get("answer")
        is_own = bool(is_named or is_open)
        earlier = Row(row.place, categories=row.categories, is_context=is_own)
        own = [earlier] * (len(items) - 1) + [row._replace(system="", round="")]
        own[0] = own[0]._replace(system=row.system or talk.system)
        items[-1] |= {"answer": [*row.answers]} if is_own else {}
        image = picture_named([row.image] if row.image else [p for c in parts for p in c.pictures])
        rounds = []
        for place, (item, about) in numbered("round", zip(items, own, strict=True)):
            try:
                rounds.append(parse_round(item, about))
            except Fault as fault:
                raise Fault(f"in {place} of image {image or None}, {fault}") from None
        cell = record.get(table.roles.get("image", ""))
        named = record.get("image_id") if cell is None and not image else cell
        picture = named if type(named) is int else image or None
        return Dialog(
            picture, talk.caption or row.caption, rounds, row.place, row.dialog or row.id, row.side
        )

    dialogs = parse_each(table.sheet.path, ((row.place, n) for n, row in enumerate(rows)), parse)
    return DialogFile(table.sheet.path, "", [*numbers], dialogs)
