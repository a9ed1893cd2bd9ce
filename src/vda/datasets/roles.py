"""What a table's columns can be for, their usual names, and what the user says about them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from vda.datasets.paths import names_in
from vda.datasets.sheets import Wanted, column_name
from vda.errors import InputError

_NUMBERED = "_?(id|no|nr|num|number|idx|index)"
USUAL = {  # patterns, the likeliest first; a role with none is only ever named by a flag
    "image": "image image_path image_file image_filename image_name img img_path img_name file_name"
    " filename picture photo images (image|img)_(base64|b64) file path image_id imageid img_id"
    " image_url url",
    "question": "question questions question_text query prompt instruction input",
    "input": "input",
    "answer": "true_answers true_answer answers answer correct_answer gt_answer ground_truth gt"
    " gold multiple_choice_answer correct label labels target response reply output",
    "options": "options choices answer_choices candidates",
    "hint": "hint",
    "system": "system system_prompt",
    "caption": "caption",
    "dialog": f"dialog dialogue conversation (dialog(ue)?|conv(ersation)?|chat){_NUMBERED}"
    " session_id thread_id",
    "round": f"round turn (round|turn){_NUMBERED}",
    "split": "split data_split dataset_split",
    "id": "question_id qid id doc_id sample_id custom_id index idx",
    "conversation": "conversations messages dialog dialogue conversation turns texts",
    "history": "history (chat|conversation|dialog|dialogue)_history",
    "category": "answer_type question_type category a_type q_type",
    "prediction": "",
    "rows": "",
    "answer_from_0": "",
    "answer_from_1": "",
}
SIDES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(
        ["val", "valid", "validate", "validation", "dev", "development", "eval", "evaluation"],
        "val",
    ),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}


def usual(role: str, names: list[str]) -> list[str]:
    """The `names` that are usual column names for `role`, the likeliest first."""
    patterns = USUAL[role].split()
    return [*dict.fromkeys(name for one in patterns for name in names if re.fullmatch(one, name))]


def side_of(name: str) -> str | None:
    """The split that a name indicates, as in train-00000.parquet, valset.json or test-dev2.csv.

    A name with both train and another split indicates none.
    """
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    splits = {SIDES[word] for word in (word.removesuffix("set") for word in words) if word in SIDES}
    return min(splits) if len(splits) == 1 or splits == {"test", "val"} else None


@dataclass(frozen=True)
class Options:
    """What --column and --test-where say, or data.columns and data.test_where."""

    columns: Mapping[str, str] = field(default_factory=dict)  # a name or a path; "" for none
    test_where: str | None = None
    borrowed: bool = False  # for a file that may have other columns

    def __post_init__(self) -> None:
        if unknown := [role for role in self.columns if role not in USUAL]:
            raise InputError(
                f"{unknown[0]!r} is not a column's role. Choose from {', '.join(USUAL)}."
            )
        if self.test_where is not None and not re.fullmatch(r"[^=]+=.+", self.test_where):
            raise InputError(
                f"The test rows are named as {self.test_where!r}. Write COLUMN=PATTERN."
            )

    @property
    def wanted(self) -> Wanted:
        roles = "question", "answer", "image", "conversation"
        named = [name for path in self.columns.values() for name in (path, *names_in(path))]
        keys = {name for role in roles for name in USUAL[role].split()} | {*map(column_name, named)}
        return Wanted(keys - {""} | {"prediction", "question_id"}, self.columns.get("rows", ""))

    def without(self, *roles: str) -> Self:
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in roles})


NO_OPTIONS = Options()
