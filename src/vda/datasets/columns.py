"""Which column of a table holds what: by its usual names, or as the user says."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from vda.datasets.sheets import Record, Sheet, column_name
from vda.errors import InputError

USUAL = {  # the likeliest first
    "image": "image image_path image_file image_filename image_name img img_path img_name file_name"
    " filename picture photo images file path image_id imageid img_id image_url url",
    "question": "question questions question_text query prompt instruction",
    "answer": "answer answers true_answer correct_answer gt_answer ground_truth"
    " multiple_choice_answer correct label target response reply output",
    "caption": "caption",
    "dialog": "dialog dialog_id dialogue dialogue_id conversation conversation_id conv_id chat_id"
    " session_id thread_id",
    "round": "round round_id turn turn_id",
    "split": "split data_split dataset_split partition subset set",
    "id": "question_id qid id",
    "conversation": "conversations messages dialog dialogue conversation turns texts",
    "category": "answer_type question_type category a_type q_type",
}
NAMES = {role: names.split() for role, names in USUAL.items()}
SIDES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(
        ["val", "valid", "validate", "validation", "dev", "development", "eval"], "val"
    ),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}
NUMBERED = re.compile(r"answers?_?\d+")
DIALOG_ID = re.compile(r"(dialog(ue)?|conv(ersation)?|chat)_?(id|no|nr|num|number|idx|index)")
MAX_CATEGORIES = 50  # values of a column that is taken for one, unasked


@dataclass(frozen=True)
class Options:
    """What --column and --test-where say, or data.columns and data.test_where."""

    columns: Mapping[str, str] = field(default_factory=dict)  # by role; "" for none
    test_where: str | None = None
    borrowed: bool = False  # from a project, for a file that may have other columns

    def __post_init__(self) -> None:
        if unknown := [role for role in self.columns if role not in NAMES]:
            raise InputError(f"{unknown[0]!r} is no column's role. Choose from {', '.join(NAMES)}.")
        if self.test_where is not None and not re.fullmatch(r"[^=]+=.+", self.test_where):
            raise InputError(
                f"The test rows are named as {self.test_where!r}. Write COLUMN=PATTERN."
            )

    @property
    def keys(self) -> set[str]:
        """By which a header is known."""
        roles = "question", "answer", "image", "conversation"
        return {n for role in roles for n in NAMES[role]} | {
            *map(column_name, self.columns.values())
        }


NO_OPTIONS = Options()


@dataclass
class Columns:
    sheet: Sheet
    options: Options
    roles: dict[str, str] = field(default_factory=dict)
    numbered: list[str] = field(default_factory=list)  # such as answer_1
    used_as_categories: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        named = {role: column_name(name) for role, name in self.options.columns.items()}
        for role, name in [*named.items()]:
            if name and name not in self.sheet.columns:
                if not self.options.borrowed:
                    raise self.refusal(f"has no column {self.options.columns[role]!r}", role)
                del named[role]
        if "answer" not in named:
            self.numbered = [name for name in self.sheet.columns if NUMBERED.fullmatch(name)]
        for role in NAMES:
            free = [n for n in NAMES[role] if n in self.sheet.columns and n not in named.values()]
            if chosen := named[role] if role in named else self._choose(role, free):
                self.roles[role] = chosen
        for name in [*self.roles.values(), *self.numbered]:
            if any(other.startswith(f"{name}#") for other in self.sheet.columns):
                raise InputError(
                    f'{self.sheet.path}: two columns are named "{name}". Rename one; several '
                    "answers go in answer_1, answer_2 and so on."
                )

    @property
    def has_answers(self) -> bool:
        return bool({"answer", "conversation"} & self.roles.keys() or self.numbered)

    @property
    def has_questions(self) -> bool:
        return bool({"question", "conversation"} & self.roles.keys())

    def values(self, name: str) -> list[str]:
        cells = (record.get(name) for _, record in self.sheet.records)
        return ["" if cell is None else str(cell).strip() for cell in cells]

    def refusal(self, fault: str, role: str) -> InputError:
        listed = ", ".join(f"{name:.40}" for name in [*self.sheet.columns.values()][:40])
        return InputError(
            f"{self.sheet.path} {fault}. Its columns are {listed or 'none'}. Say which holds the "
            f"{role} with --column {role}=NAME, or under data.columns in params.yaml."
        )

    def categories(self, taken: set[str]) -> dict[str, list[str]]:
        """Each record's value in the columns that sort them into a few kinds, as first spelt."""
        named, found = self.options.columns.get("category"), {}
        named = None if self.options.borrowed else named
        taken = taken | {*self.numbered, *(n for r, n in self.roles.items() if r != "category")}
        free = [name for name in self.sheet.columns if name not in taken]
        for name in free if named is None else filter(None, [column_name(named)]):
            values, spelt = self.values(name), dict[str, str]()
            distinct = {
                value: spelt.setdefault(value.lower(), value) for value in dict.fromkeys(values)
            }
            few = (
                1 < len(spelt) <= min(MAX_CATEGORIES, len(values) / 2) and max(map(len, spelt)) < 60
            )
            if few or named or name in NAMES["category"]:
                found[name] = [distinct[value] for value in values]
        self.used_as_categories = [*found]
        return found

    def sides(self) -> list[str]:
        """Each record's: train, val or test, or "" where the table does not say."""
        sides = [""] * len(self.sheet.records)
        if name := self.roles.get("split"):
            values = self.values(name)
            if other := [v for v in dict.fromkeys(values) if v and v.lower() not in SIDES]:
                raise InputError(
                    f"{self.sheet.path}: its column {name} holds {other[0]!r:.40}. Write train, "
                    "val or test; or add --column split= to ignore it, and "
                    f"--test-where '{name}=PATTERN'."
                )
            sides = [SIDES.get(value.lower(), "") for value in values]
        if self.options.test_where:
            column, _, pattern = self.options.test_where.partition("=")
            if (name := column_name(column)) in self.sheet.columns:
                values = self.values(name)
                tested = {v for v in {*values} if fnmatchcase(v.lower(), pattern.strip().lower())}
                sides = ["test" if v in tested else s for v, s in zip(values, sides, strict=True)]
        return sides

    def _choose(self, role: str, names: list[str]) -> str | None:
        taken = {*self.roles.values(), *names, *map(column_name, self.options.columns.values())}
        others = [name for name in self.sheet.columns if name not in taken]
        if role in ("dialog", "conversation"):
            names += [name for name in others if role == "dialog" and DIALOG_ID.fullmatch(name)]
            names = [name for name in names if self._is_nested(name) == (role == "conversation")]
        elif role == "split":
            plain = [name for name in names if name not in ("set", "subset", "partition")]
            names = [n for n in names + others if n in plain or self._names_sides(n)]
            self._warn_of_other_sides(names)
        elif role == "answer" and "answers" in names:  # which `answer` then only sums up
            names = [name for name in names if name not in ("answer", "multiple_choice_answer")]
        if role in ("question", "answer") and names[1:] and names[0] not in (role, f"{role}s"):
            raise self.refusal(f"could have the {role} in {names[0]} or in {names[1]}", role)
        for other in names[1:] if role in ("answer", "dialog", "split") else []:
            self._ignores(other, role, f"since {names[0]} is the {role}")
        return names[0] if names else None

    def _warn_of_other_sides(self, taken: list[str]) -> None:
        """Under another name, as in is_test, or with other values, as in test_freeform."""
        tested = column_name((self.options.test_where or "").partition("=")[0])
        for name in [] if taken or self.options.test_where else self.sheet.columns:
            if name in (*self.roles.values(), tested) or name in NAMES["answer"]:
                continue
            values = {value.lower() for value in self.values(name)}
            marked = [v for v in values if re.match(r"(test(ing)?|val|dev)($|[ _-])", v)]
            if len(values) <= 10 and (marked or re.fullmatch(r"(is_)?(test|train|val)|fold", name)):
                pattern = re.split("[ _-]", min(marked))[0] + "*" if marked else "VALUE"
                flag = f"--test-where '{self.sheet.columns[name]}={pattern}'"
                self.warnings.append(
                    f"{self.sheet.path}: its column {self.sheet.columns[name]} may mark a test "
                    f"set, and is not read as one. If it does, add {flag}."
                )

    def _ignores(self, name: str, role: str, reason: str) -> None:
        self.warnings.append(
            f"{self.sheet.path}: its column {name} is not read as the {role}, {reason}. To change "
            f"that, add --column {role}={name}."
        )

    def _names_sides(self, name: str) -> bool:
        """Under any name, a column is the split if it holds train and another side alone."""
        sides = {SIDES.get(value.lower()) for value in {*self.values(name)} if value}
        return None not in sides and (name in NAMES["split"] or {"train"} < sides)

    def _is_nested(self, name: str) -> bool:
        def is_list(record: Record) -> bool:
            cell = record.get(name)
            return isinstance(cell, list) or (isinstance(cell, str) and cell[:2] == "[{")

        return any(is_list(record) for _, record in self.sheet.records)
