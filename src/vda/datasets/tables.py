"""A user's table, as rows of a question and its answers."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from vda.datasets.ambiguities import require_settled
from vda.datasets.answers import WITHHELD, AnswerReader, one_answer
from vda.datasets.cells import EMBEDDED, cell_text, picture_named
from vda.datasets.columns import Columns
from vda.datasets.formats import read_sheet
from vda.datasets.once import once
from vda.datasets.options import Choices
from vda.datasets.records import Fault, parse_each, require_records
from vda.datasets.roles import NO_OPTIONS, Options

Categories = Mapping[str, str]  # a row's value in each category column
# Where an image stands in a text. Some of these also name it.
PLACEHOLDER = re.compile(
    r"<\|?image(?:[ _]?\d+)?\|?>|(?:Picture \d+: *)?<img>(.*?)</img>"
    rf"|(?:!\[[^\]]*\]\()?({EMBEDDED.pattern})\)?"
)
NUMBERED = re.compile(r"<\|?image[ _]?(\d+)\|?>")


class Row(NamedTuple):
    """One row of a table. A field is empty where the table lacks its column."""

    place: str = ""
    question: str = ""
    answers: tuple[str, ...] = ()
    image: str = ""
    caption: str = ""
    dialog: str = ""
    round: str = ""
    id: str = ""
    hint: str = ""
    system: str = ""
    side: str = ""  # train, val or test
    categories: Categories = {}  # noqa: RUF012
    options: Choices = ()
    prediction: str = ""
    is_context: bool = False  # a turn of the history that comes with a question
    images: int = 0  # how many images its message in a conversation brings

    @property
    def consensus(self) -> str:
        """The commonest answer; in a tie, the first."""
        return commonest(self.answers) if self.answers[1:] else "".join(self.answers)

    @property
    def is_posed(self) -> bool:
        """Whether the question comes with options, a hint or a system prompt."""
        return bool(self.options or self.hint or self.system)

    @property
    def posed(self) -> str:
        """The question as a pretrained model is shown it."""
        letters = zip(ascii_uppercase, self.options, strict=False)
        options = [f"{letter}. {text}" for letter, text in letters if text]
        options += self.options[len(ascii_uppercase) :]
        hint = self.hint and f"Hint: {self.hint}"
        parts = self.system, hint, self.question, "Options:" * bool(options), *options
        return "\n".join(filter(None, parts))


def commonest(answers: tuple[str, ...]) -> str:
    return Counter(answers).most_common(1)[0][0]


def by_column(rows: list[Categories]) -> dict[str, list[str]]:
    """The rows' categories by column. A value is empty where a row's table lacks the column."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in names}


@once
def open_table(path: Path, options: Options = NO_OPTIONS) -> Columns:
    return Columns(read_sheet(path, options.wanted), options)


def require_columns(table: Columns, *, asked: bool = True, answered: bool = True) -> None:
    if asked and not table.has_questions:
        raise table.refusal('has no column "question"', "question")
    if answered and not table.has_answers:
        raise table.refusal(
            'has no column "answer"', "answer" if table.has_questions or not asked else "question"
        )
    require_records(table.sheet.path, table.sheet.records, "rows")


def rows_of(table: Columns) -> list[Row]:
    """The table's rows. A caller that needs a question or an answer in each must check that."""
    read_answers = AnswerReader(table)
    require_settled(table)
    splits, categories, roles = table.splits(), table.categories(), table.roles
    others = "caption", "dialog", "round", "id", "hint", "system"
    written = table.values(roles.get("answer", ""))
    withheld = {*splits} - {
        s for s, text in zip(splits, written, strict=True) if text not in WITHHELD
    }

    def parse(n: int) -> Row:
        place, record = table.sheet.records[n]
        texts: dict[str, Any] = {
            r: cell_text(r, record.get(roles[r]))
            for r in (*others, "question", "input")
            if r in roles
        }
        asked = "\n".join(filter(None, (texts.pop(role, "") for role in ("question", "input"))))
        question, named = without_placeholders(asked)
        is_withheld = splits[n] in withheld
        answers, options = read_answers(record | {roles["answer"]: None} if is_withheld else record)
        if (said := roles.get("prediction")) and said not in record:
            raise Fault(f'"{said}" is missing. Add it')
        return Row(
            place,
            question,
            answers,
            picture_named(record.get(roles.get("image", ""))) or picture_named(named),
            side=splits[n],
            categories={name: values[n] for name, values in categories.items()},
            options=options,
            prediction=one_answer(said, record[said]) if said else "",
            **texts,
        )

    places = ((place, n) for n, (place, _) in enumerate(table.sheet.records))
    rows = parse_each(table.sheet.path, places, parse)
    if odd := [r.place for r in rows if r.options and r.answers and r.consensus not in r.options]:
        table.warnings.append(
            f"{table.sheet.path}: {len(odd):,} answers are not in their options, and are read as "
            f"free text, first in {odd[0]}."
        )
    return rows


def require_filled(table: Columns, rows: list[Row], *, answered: bool) -> None:
    """Rows to train on need their answers, and rows to be answered their questions."""

    def check(row: Row) -> None:
        if answered and not row.answers:
            raise Fault("it has no answer. Fill one in, or remove the row")
        if not (answered or row.question):
            raise Fault("its question is empty. Fill it in, or remove the row")

    parse_each(table.sheet.path, ((row.place, row) for row in rows), check)
    if empty := [row.place for row in rows if not row.question]:
        table.warnings.append(
            f"{table.sheet.path}: {len(empty):,} questions are empty, first in {empty[0]}."
        )


def without_placeholders(text: str) -> tuple[str, list[str]]:
    """The text without image placeholders, and the images that they name.

    Several placeholders among the words become [image 1] and so on, since the text refers to them.
    """
    if not (found := [*PLACEHOLDER.finditer(text)]):
        return text, []
    are_apart = any(text[one.end() : other.start()].strip() for one, other in pairwise(found))
    numbers = [NUMBERED.fullmatch(one[0]) for one in found]
    labels = [number[1] if number else str(n) for n, number in enumerate(numbers, 1)]
    words = (f" [image {label}] " * (are_apart and len({*labels}) > 1) for label in labels)
    text = PLACEHOLDER.sub(lambda _: next(words), text)
    return re.sub(" +", " ", text).strip(), ["".join(one.groups("")) for one in found]
