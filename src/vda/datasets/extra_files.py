"""Extra files about the same kind of dialogs, with more dialogs or with other answers.

They spell images and questions in their own way, so both are compared by what they mean.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from vda.datasets.advice import prediction_columns
from vda.datasets.dataset import Dataset
from vda.datasets.dialogs import read_dialogs
from vda.datasets.formats import read_sheet
from vda.datasets.picture_index import PictureIndex
from vda.datasets.records import Fault
from vda.datasets.roles import NO_OPTIONS, Options
from vda.datasets.visdial import Dialog, DialogFile, is_visdial
from vda.datasets.words import words_in
from vda.errors import InputError

Key = tuple[int | str, str]  # an image or a caption, and a question


class Usable(NamedTuple):
    rows: list[int]  # of the file's dialogs
    pictures: list[str]
    note: str  # about the dialogs that are left out


def picture_id(image: int | str) -> int | str:
    """The number of a COCO or VisDial image, however a file names it, or else the file name."""
    name = PurePosixPath(str(image).replace("\\", "/")).name.lower()
    number = re.fullmatch(r"(\d{1,18})|(?:\w+_)?(\d{12})\.\w+", name)
    return int(number[1] or number[2]) if number else name


def keys_of(dialog: Dialog) -> list[Key]:
    """A key for each round, ignoring case, spaces and punctuation."""
    about = _letters(dialog.caption) if dialog.image is None else picture_id(dialog.image)
    return [(about, _letters(turn.question)) for turn in dialog.rounds]


def usable(file: DialogFile, trained: Iterable[Dialog], picture_keys: list[str] | None) -> Usable:
    """The dialogs that were not trained on and whose image exists. Blind data has no image keys."""
    seen = {key for dialog in trained for key in keys_of(dialog)}
    index = None if picture_keys is None else PictureIndex(picture_keys)
    new = [
        n
        for n, dialog in enumerate(file.dialogs)
        if 2 * sum(key in seen for key in keys_of(dialog)) < len(dialog.rounds)
    ]
    found = {n: key for n in new if (key := _picture(file, n, index))}
    reasons = {
        "trained on": len(file.dialogs) - len(new),
        "without an image": len(new) - len(found),
    }
    left_out = " and ".join(f"{count:,} are {reason}" for reason, count in reasons.items() if count)
    if not found:
        raise InputError(
            f"{file.path}: of its {len(file.dialogs):,} dialogs, {left_out}. Name a file with "
            "other dialogs, and put their images in the folders of data.images."
        )
    note = f"{file.path.name}: {len(found):,} dialogs" + f"; {left_out}, and left out" * bool(
        left_out
    )
    return Usable([*found], [*found.values()], note)


def report_instead(data: Dataset, path: Path, picture_keys: list[str] | None) -> str:
    """Make the file's dialogs the "val" split, and the previous ones "beside". Returns a note."""
    file = read_dialogs(path)
    kept = usable(file, data.dialogs["train"].dialogs, picture_keys)
    by_side: Any
    for by_side in data.dialogs, data.relevance, data.references:
        if "val" in by_side:
            by_side["beside"] = by_side.pop("val")
    data.dialogs["val"] = file._replace(dialogs=[file.dialogs[n] for n in kept.rows])
    data.pictures["dialogs", "beside"] = data.pictures["dialogs", "val"]
    data.pictures["dialogs", "val"] = kept.pictures
    return kept.note


def read_answers(path: Path) -> DialogFile:
    """Dialogs with a model's answers: the predictions, not the true answers beside them."""
    if is_visdial(path):
        return read_dialogs(path)
    sheet = read_sheet(path, NO_OPTIONS.wanted)
    names = [sheet.columns[name] for name in prediction_columns(sheet, ["answer"])]
    if len(names) > 1:
        raise InputError(
            f"{path} could have the model's answers in {' or in '.join(names)}. Give a file with "
            "only one of these columns."
        )
    roles = {"answer": names[0], "prediction": ""} if names else {}
    return read_dialogs(path, answered=not names, options=Options(roles))


def answers_in(file: DialogFile, dialogs: Sequence[Dialog]) -> dict[tuple[int, int], str]:
    """The answer that `file` gives for each (dialog, round), in whatever order it lists them."""
    given = defaultdict[Key, list[str]](list)
    for dialog in file.dialogs:
        for key, turn in zip(keys_of(dialog), dialog.rounds, strict=True):
            given[key] += [turn.answer] * bool(turn.answer)
    places = [((d, r), key) for d, one in enumerate(dialogs) for r, key in enumerate(keys_of(one))]
    return {place: given[key].pop(0) for place, key in places if given[key]}


def _picture(file: DialogFile, n: int, index: PictureIndex | None) -> str | None:
    if (image := file.dialogs[n].image) is None:
        return None if index else f"{file.path.name}, dialog {n + 1}"
    if index is None:
        return str(picture_id(image))
    for name in image, *[number for number in [picture_id(image)] if isinstance(number, int)]:
        with suppress(Fault):
            return index.find(name, file.collection)
    return None


def _letters(text: str) -> str:
    return "".join(words_in(text.lower()))
