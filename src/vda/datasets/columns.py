"""Which column of a table holds what, from the usual column names or the user's flags."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate
from typing import Any

from vda.datasets.advice import advice, flag
from vda.datasets.cells import EMBEDDED, is_empty, nested
from vda.datasets.formats import as_written
from vda.datasets.paths import leaves, names_in, search, step
from vda.datasets.roles import SIDES, USUAL, Options, usual
from vda.datasets.sheets import Sheet, column_name
from vda.errors import InputError

NUMBERED = re.compile(r"answers?_?\d+")
MAX_CATEGORIES = 50  # distinct values; a column with more is not guessed to be a category
MANY_COLUMNS = 200
NEEDED = ("image", "question", "answer", "conversation", "prediction")  # in all tables, if named
BY_NUMBER = {"0": "train", "1": "val", "2": "test"}  # in a column that the user names as the split
_PLAINLY_TRUE = ("true_answers", "true_answer", "answers", "answer")
_ALSO_TRUE = {"correct_answer", "gt_answer", "ground_truth", "gt", "gold"}
_MODEL_OUTPUTS = ("correct", "response", "reply", "output")  # beside a prediction, not true answers
# What is read within a list or an object, where a whole column has a role.
_INNER = {
    *("role", "from", "content", "value", "type", "text", "label", "question", "answer", "user"),
    *("human", "assistant", "gpt", "answer_options", "image", "image_url", "url", "path", "bytes"),
    *("file_name", "filename"),
}


@dataclass
class Columns:
    sheet: Sheet
    options: Options
    roles: dict[str, str] = field(default_factory=dict)
    numbered: list[str] = field(default_factory=list)  # such as answer_1
    also_read: list[str] = field(default_factory=list)  # as options or as annotators' answers
    used_as_categories: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    first_option: int | None = None  # the number of the first option, if the answers are numbers
    tested: str | None = None  # the column that --test-where names

    def __post_init__(self) -> None:
        self.written = dict.fromkeys(self.sheet.columns)  # as opposed to those that a path makes
        self._filled = defaultdict[str, list[Any]](list)  # each column's cells that hold something
        for _, record in self.sheet.records:
            for name, cell in record.items():
                if not is_empty(cell):
                    self._filled[name].append(cell)
        named = self._named_columns()
        if "answer" not in named:
            free = (name for name in self.written if name not in named.values())
            self.numbered = [*filter(NUMBERED.fullmatch, free)]
        for role in USUAL:
            taken = {*named.values(), *self.roles.values()}
            free_names = [name for name in self.written if name not in taken]
            if chosen := named[role] if role in named else self._choose(role, free_names):
                self.roles[role] = chosen
        self.require_distinct([*self.roles.values(), *self.numbered])

    @property
    def has_answers(self) -> bool:
        return bool({"answer", "conversation"} & self.roles.keys() or self.numbered)

    @property
    def has_questions(self) -> bool:
        return bool({"question", "conversation"} & self.roles.keys())

    @property
    def free(self) -> list[str]:
        """The columns that have no role."""
        taken = {*self.roles.values(), *self.numbered, *self.also_read, *self._columns_in_paths()}
        return [name for name in self.written if name not in taken and not self._is_rare(name)]

    def cells(self, name: str) -> list[Any]:
        return [record.get(name) for _, record in self.sheet.records]

    def values(self, name: str) -> list[str]:
        return ["" if is_empty(cell) else str(cell).strip() for cell in self.cells(name)]

    def is_nested(self, name: str) -> bool:
        """Whether the column's first cells hold lists or objects."""
        cells = self._filled[name][:100]
        return any(isinstance(nested(cell), list | dict) for cell in cells)

    def refusal(self, fault: str, role: str) -> InputError:
        listed = ", ".join(f"{self.sheet.columns[name]:.40}" for name in [*self.written][:40])
        cure = advice(self.sheet, role, self.free, self.roles)
        return InputError(f"{self.sheet.path} {fault}. Its columns are {listed or 'none'}. {cure}.")

    def choice(self, role: str, names: list[str]) -> InputError:
        spelt = [self.sheet.columns[name] for name in names]
        return InputError(
            f"{self.sheet.path} could have the {role} in {' or in '.join(spelt)}. Say which, with "
            f"{' or '.join(flag(role, name) for name in spelt)}."
        )

    def require_distinct(self, names: list[str]) -> None:
        for name, other in ((other.partition("#")[0], other) for other in self.written):
            if name != other and name in names:
                both = (self.sheet.columns[one].strip() for one in (name, other))
                raise InputError(
                    f'{self.sheet.path}: two columns are named "{name}", as {" and ".join(both)}. '
                    "Rename one; several answers go in answer_1, answer_2 and so on."
                )

    def require_flags_to_fit(self, *others: "Columns") -> None:
        """Require --column and --test-where to match this table or one of the `others`."""
        tables = (self, *others)
        for role, name in {} if self.options.borrowed else self.options.columns.items():
            fits = any(role.partition("_")[0] in table.roles for table in tables)
            if name and role != "rows" and not fits:
                raise self.refusal(f"has no column {name!r}", role)
        if not (where := self.options.test_where) or any("test" in t.splits() for t in tables):
            return
        if not (having := next((table for table in tables if table.tested), None)):
            listed, name = ", ".join(self.sheet.columns.values()), where.partition("=")[0]
            raise InputError(f"--test-where names no column: {name}. The columns are {listed}.")
        values = [*dict.fromkeys(f"{value:.40}" for value in having.values(having.tested or ""))]
        raise InputError(
            f"{having.sheet.path} has no row with {where}. That column holds "
            f"{', '.join(values[:8])}. Correct --test-where, in which * stands for any text."
        )

    def categories(self) -> dict[str, list[str]]:
        """Each record's value in each column with few distinct values, spelt as first seen."""
        own, found = self.roles.get("category"), {}
        is_named = "category" in self.options.columns and not self.options.borrowed
        free = [name for name in self.free if not is_named and not self.is_nested(name)]
        for name in (name for name in self.sheet.columns if name == own or name in free):
            values, spelt = self.values(name), dict[str, str]()
            distinct = {
                value: spelt.setdefault(value.lower(), value) for value in dict.fromkeys(values)
            }
            few = 1 < len(spelt) <= min(MAX_CATEGORIES, len(values) / 2)
            is_short = all(len(value) < 60 and not EMBEDDED.search(value) for value in spelt)
            if (few and is_short) or name == own or usual("category", [name]):
                found[name] = [distinct[value] for value in values]
        self.used_as_categories = [*found]
        return found

    def splits(self) -> list[str]:
        """Each record's split: train, val or test, or "" where the table does not say."""
        splits = [""] * len(self.sheet.records)
        if name := self.roles.get("split"):
            known = SIDES | (BY_NUMBER if "split" in self.options.columns else {})
            splits = [known.get(v.lower().removesuffix(".0"), "") for v in self.values(name)]
        if self.tested:
            pattern = (self.options.test_where or "").partition("=")[2].strip().lower()
            values = self.values(self.tested)
            tested = {value for value in {*values} if fnmatchcase(value.lower(), pattern)}
            is_split = self.tested == name  # its other test rows are then still not trained on
            others = ["val" if is_split and side == "test" else side for side in splits]
            splits = ["test" if v in tested else s for v, s in zip(values, others, strict=True)]
        return splits

    @cached_property
    def unused(self) -> list[str]:
        """The columns, and the fields within them, that hold text or images and are not read."""
        paths = [
            self.sheet.columns[name] for name in self.roles.values() if name not in self.written
        ]
        inner = _INNER.union(*(map(column_name, names_in(path)) for path in paths))
        unread = {*self.free, *filter(self._is_rare, self.written)} - {
            *self.used_as_categories,
            self.tested,
        }
        found = []
        for name in (name for name in self.written if name in unread or self.is_nested(name)):
            for path, values in leaves(spelt := self.sheet.columns[name], self._filled[name]):
                below = {*map(column_name, names_in(path.removeprefix(spelt)))}
                is_read = name not in unread and (below <= inner or name in self.also_read)
                if not is_read and any(type(v) is str and re.search(r"[^\W\d]", v) for v in values):
                    found.append(path)
        return found

    def _is_rare(self, name: str) -> bool:
        """Whether a column is too rarely filled to search, as when records have their own keys."""
        return len(self.written) > MANY_COLUMNS and 100 * len(self._filled[name]) < len(
            self.sheet.records
        )

    def _named_columns(self) -> dict[str, str]:
        """The column that the user gives to each role. "" stands for none."""
        named = {}
        for role, text in self.options.without("rows").columns.items():
            if role.startswith("answer_from_"):
                role, self.first_option = "answer", int(role[-1])
            if (name := text and self._column_for(text)) is not None:
                named[role] = name
            elif role in NEEDED and not self.options.borrowed:
                raise self.refusal(f"has no column {text!r}", role)
        if self.options.test_where:
            self.tested = self._column_for(self.options.test_where.partition("=")[0])
        return {"conversation": ""} | named if named.get("question") else named

    def _column_for(self, text: str) -> str | None:
        """The column with this name or position. A path, or down(NAME), becomes a new column."""
        sheet, text = self.sheet, text.strip()
        if found := [name for name in (column_name(text), f"[{text}]") if name in self.written]:
            return found[0]
        if inner := re.fullmatch(r"down\((.+)\)", text):
            above = self.cells(self._column_for(inner[1]) or "")
            cells = [*accumulate(above, lambda last, cell: last if is_empty(cell) else cell)]
        else:
            needed = {*map(column_name, names_in(text))}
            cells = [search(text, as_written(sheet, record, needed)) for _, record in sheet.records]
        if all(map(is_empty, cells)):
            return None
        sheet.columns[name := f"={text}"] = text
        for (_, record), cell in zip(sheet.records, cells, strict=True):
            record[name] = cell
        return name

    def _columns_in_paths(self) -> set[str]:
        """The columns at which the user's paths start."""
        paths = (spelt for name, spelt in self.sheet.columns.items() if name not in self.written)
        return {column_name(name) for path in paths for name in (path[5:-1], *names_in(path))}

    def _choose(self, role: str, free: list[str]) -> str | None:
        names = usual(role, free)
        if role == "answer" and "prediction" in self.options.columns:
            names = [name for name in names if name not in _MODEL_OUTPUTS]
        if (
            role in ("options", "split")
            and not names
            and (inner := self._nested_column(role, free))
        ):
            return inner
        if role in ("question", "dialog", "round", "conversation", "history"):
            is_list = role in ("conversation", "history")
            names = [name for name in names if self._holds_lists(name) == is_list]
        if role == "input" and self.roles.get("question") != "instruction":
            return None
        if role == "question":
            names = [name for name in names if name != "input"] or names
            if names[1:] and names[0] not in ("question", "questions"):
                raise self.choice(role, names)
        elif role == "split":
            names += [name for name in free if name not in names and self._holds_split_names(name)]
        elif role == "answer" and names[1:]:
            if "answers" in names[0]:  # a column with a single answer then only sums it up
                names = [n for n in names if n not in (names[0][:-1], "multiple_choice_answer")]
            if names[0] not in _PLAINLY_TRUE or (names[0] == "answer" and _ALSO_TRUE & {*names}):
                raise self.choice(role, names)
        for other in names[1:] if role in ("answer", "dialog", "split") else []:
            self.warnings.append(
                f"{self.sheet.path}: its column {other} is not read as the {role}, since "
                f"{names[0]} is. To change that, add {flag(role, other)}."
            )
        return names[0] if names else None

    def _nested_column(self, role: str, free: list[str]) -> str | None:
        """The field with the role's usual name inside an object column, as in metadata.split."""
        for name in free:
            cell = nested(next(iter(self._filled[name]), None))
            keys = {column_name(str(key)): key for key in cell} if isinstance(cell, dict) else {}
            for key in (keys[found] for found in usual(role, [*keys])):
                if "'message'" not in str(cell[key]):  # as a chat API's choices have
                    return self._column_for(f"{step(self.sheet.columns[name])}.{step(key)}")
        return None

    def _holds_lists(self, name: str) -> bool:
        """Whether most cells hold lists or objects. A question like "[1, 2] or [3]?" does not."""
        cells = self._filled[name][:100]
        return 2 * sum(isinstance(nested(cell), list | dict) for cell in cells) > len(cells)

    def _holds_split_names(self, name: str) -> bool:
        """Whether a column of any name is the split: it holds only train and other split names."""
        if self._is_rare(name) or self.is_nested(name) or name in self._columns_in_paths():
            return False
        splits = {SIDES.get(value.lower()) for value in {*self.values(name)} if value}
        is_likely = name in ("partition", "subset", "set")
        return bool(splits) and None not in splits and (is_likely or {"train"} < splits)
