"""A whole data set, read and checked in one pass that gathers every problem."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from vda.datasets.advice import flag
from vda.datasets.coco import CaptionFile, read_captions
from vda.datasets.columns import Columns
from vda.datasets.copies import originals
from vda.datasets.dialogs import dialogs_in
from vda.datasets.layout import KINDS, SIDES, Layout
from vda.datasets.leaks import across_kinds, repeats
from vda.datasets.parallel import read_parallel
from vda.datasets.picture_index import Naming, PictureIndex
from vda.datasets.records import Problems
from vda.datasets.roles import NO_OPTIONS, Options
from vda.datasets.rounds import Place, read_references, read_relevance
from vda.datasets.splits import Example, Splits, arrange
from vda.datasets.tables import open_table
from vda.datasets.visdial import DialogFile, is_visdial, joined, read_visdial
from vda.datasets.vqa import QuestionFile, questions_in, read_question_ids, read_questions
from vda.errors import InputError


@dataclass
class Dataset:
    """A data set's files, keyed by split.

    For questions and dialogs, "val" is the test set, whatever the data calls it, and "train" ends
    with the validation examples, if any.
    """

    layout: Layout
    questions: dict[str, QuestionFile] = field(default_factory=dict)
    dialogs: dict[str, DialogFile] = field(default_factory=dict)
    splits: dict[str, Splits] = field(
        default_factory=dict
    )  # of questions and dialogs, under the data's own split names
    captions: dict[str, CaptionFile] = field(default_factory=dict)
    parallel: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    relevance: dict[str, dict[Place, np.ndarray]] = field(default_factory=dict)
    references: dict[str, dict[Place, int]] = field(default_factory=dict)
    cp_test: set[int] = field(default_factory=set)  # the official VQA-CP's test questions
    # Each record's image, by kind and split, such as ("dialogs", "val").
    pictures: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    originals: dict[str, str] = field(default_factory=dict)  # one key for all copies of an image
    without_picture: int = 0  # questions and dialogs that are left out because they have no image
    tables: list[Columns] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def gathering_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems += error.problems

    def require_sound(self) -> None:
        if self.problems:
            raise InputError(*self.problems)


class _Locator:
    """Finds each record's image. Blind data has no index, so an image's id serves as its key."""

    def __init__(self, root: Path, keys: list[str] | None) -> None:
        self.root, self.problems = root, Problems()
        self.index = None if keys is None else PictureIndex(keys, ABSENT)

    def __call__(self, path: Path, collection: str, records: list[Naming]) -> list[str]:
        if self.index is None:
            return [f"{path.name}, {r.place}" if r.image is None else str(r.image) for r in records]
        beside = PurePosixPath(path.relative_to(self.root)).parent.as_posix()
        return self.index.locate(path, collection, beside, records, self.problems)


MANY = 20_000  # images; in a larger benchmark, only byte-identical copies are looked for
ABSENT = "Add its image under the root, within the folders of data.images, or remove this record"


def read_dataset(
    root: Path, layout: Layout, picture_keys: list[str] | None, options: Options = NO_OPTIONS
) -> Dataset:
    data, locate = Dataset(layout), _Locator(root, picture_keys)
    examples: dict[str, list[Example]] = {}
    files: dict[str, list[Any]] = {}
    for kind in KINDS:
        before = len(data.problems)
        read = read_files(root, kind, options, data, has_pictures=picture_keys is not None)
        records = [record for _, file in read for record in getattr(file, kind)]
        if kind == "dialogs" and read:
            with data.gathering_problems():
                records = (whole := joined([file for _, file in read])).dialogs
                read = [(side, file._replace(answers=whole.answers)) for side, file in read]
        found, remaining = [], iter(records)
        for side, file in read:
            own = [next(remaining) for _ in getattr(file, kind)]
            places = [
                Naming(
                    r.place or f"{kind[:-1]} {getattr(r, 'id', n)}",
                    r.image,
                    (r if kind == "questions" else r.rounds[-1]).row.id,
                    r.side,
                )
                for n, r in enumerate(own, 1)
            ]
            pictures = locate(file.path, file.collection, places)
            found += [
                Example(r, p, r.side or side, file.path) for r, p in zip(own, pictures, strict=True)
            ]
        if found and len(data.problems) == before:
            examples[kind], files[kind] = found, [file for _, file in read]
    with data.gathering_problems():
        if data.tables and not data.problems:
            Columns.require_flags_to_fit(*data.tables)
        elif options.test_where and not data.problems:
            raise InputError("--test-where is for tables, and the data has none. Leave it out.")
    for side, captions in (("train", layout.train_captions), ("val", layout.val_captions)):
        with data.gathering_problems():
            if captions:
                written = data.captions[side] = read_captions(root / captions)
                images = [
                    Naming(f"annotation {n}", image) for n, image in enumerate(written.images, 1)
                ]
                data.pictures["captions", side] = locate(written.path, f"{side}2014", images)
    with data.gathering_problems():
        locate.problems.require_none()

    keys = {example.picture for some in examples.values() for example in some}
    data.originals = {key: key for key in keys}
    if picture_keys and not data.problems:
        data.originals = originals(root, keys, edited=layout.is_own or len(keys) <= MANY)
    data.splits = arrange(examples, data.originals)
    for kind, splits in data.splits.items():
        for side, chosen in ("train", splits.train + splits.chosen_on), ("val", splits.reported):
            first = next(
                (f for f in files[kind] if chosen and f.path == chosen[0].path), files[kind][0]
            )
            getattr(data, kind)[side] = first._replace(**{kind: [e.record for e in chosen]})
            data.pictures[kind, side] = [example.picture for example in chosen]
        if not locate.problems.first:
            with data.gathering_problems():
                data.warnings += splits.check(kind)
                data.warnings += repeats(splits, kind, data.originals, picture_keys is not None)
    if layout.is_own and picture_keys:
        data.warnings += across_kinds(data.splits, data.originals)
    said = (line for table in data.tables for line in (*table.sheet.warnings, *table.warnings))
    data.warnings += dict.fromkeys(said)
    _read_extras(root, data)
    return data


def read_files(
    root: Path, kind: str, options: Options, data: Dataset, *, has_pictures: bool
) -> list[tuple[str, Any]]:
    """The files of one kind, each with its split. Question numbers continue from file to file."""
    found: list[tuple[str, Any]] = []
    for side in SIDES:
        annotations = getattr(data.layout, f"{side}_annotations", None)
        for path in (root / name for name in data.layout.files(f"{side}_{kind}")):
            with data.gathering_problems():
                if kind == "questions" and annotations:
                    found.append((side, read_questions(path, root / annotations)))
                elif kind == "dialogs" and is_visdial(path):
                    found.append((side, read_visdial(path, True)))
                else:
                    data.tables.append(table := open_table(path, options))
                    if kind == "dialogs":
                        found.append((side, dialogs_in(table)))
                    else:
                        taken = (q.id for _, file in found for q in file.questions)
                        found.append((side, questions_in(table, max(taken, default=0) + 1)))
                    if has_pictures:
                        side, file = found.pop()
                        found.append((side, _with_pictures(file, kind, table, data)))
    return found


def _with_pictures(file: Any, kind: str, table: Columns, data: Dataset) -> Any:
    """The file without the questions or dialogs that name no image, which are counted."""
    if not (kept := [record for record in getattr(file, kind) if record.image is not None]):
        raise table.refusal("names no image, and the root has some", "image")
    if places := [record.place for record in getattr(file, kind) if record.image is None]:
        data.without_picture += len(places)
        column = table.sheet.columns.get(table.roles.get("image", ""), "image")
        table.warnings.append(
            f"{file.path}: {len(places):,} {kind} have no image, and are left out, first "
            f"{places[0]}. If a blank cell stands for the image above it, add "
            f"{flag('image', f'down({column})')}."
        )
    return file._replace(**{kind: kept})


def _read_extras(root: Path, data: Dataset) -> None:
    """Read the files that name no images."""
    layout = data.layout
    for side, relevance in (("train", layout.train_relevance), ("val", layout.val_relevance)):
        with data.gathering_problems():
            if relevance and side in data.dialogs:
                data.relevance[side] = read_relevance(root / relevance, data.dialogs[side])
    for side, references in (("train", layout.train_references), ("val", layout.val_references)):
        with data.gathering_problems():
            if references and side in data.dialogs:
                data.references[side] = read_references(root / references, data.dialogs[side])
    with data.gathering_problems():
        if layout.cp_train_questions and layout.cp_test_questions:
            data.cp_test = _cp_test(
                root / layout.cp_train_questions, root / layout.cp_test_questions, data
            )
    for side, source, target in (
        ("train", layout.train_source, layout.train_target),
        ("val", layout.val_source, layout.val_target),
        ("test", layout.test_source, layout.test_target),
    ):
        with data.gathering_problems():
            if source and target:
                data.parallel[side] = read_parallel(root / source, root / target)


def _cp_test(train_path: Path, test_path: Path, data: Dataset) -> set[int]:
    train, test = read_question_ids(train_path), read_question_ids(test_path)
    ids = {question.id for file in data.questions.values() for question in file.questions}
    if wrong := ids - (train ^ test):
        raise InputError(
            f"{test_path} and {train_path.name}: {len(wrong):,} questions, first {min(wrong)}, "
            "are in both or in neither. Copy the two again, or remove them to rebuild the split."
        )
    if ids and not ids & test:
        raise InputError(f"{test_path} has none of the questions. Remove it, and its train file.")
    return ids & test
