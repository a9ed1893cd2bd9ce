"""`vda check`: how the data under a root is understood, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vda.datasets.columns import Columns
from vda.datasets.discovery import discover, table_files
from vda.datasets.layout import KINDS, SIDES
from vda.datasets.once import reading_once
from vda.datasets.pictures import require_readable_under
from vda.datasets.sides import Example
from vda.errors import InputError
from vda.project.survey import Choices, Survey, survey

ROWS, FILES = 3, 5  # that are shown


@reading_once()
def check(root: Path, choices: Choices) -> tuple[list[str], dict[str, Any]]:
    """The lines to print, and the same for a program."""
    summary: dict[str, Any] = {kind: dict.fromkeys(SIDES, 0) for kind in KINDS}
    try:
        found = survey(root, discover(root, choices.tables, choices.options), choices)
    except InputError as error:
        return [], summary | {"pictures": 0, "problems": [*error.problems], "warnings": []}
    with (data := found.data).gathering_problems():
        require_readable_under(root, found.pictures)
    for kind, sides in data.sides.items():
        summary[kind] = {side: len(getattr(sides, side)) for side in SIDES}
    summary |= {"pictures": len(found.pictures), "problems": data.problems}
    lines = [*describe(found), *_samples(found)]
    unused = {t.sheet.path.relative_to(root).as_posix(): t.unused for t in data.tables}
    summary |= {"warnings": data.warnings, "not_read": _other_tables(found), "unused": unused}
    return lines, summary | {"without_picture": data.without_picture}


def describe(found: Survey) -> Iterator[str]:
    """A line for each table, each side and each folder."""
    root, data = found.root, found.data
    for table in data.tables:
        yield f"{table.sheet.path.relative_to(root)}: {_columns(table)}"
    if others := _other_tables(found):
        more = f" and {len(others) - FILES:,} more" if others[FILES:] else ""
        yield f"not read: {', '.join(others[:FILES])}{more}"
    for kind, sides in data.sides.items():
        for side in (side for side in SIDES if getattr(sides, side)):
            examples = getattr(sides, side)
            paths = [
                str(path.relative_to(root)) for path in dict.fromkeys(e.path for e in examples)
            ]
            place = "held out of" if sides.held_out and side == "val" else "in"
            use = "; these are reported" if side == sides.name else "; these choose the epoch"
            counts = f"{side} {kind}: {len(examples):,} {_sizes(kind, examples)}"
            yield f"{counts}, {place} {', '.join(paths[:FILES])}{use * (side != 'train')}"
    if data.cp_test:
        yield f"official VQA-CP: {len(data.cp_test):,} of the questions are on its test side"
    for side, relevance in data.relevance.items():
        yield f"{side} dense relevance: {len(relevance):,} rounds"
    for side, written in data.captions.items():
        yield f"{side} captions: {len(written.texts):,}, in {written.path.relative_to(root)}"
    for side, pairs in data.parallel.items():
        source, target = (getattr(data.layout, f"{side}_{part}") for part in ("source", "target"))
        yield f"{side} sentences: {len(pairs):,}, from {source} into {target}"
    for folder in found.folders:
        count = sum(folder == "." or key.startswith(f"{folder}/") for key in found.pictures)
        yield f"pictures: {count:,} in {root if folder == '.' else folder}"


def _columns(table: Columns) -> str:
    spelt = table.sheet.columns
    roles = [
        role if role == name else f"{role} in {spelt[name]!r}"
        for role, name in table.roles.items()
        if role != "category"
    ]
    more = [spelt[name] for name in table.also_read if name not in table.roles.values()]
    said = f"read {', '.join([*roles, *more])}"
    if table.used_as_categories:
        said += f"; as categories {', '.join(spelt[name] for name in table.used_as_categories)}"
    unused = ", ".join(f"{path!r:.80}" for path in table.unused)
    return said + f"; not used: {unused}" * bool(unused)


def _sizes(kind: str, examples: list[Example]) -> str:
    if kind == "questions":
        return f"about {len({e.picture for e in examples if e.record.image is not None}):,} images"
    given = Counter(turn.options is not None for e in examples for turn in e.record.rounds)
    return f"with {given.total():,} rounds, candidates {'given' if given[True] else 'to be built'}"


def _samples(found: Survey) -> Iterator[str]:
    """Quoted, so that no cell can steer the terminal."""
    for kind, sides in found.data.sides.items():
        yield f"the first {kind}:"
        for example in sides.train[:ROWS]:
            record = example.record
            answer = record.annotation.consensus if kind == "questions" else record.rounds[0].answer
            question = (record if kind == "questions" else record.rounds[0]).posed
            picture = f"{example.picture!r:.80}: " if found.pictures else ""
            yield f"  {picture}{question!r:.160} -> {answer!r:.60}"


def _other_tables(found: Survey) -> list[str]:
    read = {*found.data.layout.paths}
    every = (path.relative_to(found.root).as_posix() for path in table_files(found.root))
    return [name for name in every if name not in read]
