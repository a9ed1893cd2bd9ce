"""A test set: the questions and dialogs of a file or a folder that are to be scored."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vda.datasets.advice import flag
from vda.datasets.columns import Columns
from vda.datasets.dataset import Dataset, read_files
from vda.datasets.discovery import NAMES, find_files
from vda.datasets.layout import KINDS, Layout
from vda.datasets.picture_index import Naming, PictureIndex
from vda.datasets.pictures import list_pictures
from vda.datasets.records import Problems
from vda.datasets.roles import Options, side_of
from vda.datasets.rounds import read_relevance
from vda.datasets.visdial import Dialog, Round, are_single_questions, is_visdial
from vda.datasets.vqa import Question, by_ten_people
from vda.errors import InputError

ABSENT = "Name its folder with --images, or test without images with --column image="


class Record(NamedTuple):
    """A dialog, or a single question as a dialog of one round."""

    dialog: Dialog
    images: tuple[str, ...]  # by their paths from the root
    texts: Sequence[str] = ()  # the candidate answers of its file
    relevance: dict[int, np.ndarray] = {}  # of the candidates, by round  # noqa: RUF012

    @property
    def arrivals(self) -> list[int]:
        """The round with which each image comes: the first, unless the file says otherwise."""
        found = [r for r, turn in enumerate(self.dialog.rounds) for _ in range(turn.row.images)]
        return found if len(found) == len(self.images) else [0] * len(self.images)


@dataclass(frozen=True)
class Part:
    """The single questions of a test set, or its dialogs."""

    task: str  # "vqa" or "dialog"
    records: list[Record]
    side: str  # the name of their split, or "" if the data has just one
    files: list[Path]
    is_official: bool = False  # whether the answers are those of VQA's ten annotators


@dataclass(frozen=True)
class Benchmark:
    root: Path
    parts: list[Part]
    data: Dataset  # with the tables that were read, and the warnings


def read_test_set(
    path: Path, tables: Sequence[str], options: Options, folders: Sequence[str]
) -> Benchmark:
    """Read the test split if the data has one, or else the validation split, or else all of it."""
    if not path.exists():
        raise InputError(f"{path} is missing. Name the file or the folder of the test set.")
    if path.is_file() and tables:
        raise InputError(
            f"--table chooses among a folder's files, but {path} is a file. Drop --table."
        )
    root = path if path.is_dir() else path.parent
    layout = find_files(root, tables, options) if path.is_dir() else _of_file(path, options)
    if layout.val_annotations or not layout.is_own:  # a benchmark's training files are large
        unread = [f"train_{kind}" for kind in KINDS if layout.files(f"val_{kind}")]
        layout = replace(layout, **dict.fromkeys(unread))
    data = Dataset(layout)
    read = {kind: read_files(root, kind, options, data, has_pictures=False) for kind in KINDS}
    data.require_sound()
    if not any(read.values()):
        raise InputError(
            f"{path} holds no questions or dialogs. Name a file or a folder with some."
        )
    if data.tables:
        Columns.require_flags_to_fit(*data.tables)
    elif options.test_where:
        raise InputError("--test-where is for tables, and the data has none. Leave it out.")
    said = (line for table in data.tables for line in (*table.sheet.warnings, *table.warnings))
    data.warnings += dict.fromkeys(said)
    locator = _Locator(root, folders, data, is_blind=options.columns.get("image") == "")
    parts = [_part(kind, files, data, locator) for kind, files in read.items() if files]
    locator.problems.require_none()
    if len(parts) == 1 and are_single_questions([record.dialog for record in parts[0].records]):
        parts = [replace(parts[0], task="vqa")]
    return Benchmark(root, parts, data)


def is_test_set_alone(root: Path, tables: Sequence[Columns]) -> bool:
    """Whether every row is marked as a test row, by its table or by its file's name."""

    def splits(table: Columns) -> Iterator[str | None]:
        parts = table.sheet.path.relative_to(root).parts
        named = next(filter(None, map(side_of, reversed(parts))), None)
        return (side or named for side in table.splits())

    return {side for table in tables for side in splits(table)} == {"test"}


def _of_file(path: Path, options: Options) -> Layout:
    """The layout of one file. A benchmark's file comes with its annotations, if beside it."""
    annotations = re.sub(r"(?i)OpenEnded_(.*)_questions", r"\1_annotations", path.name)
    if annotations != path.name:
        return Layout(val_questions=path.name, val_annotations=annotations)
    if not is_visdial(path):
        return find_files(path.parent, [path.name], options)
    [dense] = NAMES["val_relevance"]
    has_dense = path.name == NAMES["val_dialogs"][0] and path.with_name(dense).exists()
    return Layout(val_dialogs=path.name, val_relevance=dense if has_dense else None)


def _part(kind: str, files: list[tuple[str, Any]], data: Dataset, locator: "_Locator") -> Part:
    splits = {record.side or side for side, file in files for record in getattr(file, kind)}
    tested = next(side for side in ("test", "val", "train") if side in splits)
    records, paths, notes = [], [], []
    for side, file in files:
        every = getattr(file, kind)
        if not (rows := [n for n, one in enumerate(every) if (one.side or side) == tested]):
            continue
        if kind == "questions":
            dialogs, notes = [_as_dialog(every[n]) for n in rows], [q.annotation for q in every]
        else:
            dialogs = [every[n]._replace(name=every[n].name or n + 1) for n in rows]
        relevance: dict[int, dict[int, np.ndarray]] = {}
        if kind == "dialogs" and side == "val" and data.layout.val_relevance:
            dense = read_relevance(locator.root / data.layout.val_relevance, file)
            relevance = {d: {r: values} for (d, r), values in dense.items()}
        images = locator(file.path, file.collection, dialogs, kind)
        records += [
            Record(dialog, keys, getattr(file, "answers", ()), relevance.get(n, {}))
            for n, dialog, keys in zip(rows, dialogs, images, strict=True)
        ]
        paths.append(file.path)
    is_official = bool(notes and data.layout.val_annotations and by_ten_people(notes))
    is_named = len(splits) > 1 or tested != "train"
    return Part(
        "vqa" if kind == "questions" else "dialog", records, tested * is_named, paths, is_official
    )


def _as_dialog(question: Question) -> Dialog:
    note, row = question.annotation, question.row
    categories = {"answer_type": note.answer_type, **row.categories}
    row = row._replace(question=question.text, answers=note.answers, categories=categories)
    turn = Round(question.text, note.consensus, None, None, row)
    place = row.place or f"question {question.id}"
    return Dialog(question.image, "", [turn], place, row.id or question.id, row.side)


class _Locator:
    """Finds the images, which are under the root or in `folders`, which may be anywhere."""

    def __init__(self, root: Path, folders: Sequence[str], data: Dataset, is_blind: bool) -> None:
        self.root, self.problems, self._data, self._is_blind = root, Problems(), data, is_blind
        named = [_folder(root, name) for name in folders]
        self._keys = [] if is_blind else list_pictures(root, named or ["."])

    def __call__(
        self, path: Path, collection: str, dialogs: list[Dialog], kind: str
    ) -> list[tuple[str, ...]]:
        names = [() if self._is_blind else _names(dialog.image) for dialog in dialogs]
        self._warn_of_blanks(path, [d for d, n in zip(dialogs, names, strict=True) if not n], names)
        namings = [
            Naming(d.place or f"{kind[:-1]} {d.name}", name, d.rounds[-1].row.id, d.side)
            for d, some in zip(dialogs, names, strict=True)
            for name in some
        ]
        paths = {Path(n.image) for n in namings if isinstance(n.image, str)}
        beside = path.parent.relative_to(self.root)
        outside = (beside / p for p in paths if p.is_absolute() or ".." in p.parts)
        keys = [os.path.normpath(p) for p in outside if (self.root / p).is_file()]
        index = PictureIndex({*self._keys, *keys}, ABSENT)
        found = iter(index.locate(path, collection, beside.as_posix(), namings, self.problems))
        return [tuple(next(found) for _ in some) for some in names]

    def _warn_of_blanks(self, path: Path, blank: list[Dialog], names: list[Any]) -> None:
        table = next((t for t in self._data.tables if t.sheet.path == path), None)
        if self._is_blind or not blank or not table:
            return
        if len(blank) == len(names) and self._keys and "image" not in table.roles:
            raise table.refusal("names no image, and the root has some", "image")
        column = table.sheet.columns.get(table.roles.get("image", ""))
        said = f"{len(blank):,} rows name no image, and are asked without one"
        cure = flag("image", f"down({column})")
        advice = f" If a blank cell stands for the image above it, add {cure}." if column else ""
        self._data.warnings.append(f"{path}: {said}, first {blank[0].place}.{advice}")


def _names(image: int | str | None) -> Sequence[int | str]:
    return [image] if isinstance(image, int) else (image or "").splitlines()


def _folder(root: Path, name: str) -> str:
    """A folder's path from the root. `name` may start at the root or at the working folder."""
    if not (path := next((p for p in (root / name, Path(name)) if p.is_dir()), None)):
        raise InputError(f"--images {name} is not a folder. Correct it.")
    within = path.is_relative_to(root) and ".." not in path.relative_to(root).parts
    return (
        str(path.relative_to(root)) if within else os.path.relpath(path.resolve(), root.resolve())
    )
