"""`vda check`: how the data under a root is read, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from vda.datasets.columns import Columns
from vda.datasets.discovery import discover, find_files, table_files
from vda.datasets.layout import KINDS, SIDES
from vda.datasets.once import reading_once
from vda.datasets.pictures import require_readable_under
from vda.datasets.splits import Example
from vda.datasets.tables import open_table
from vda.datasets.test_set import is_test_set_alone, read_test_set
from vda.errors import InputError
from vda.project.survey import Choices, Survey, survey

ROWS, FILES = 3, 5  # how many of each are shown


@reading_once()
def check(root: Path, choices: Choices) -> tuple[list[str], dict[str, Any]]:
    """The lines to print, and the same facts for --json."""
    summary: dict[str, Any] = {kind: dict.fromkeys(SIDES, 0) for kind in KINDS}
    try:
        if root.is_file() or _holds_tests_alone(root, choices):
            return _check_test_set(root, choices, summary)
        found = survey(root, discover(root, choices.tables, choices.options), choices)
    except InputError as error:
        return [], summary | {"pictures": 0, "problems": [*error.problems], "warnings": []}
    with (data := found.data).gathering_problems():
        require_readable_under(root, found.pictures)
    for kind, splits in data.splits.items():
        summary[kind] = {side: len(getattr(splits, side)) for side in SIDES}
    summary |= {"pictures": len(found.pictures), "problems": data.problems}
    lines = [*describe(found), *_samples(found)]
    unused = {t.sheet.path.relative_to(root).as_posix(): t.unused for t in data.tables}
    summary |= {"warnings": data.warnings, "not_read": _other_tables(found), "unused": unused}
    return lines, summary | {"without_picture": data.without_picture}


def _holds_tests_alone(root: Path, choices: Choices) -> bool:
    layout = find_files(root, choices.tables, choices.options)
    if not layout.is_own or layout.val_questions or layout.val_dialogs:
        return False
    files = (root / name for side in SIDES for k in KINDS for name in layout.files(f"{side}_{k}"))
    with suppress(InputError):  # the survey will list it with the other problems
        return is_test_set_alone(root, [open_table(path, choices.options) for path in files])
    return False


def _check_test_set(
    path: Path, choices: Choices, summary: dict[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """Check a test set by reading it as `vda test` does."""
    found = read_test_set(path, choices.tables, choices.options, choices.images)
    records = [record for part in found.parts for record in part.records]
    images = [*dict.fromkeys(key for record in records for key in record.images)]
    require_readable_under(found.root, images)
    lines = [f"{t.sheet.path.relative_to(found.root)}: {_columns(t)}" for t in found.data.tables]
    for part in found.parts:
        kind = "questions" if part.task == "vqa" else "dialogs"
        summary[kind]["test"] = len(part.records)
        lines.append(f"test {kind}: {len(part.records):,}, which `vda test` scores; the first:")
        for dialog, keys, *_ in part.records[:ROWS]:
            turn, shown = dialog.rounds[0], "".join(f"{key!r:.80}: " for key in keys)
            lines.append(f"  {shown}{turn.posed!r:.160} -> {turn.answer!r:.60}")
    unused = {t.sheet.path.relative_to(found.root).as_posix(): t.unused for t in found.data.tables}
    summary |= {"pictures": len(images), "problems": [], "warnings": found.data.warnings}
    summary |= {"not_read": [], "unused": unused}
    without = sum(not record.images for record in records)
    return [*lines, f"images: {len(images):,}"], summary | {"without_picture": without}


def describe(found: Survey) -> Iterator[str]:
    """One line for each table, each split and each image folder."""
    root, data = found.root, found.data
    for table in data.tables:
        yield f"{table.sheet.path.relative_to(root)}: {_columns(table)}"
    if others := _other_tables(found):
        more = f" and {len(others) - FILES:,} more" if others[FILES:] else ""
        yield f"not read: {', '.join(others[:FILES])}{more}"
    for kind, splits in data.splits.items():
        for side in (side for side in SIDES if getattr(splits, side)):
            examples = getattr(splits, side)
            paths = [
                str(path.relative_to(root)) for path in dict.fromkeys(e.path for e in examples)
            ]
            place = "held out of" if splits.held_out and side == "val" else "in"
            use = "; used as the test set" if side == splits.name else "; used to choose the epoch"
            counts = f"{side} {kind}: {len(examples):,} {_sizes(kind, examples)}"
            yield f"{counts}, {place} {', '.join(paths[:FILES])}{use * (side != 'train')}"
    if data.cp_test:
        yield f"official VQA-CP: {len(data.cp_test):,} of the questions are in its test split"
    for side, relevance in data.relevance.items():
        yield f"{side} dense relevance: {len(relevance):,} rounds"
    for side, written in data.captions.items():
        yield f"{side} captions: {len(written.texts):,}, in {written.path.relative_to(root)}"
    for side, pairs in data.parallel.items():
        source, target = (getattr(data.layout, f"{side}_{part}") for part in ("source", "target"))
        yield f"{side} sentences: {len(pairs):,}, from {source} into {target}"
    for folder in found.folders:
        count = sum(folder == "." or key.startswith(f"{folder}/") for key in found.pictures)
        yield f"images: {count:,} in {root if folder == '.' else folder}"


def _columns(table: Columns) -> str:
    headers = table.sheet.columns
    roles = [
        role if role == name else f"{role} in {headers[name]!r}"
        for role, name in table.roles.items()
        if role != "category"
    ]
    more = [headers[name] for name in table.also_read if name not in table.roles.values()]
    said = f"read {', '.join([*roles, *more])}"
    if table.used_as_categories:
        said += (
            f"; used as categories: {', '.join(headers[name] for name in table.used_as_categories)}"
        )
    unused = ", ".join(f"{path!r:.80}" for path in table.unused)
    return said + f"; not used: {unused}" * bool(unused)


def _sizes(kind: str, examples: list[Example]) -> str:
    if kind == "questions":
        return f"about {len({e.picture for e in examples if e.record.image is not None}):,} images"
    given = Counter(turn.options is not None for e in examples for turn in e.record.rounds)
    return f"with {given.total():,} rounds, candidates {'given' if given[True] else 'to be built'}"


def _samples(found: Survey) -> Iterator[str]:
    """The first few examples. They are quoted, so that no cell can control the terminal."""
    for kind, splits in found.data.splits.items():
        yield f"the first {kind}:"
        for example in splits.train[:ROWS]:
            record = example.record
            answer = record.annotation.consensus if kind == "questions" else record.rounds[0].answer
            question = (record if kind == "questions" else record.rounds[0]).posed
            picture = f"{example.picture!r:.80}: " if found.pictures else ""
            yield f"  {picture}{question!r:.160} -> {answer!r:.60}"


def _other_tables(found: Survey) -> list[str]:
    read = {*found.data.layout.paths}
    every = (path.relative_to(found.root).as_posix() for path in table_files(found.root))
    return [name for name in every if name not in read]
