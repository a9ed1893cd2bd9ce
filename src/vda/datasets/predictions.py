"""Predictions from any model, paired with the true answers."""

import re
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from vda.datasets.advice import prediction_columns
from vda.datasets.ambiguities import require_splits
from vda.datasets.columns import Columns
from vda.datasets.dialogs import as_dialogs
from vda.datasets.formats import read_sheet
from vda.datasets.matching import matched
from vda.datasets.options import are_numbers, are_spelt_out, place_of
from vda.datasets.records import Fault, parse_each, require_records, starts_with
from vda.datasets.roles import USUAL, Options, usual
from vda.datasets.sheets import SHEET, Sheet, suffix
from vda.datasets.tables import Row, require_columns, rows_of
from vda.datasets.visdial import DialogFile, is_visdial, read_visdial
from vda.datasets.vqa import by_ten_people, holds_dialogs, read_annotations
from vda.errors import InputError

_FORMULA_ESCAPE = re.compile(
    r"^'(?= *[=+\-@\t\r])"
)  # which keeps a spreadsheet from running the text
_NAMING = ("id", "dialog", "round", "image", "question")  # roles that identify a question
_ANNOTATIONS = r'(?s)^(?!.*"question"\s*:)(?=.*"question_id")(?=.*"answers"\s*:\s*\[\s*\{)'
_ABOUT_A_RUN = re.compile(
    r"(id|index|idx|type|split|category|score|conf\w*|meta\w*|^model|^column_\d+)$"
)
_ROW_NUMBERS = ("index", "idx")


class Answered(NamedTuple):
    path: Path  # of the true answers
    rows: list[Row]  # those that are scored, each with its prediction
    side: str = ""  # the split that is scored, if the true answers have several
    official: bool = False  # whether the true answers are in VQA's own layout
    suspicion: InputError | None = None  # the error if the predictions look like the true answers
    notes: tuple[str, ...] = ()  # which columns were read, and warnings


def read_answered(predictions: Path, annotations: Path | None, options: Options) -> Answered:
    """With no `annotations`, the predictions' file has to hold the true answers too."""
    shared = replace(options, borrowed=True) if annotations else options
    sheet = _read_unescaped(predictions, options.without("rows") if annotations else options)
    column = options.columns.get("prediction") or _predicted_in(sheet)
    if annotations is None:
        table = Columns(sheet, replace(options, columns={**options.columns, "prediction": column}))
        if not table.has_answers:
            raise InputError(
                f"{predictions} lacks true answers. Name their file with --annotations, or their "
                "column with --column answer=NAME."
            )
        _require_distinct(table, rows := _rows(table, in_order=False))
        return _with_letters(_scored_split(Answered(predictions, rows)), table, table)

    truth, true_table = _truth(annotations, options.without("prediction"), sheet)
    named = {role: text for role, text in shared.columns.items() if role in _NAMING}
    named = _shared_id(sheet, true_table.sheet if true_table else None) | named
    ignored = {
        role: ""
        for role in USUAL
        if role not in (*_NAMING, "options", "answer_from_0", "answer_from_1")
    }
    said = Columns(sheet, Options(ignored | named | {"prediction": column}, borrowed=True))
    if "prediction" not in said.roles:
        raise said.refusal(f"has no column {column!r}", "prediction")
    require_records(predictions, sheet.records, "predictions")
    scored = _scored_split(truth)
    rows = matched(annotations, truth.rows, scored.rows, predictions, rows_of(said))
    suspicion = (
        None if "prediction" in options.columns else _ambiguous_column_error(said, true_table)
    )
    return _with_letters(scored._replace(rows=rows, suspicion=suspicion), said, true_table)


def _read_unescaped(path: Path, options: Options) -> Sheet:
    sheet = read_sheet(path, options.wanted)
    for _, record in sheet.records:
        guarded = (k for k, cell in record.items() if type(cell) is str and cell[:1] == "'")
        record.update({name: _FORMULA_ESCAPE.sub("", record[name]) for name in guarded})
    return sheet


def _predicted_in(sheet: Sheet) -> str:
    """The column of predictions. Beside a column such as "prediction", "answer" is the truth."""
    plain = sorted({"answer", "text"} & sheet.columns.keys())[:1]
    first = sheet.records[0][1] if sheet.records else {}
    names = [n for n in prediction_columns(sheet, plain) if type(first.get(n)) is not dict] or plain
    if len(names) == 1:
        return sheet.columns[names[0]]
    require_records(sheet.path, sheet.records, "predictions")
    table = Columns(sheet, Options({"answer": ""}))
    if names:
        raise table.choice("prediction", names)
    raise table.refusal("does not show which column holds the predictions", "prediction")


def _truth(path: Path, options: Options, said: Sheet) -> tuple[Answered, Columns | None]:
    if (
        suffix(path) == ".json"
        and starts_with(path, _ANNOTATIONS, 2**16)
        and not options.columns.get("question")
    ):
        notes = read_annotations(path)
        rows = [
            Row(
                f"question {n}",
                "",
                note.answers,
                str(note.image or ""),
                id=str(n),
                categories={"answer_type": note.answer_type},
            )
            for n, note in notes.items()
        ]
        return Answered(path, rows, official=by_ten_people(notes.values())), None
    if is_visdial(path):
        return Answered(path, _rounds(read_visdial(path, True))), None
    sheet = _read_unescaped(path, options)
    ids = {role: name for role, name in _shared_id(said, sheet).items() if name}
    named = {**ids, **options.columns}
    if named.get("id") in said.columns.keys() - sheet.columns.keys():  # the predictions' alone
        del named["id"]
    table = Columns(sheet, replace(options, columns=named))
    require_columns(table, asked=False)
    return Answered(path, _rows(table, in_order=True)), table


def _shared_id(said: Sheet, true: Sheet | None) -> dict[str, str]:
    """A column of ids that both files have. A row number in only one file is not an id."""
    ours, theirs = usual("id", [*said.columns]), usual("id", [*true.columns] if true else [])
    are_named = all({*ids} - {*_ROW_NUMBERS} for ids in (ours, theirs))
    shared = [name for name in ours if name in theirs and not (are_named and name in _ROW_NUMBERS)]
    return {"id": shared[0]} if shared else {"id": ""} if {*ours} <= {*_ROW_NUMBERS} else {}


def _rows(table: Columns, *, in_order: bool) -> list[Row]:
    """A row for each question. Only rows that are to be matched have to be put `in_order`."""
    require_records(table.sheet.path, table.sheet.records, "rows")
    table.require_flags_to_fit()
    rows = rows_of(table)
    if {"conversation", "history"} & {*table.roles} or (in_order and holds_dialogs(table)):
        found = _rounds(as_dialogs(table, rows, answered=False))
        if "prediction" not in table.roles or "conversation" not in table.roles:
            return found
        places = {row.place: row for row in found}  # a row's prediction is for its last round
        return [*places.values()]
    require_splits(table, rows)
    return rows


def _rounds(file: DialogFile) -> list[Row]:
    return [
        turn.row._replace(
            place=turn.row.place or f"round {r} of dialog {d}",
            question=turn.question,
            answers=turn.row.answers or (turn.answer,) * bool(turn.answer or not turn.row.place),
            image="" if dialog.image is None else str(dialog.image),
            dialog=str(dialog.name or d),
            round=turn.row.round or str(r),
            side=dialog.side,
        )
        for d, dialog in enumerate(file.dialogs, 1)
        for r, turn in enumerate(dialog.rounds, 1)
        if not turn.row.is_context
    ]


def _scored_split(truth: Answered) -> Answered:
    """The test split, or else the val split, or else all rows. One with answers is preferred."""

    def check(row: Row) -> None:
        if not row.answers:
            raise Fault("it has no true answer. Fill one in, or choose the rows with --test-where")

    splits = [side for side in ("test", "val") if any(row.side == side for row in truth.rows)]
    answered = [side for side in splits if any(r.side == side and r.answers for r in truth.rows)]
    side = next(iter(answered or splits), "")
    rows = [row for row in truth.rows if side in ("", row.side)]
    parse_each(truth.path, ((row.place, row) for row in rows), check)
    return truth._replace(rows=rows, side=side * (len(rows) < len(truth.rows)))


def _require_distinct(table: Columns, rows: list[Row]) -> None:
    """Refuse repeated rows: they would count twice, and a sheet per model would give their mean."""
    seen: set[tuple[object, ...]] = set()

    def check(row: Row) -> None:
        key = row.id, row.dialog, row.round, row.image, row.question, row.answers, row.side
        if key in seen and (row.id or SHEET in table.written):
            raise Fault(
                f"question {row.id or repr(row.question):.80} occurs twice. Keep one of them"
            )
        seen.add(key)

    parse_each(table.sheet.path, ((row.place, row) for row in rows), check)


def _with_letters(found: Answered, table: Columns, truth: Columns | None) -> Answered:
    """Turn predictions into option letters, and add notes on the columns that were read.

    Predictions may all give options by their text, or by their numbers as the true answers do.
    """
    notes = [
        f"The predictions are in the column {table.sheet.columns[table.roles['prediction']]!r}"
    ]
    if truth and (name := truth.roles.get("answer")):
        notes[0] += f", and the true answers in {truth.sheet.columns[name]!r}"
    warnings = (*table.sheet.warnings, *((*truth.sheet.warnings, *truth.warnings) if truth else ()))
    found = found._replace(
        notes=(f"{notes[0]}.", *(f"warning: {w}" for w in dict.fromkeys(warnings)))
    )
    if truth is None:
        return found
    said = [(row.prediction, row.options) for row in found.rows if row.options and row.prediction]
    first = truth.first_option if said and are_numbers(said) else None
    is_known = first is not None or are_spelt_out(said)

    def lettered(row: Row) -> Row:
        place = place_of(row.prediction, row.options, first, True) if is_known else None
        is_valid = place is not None and 0 <= place < min(len(row.options), len(ascii_uppercase))
        return row._replace(prediction=ascii_uppercase[place or 0]) if is_valid else row

    return found._replace(rows=[*map(lettered, found.rows)])


def _ambiguous_column_error(said: Columns, truth: Columns | None) -> InputError | None:
    """The error to raise if predictions came from "answer", but another column may hold them."""
    known = {*truth.sheet.columns} if truth else set()
    others = [name for name in said.free if name not in known and not _ABOUT_A_RUN.search(name)]
    is_open = said.roles["prediction"] == "answer" and others and "true_answer" not in others
    return said.choice("prediction", [*others, "answer"]) if is_open else None
