"""Refuses a table with an unexplained column that might be a split, an order or a history."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from vda.datasets.advice import flag
from vda.datasets.cells import Broken, is_empty, nested
from vda.datasets.columns import BY_NUMBER, Columns
from vda.datasets.roles import side_of
from vda.errors import InputError

_SPLIT = re.compile(
    r"(.*_)?(split|partition|k?fold)(_.*)?|(is_|in_|for_)?(test|train|val|valid|validation|eval|h[oe]ld_?out)(ing|_set)?"
)
_TESTED = re.compile(r"(test(ing)?|val(idation)?|dev|h[oe]ld.?out)(?=$|[^a-z]|mini|set|[ab]$)")
_HISTORY = re.compile(
    r"(.*_)?history(_.*)?|(previous|prev|prior|earlier|past)_(turn|round|qa|q|mess|dia|conv).*"
)
_ORDER = re.compile(
    r"(.*_)?(order|seq|sequence|position|pos|step|turn|round|time|timestamp|date|created|sent)(_.*)?"
)
_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"}
_TRUE, _FALSE = {"1", "1.0", "true", "yes", "y", "x"}, {"0", "0.0", "false", "no", "n"}


def require_settled(table: Columns) -> None:
    _require_values(table)
    said = table.options.columns
    if "answer" not in said and (
        more := [n for n in table.free if re.fullmatch(r"question_?\d+", n)]
    ):
        pairs = [(table.roles.get("question"), table.roles.get("answer"))]
        pairs += [(name, name.replace("question", "answer")) for name in more]
        rows = ", ".join(f"{{question: {q}, answer: {a}}}" for q, a in pairs if q and a)
        raise InputError(
            f"{table.sheet.path} has several questions in a row. To read each, add "
            f"{flag('rows', f'[{rows}]')}. To read one, name it and its answer with --column."
        )
    if (name := table.roles.get("split")) and name != table.tested:
        cells = zip(table.values(name), table.splits(), strict=True)
        if any(value and not side for value, side in cells) and len({*table.values(name)}) > 1:
            raise _unclear_split(table, name)
    for name in sorted(table.free, key=lambda name: "test" not in name):
        is_open = not ("split" in said or "split" in table.roles or table.options.test_where)
        if is_open and _may_be_a_split(table, name):
            raise _unclear_split(table, name)
        if "history" not in said and _may_be_a_history(table, name):
            spelt = table.sheet.columns[name]
            role = "history" if table.is_nested(name) else "hint"
            use = "read them" if role == "history" else "show its text to a pretrained model"
            raise InputError(
                f"{table.sheet.path}: its column {spelt} may hold earlier turns. To {use}, add "
                f"{flag(role, spelt)}. To leave it out, add --column history= with no name."
            )


def require_splits(table: Columns, examples: Sequence[Any]) -> None:
    """Require a split for every question or dialog, if a column gives one for some of them."""
    name, blank = table.roles.get("split"), [one.place for one in examples if not one.side]
    if name and name != table.tested and 0 < len(blank) < len(examples):
        spelt = table.sheet.columns[name]
        down = (
            f"If a label also holds for the rows below it, add {flag('split', f'down({spelt})')}. "
        )
        raise InputError(
            f"{table.sheet.path}: its column {spelt} is blank in {len(blank):,} rows, first in "
            f"{blank[0]}. {down * bool(examples[0].side)}If they are training rows, fill them in, "
            "or name the test rows with --test-where."
        )


def require_order(table: Columns, dialogs: Sequence[Sequence[int]]) -> None:
    """Refuse a table if an unused column puts the rounds in another order than the rows.

    `dialogs` holds each dialog's rows, which no column of rounds has sorted.
    """
    for name in [] if "round" in {*table.options.columns, *table.roles} else table.free:
        values = [] if table.is_nested(name) else table.values(name)
        keys = [[order_of(values[n]) for n in rows] for rows in dialogs if values and rows[1:]]
        if not keys or any(None in some or len({*some}) < len(some) for some in keys):
            continue
        ordered: list[Any] = [sorted(filter(None, some)) for some in keys]
        counts = all(
            some[0][0] in (0, 1) and some[-1][0] - some[0][0] < len(some) for some in ordered
        )
        if ordered != keys and (counts or _ORDER.fullmatch(name)):
            spelt = table.sheet.columns[name]
            raise InputError(
                f"{table.sheet.path}: its column {spelt} gives the rounds of a dialog a different "
                f"order than the rows have. To follow it, add {flag('round', spelt)}. To keep the "
                "rows' order, add --column round= with no name."
            )


def order_of(label: str) -> tuple[float, ...] | None:
    """The sort key of a label with one number, such as 2.0 or "turn 2", or of an ISO time."""
    if re.match(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(:\d\d)?$", label):
        return (*map(float, re.findall(r"\d+(?:\.\d+)?", label)),)
    found = re.fullmatch(r"(?:\D*[^\d-]|\D+-)?(-?\d+(?:\.\d+)?)\D*", label)
    return (float(found[1]),) if found else None


def _require_values(table: Columns) -> None:
    names = [name for role, name in table.roles.items() if role not in ("prediction", "category")]
    broken = [
        f"{cell:.20} in {place}" + (f" ({cell.cell})" if isinstance(cell, Broken) else "")
        for place, record in table.sheet.records
        for cell in map(record.get, dict.fromkeys([*names, *table.also_read]))
        if isinstance(cell, Broken) or (isinstance(cell, str) and cell in _ERRORS)
    ]
    if broken:
        raise InputError(
            f"{table.sheet.path}: {len(broken):,} cells hold an error, or a formula with no saved "
            f"result: {', '.join(broken[:10])}. Fix them in a spreadsheet program, and save it."
        )


def _may_be_a_split(table: Columns, name: str) -> bool:
    values = set() if table.is_nested(name) else {value.lower() for value in table.values(name)}
    if not 1 < len(values) <= 20:
        return False
    is_numbered = name in ("set", "subset") and values <= {"", *BY_NUMBER}
    has_train = len(values) <= 3 and "train" in map(side_of, values)
    return (
        bool(_SPLIT.fullmatch(name)) or is_numbered or has_train or any(map(_TESTED.match, values))
    )


def _unclear_split(table: Columns, name: str) -> InputError:
    spelt, values = table.sheet.columns[name], [*dict.fromkeys(table.values(name))]
    filled, column = [value.lower() for value in values if value], spelt
    marked = sorted((m[0] for m in map(_TESTED.match, filled) if m), key=lambda v: v[0] != "t")
    flagged = [v for v in filled if v in (_FALSE if "train" in name else _TRUE)]
    marked = marked or [value for value in filled if side_of(value) in ("val", "test")]
    if marked:
        pattern = f"{marked[0]}*"
    else:
        pattern = flagged[0] if flagged and re.search("test|train|val|out", name) else "VALUE"
    if "" in values and filled[1:]:  # as merged cells are saved
        column = f"down({spelt})"
    cure = f"name its rows with --test-where {shlex.quote(f'{column}={pattern}')}"
    if column != spelt:
        cure += ", in which down carries a label over to the blank cells below it"
    if {value.removesuffix(".0") for value in filled} == {*BY_NUMBER} and "fold" not in name:
        cure = f"and 0, 1 and 2 are train, val and test, add {flag('split', column)}; else {cure}"
    listed = ", ".join(f"{value!r:.30}" for value in values[:6])
    return InputError(
        f"{table.sheet.path}: its column {spelt} holds {listed}. If it marks a test set, {cure}. "
        "If it does not, add --column split= with no name."
    )


def _may_be_a_history(table: Columns, name: str) -> bool:
    def is_turn(item: Any) -> bool:
        if isinstance(item, dict):
            return {"role", "content"} <= {*item} or {"question", "answer"} <= {*item}
        return isinstance(item, list) and len(item) == 2 and str(item[0]).rstrip().endswith("?")

    cells = [nested(cell) for cell in table.cells(name)[:1000] if not is_empty(cell)]
    has_turns = any(isinstance(cell, list) and any(map(is_turn, cell)) for cell in cells)
    return has_turns or (bool(_HISTORY.fullmatch(name)) and any(table.values(name)))
