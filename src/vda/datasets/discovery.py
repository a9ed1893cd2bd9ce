"""Finding a data set's files under a root: by their well-known names, or else by their columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from vda.datasets.answers import WITHHELD
from vda.datasets.columns import Columns
from vda.datasets.formats import READERS
from vda.datasets.layout import KINDS, Layout
from vda.datasets.paths import names_in
from vda.datasets.pictures import files_under
from vda.datasets.records import starts_with
from vda.datasets.roles import NO_OPTIONS, SIDES, Options, side_of
from vda.datasets.sheets import suffix
from vda.datasets.tables import open_table, require_columns
from vda.datasets.vqa import holds_dialogs
from vda.errors import InputError
from vda.files import hash_of_file

LARGE = 20 * 2**20  # bytes; a larger JSON file is read only if its start looks like a table


def _tables(stem: str) -> list[str]:
    return [stem + ending for ending in (".csv", ".tsv", ".jsonl")]


NAMES = {
    "train_questions": ["v2_OpenEnded_mscoco_train2014_questions.json", *_tables("vqa/train")],
    "train_annotations": ["v2_mscoco_train2014_annotations.json"],
    "val_questions": ["v2_OpenEnded_mscoco_val2014_questions.json", *_tables("vqa/val")],
    "val_annotations": ["v2_mscoco_val2014_annotations.json"],
    "cp_train_questions": ["vqacp_v2_train_questions.json"],
    "cp_test_questions": ["vqacp_v2_test_questions.json"],
    "train_dialogs": ["visdial_1.0_train.json", *_tables("visdial/train"), "visdial/train.json"],
    "val_dialogs": ["visdial_1.0_val.json", *_tables("visdial/val"), "visdial/val.json"],
    "val_relevance": ["visdial_1.0_val_dense_annotations.json"],
    "val_references": ["visdial_1.0_val_references.json"],
    "train_relevance": ["visdial_1.0_train_dense_sample.json"],
    "train_references": ["visdial_1.0_train_references.json"],
    "train_captions": ["captions_train2014.json"],
    "val_captions": ["captions_val2014.json"],
}
OK_VQA = {
    f"{side}_{part}": f"{prefix}mscoco_{side}2014_{part}.json"
    for side in ("train", "val")
    for part, prefix in (("questions", "OpenEnded_"), ("annotations", ""))
}
_SIDES = {"train": "train", "val": "val", "valid": "val", "dev": "val", "test": "test"}
_PARALLEL = re.compile(rf"({'|'.join(_SIDES)})\.([a-z]{{2,3}}(?:[-_][a-z]{{2,4}})?)(?:\.gz)?")
_GLOVE = re.compile(r"glove\..+\.(\d+)d\.txt(?:\.gz)?")
_NO_LANGUAGES = re.compile(
    "bin|csv|gif|gz|jpg|log|md|np[yz]|pkl|png|pt|py|sh|tar|tif|tsv|txt|xml|yml|zip"
)


def discover(root: Path, tables: Sequence[str] = (), options: Options = NO_OPTIONS) -> Layout:
    """The layout of the data. If given, `tables` under the root hold all questions and dialogs."""
    layout = find_files(root, tables, options)
    if lacking := layout.lacking():
        expected = _parallel_text(files_under(root))[1]
        expected |= {role: " or ".join(names[:2]) for role, names in NAMES.items()}
        cure = "Put it in that folder"
        raise InputError(*(f"{root}: {expected[role]} is missing. {cure}." for role in lacking))
    return layout


def find_files(root: Path, tables: Sequence[str], options: Options) -> Layout:
    """Like `discover`, but the files need not be enough to train on."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the folder that holds the data.")
    if tables:
        return _of_tables(root, [_named_table(root, name, options) for name in tables])
    layout = _with_neighbours(root, _by_name(root), options)
    if any(layout.files(f"{side}_{kind}") for kind in KINDS for side in ("train", "val")):
        return layout
    found = _of_tables(root, _tables_under(root, layout, options))
    return replace(layout, **{role: paths for role, paths in vars(found).items() if paths})


def table_files(root: Path) -> list[Path]:
    """The table files under `root`, except the file ~$NAME that Excel keeps beside an open one."""
    return [p for p in files_under(root) if suffix(p) in READERS and not p.name.startswith("~$")]


def _by_name(root: Path) -> Layout:
    candidates, files = _parallel_text(files_under(root))[0], table_files(root)

    def named(names: list[str]) -> list[Path]:
        pattern = re.compile(rf"/({'|'.join(map(re.escape, names))})(\.gz)?$", re.IGNORECASE)
        return [path for path in files if pattern.search(path.absolute().as_posix())]

    candidates |= {role: named(names) for role, names in NAMES.items()}
    if not any(candidates[role] for role in OK_VQA):
        candidates |= {role: named([name]) for role, name in OK_VQA.items()}
    candidates = {role: _without_copies(paths) for role, paths in candidates.items()}
    if twice := {role: paths for role, paths in candidates.items() if paths[1:]}:
        raise InputError(
            *(
                f"{a} and {b} could both be the {role}. Move one away."
                for role, (a, b, *_) in twice.items()
            )
        )
    found: Any = {
        r: paths[0].relative_to(root).as_posix() for r, paths in candidates.items() if paths
    }
    return Layout(**found)


def _with_neighbours(root: Path, layout: Layout, options: Options) -> Layout:
    """Add the test or dev tables beside vqa/train or visdial/train, if they have answers."""
    for kind in KINDS:
        train = [root / path for path in layout.files(f"train_{kind}")]
        if not (train and train[0].name.lower().startswith("train.")):
            continue
        beside = [path for path in table_files(train[0].parent) if path.parent == train[0].parent]
        beside.sort(key=lambda path: suffix(path) != suffix(train[0]))
        for side in ("val", "test"):
            by_stem = {_stem(p): p for p in reversed(beside) if side_of(p.name) == side}
            known = layout.files(f"{side}_{kind}")
            new = [p for stem, p in sorted(by_stem.items()) if stem not in map(_stem, known)]
            new = [p for p in new if _stem(p) in SIDES or not known]
            found = known + [
                p.relative_to(root).as_posix() for p in new if _is_answered(p, options)
            ]
            layout = replace(layout, **{f"{side}_{kind}": _one_or_all(found)})
    return layout


def _is_answered(path: Path, options: Options) -> bool:
    """Whether a table has answers. An unreadable one counts, so that its error is reported."""
    with suppress(InputError):
        table = open_table(path, options)
        return "data" in table.sheet.columns or _has_answers(table)  # or is in VisDial's layout
    return True


def _has_answers(table: Columns) -> bool:
    answers = [*table.numbered, *filter(None, map(table.roles.get, ("answer", "conversation")))]
    return table.has_questions and any({*table.values(name)} - {"", *WITHHELD} for name in answers)


def _named_table(root: Path, name: str, options: Options) -> Columns:
    """Open the table that `name` gives as a path from the root or from the working folder."""
    path = root / name
    if (
        Path(name).is_absolute()
        or ".." in Path(name).parts
        or (Path(name).exists() > path.exists())
    ):
        real = Path(name).parent.resolve() / Path(name).name
        if not real.is_relative_to(root.resolve()):
            raise InputError(f"--table {name} is not under {root}. Put it there.")
        path = root / real.relative_to(root.resolve())
    table = open_table(path, options)
    require_columns(table, answered=True)
    return table


def _tables_under(root: Path, layout: Layout, options: Options) -> list[Columns]:
    """All tables with questions and answers. If there is none, raise the likeliest one's error."""
    found, refusals = [], []
    for path in table_files(root):
        if path.relative_to(root).as_posix() in layout.paths or not _may_be_a_table(path, options):
            continue
        try:
            table = open_table(path, options)
            require_columns(table, answered=True)
        except InputError as error:
            if side_of(path.name) and not re.search("Its columns are|has no list at", str(error)):
                raise  # a damaged part of the data must not be skipped silently
            refusals.append((-path.stat().st_size, str(path), error))
        else:
            is_predicted = {"round", "question", "answer", "score"} <= {*table.sheet.columns}
            found += [table] if _has_answers(table) and not is_predicted else []
    if not (found or layout.paths):
        if refusals:
            raise min(refusals)[-1]
        raise InputError(
            f"{root} holds no questions, dialogs or parallel text. Add a table with the columns "
            f"image, question and answer ({', '.join(READERS)}), the VQA v2 or VisDial files under "
            "their official names, or train.LANGUAGE and val.LANGUAGE for two languages."
        )
    kept = [
        _without_copies([t.sheet.path for t in alike]) for alike in _by_role(root, found).values()
    ]
    found = [table for table in found if any(table.sheet.path in paths for paths in kept)]
    for tables in _by_role(root, found).values():
        paths = [table.sheet.path for table in tables]
        twins = len({path.with_name(_stem(path)) for path in paths}) < len(paths)
        if (
            twins
            or (tables[1:] and _overlap(tables))
            or len({frozenset(table.roles.items()) for table in tables}) > 1
        ):
            names = [path.relative_to(root).as_posix() for path in paths]
            raise InputError(
                f"{root}: {' and '.join(names[:4])} could each be the data. Name those to read "
                f"with --table, as in --table {names[0]!r}."
            )
    return found


def _may_be_a_table(path: Path, options: Options) -> bool:
    if suffix(path) != ".json" or not path.exists() or path.stat().st_size < LARGE:
        return path.exists()
    named = (re.escape(name) for path in options.columns.values() for name in names_in(path))
    keys = "|".join(
        ["question", "query", "prompt", "instruction", "conversations", "messages", *named]
    )
    return starts_with(path, f'(?i)"({keys})', 2**20)


def _of_tables(root: Path, tables: list[Columns]) -> Layout:
    found: Any = {
        role: _one_or_all([table.sheet.path.relative_to(root).as_posix() for table in alike])
        for role, alike in _by_role(root, tables).items()
    }
    for kind in KINDS:  # a table that stands alone is the data, whatever its name
        if len(roles := [role for role in found if role.endswith(kind)]) == 1:
            found[f"train_{kind}"] = found.pop(roles[0])
    return Layout(**found)


def _by_role(root: Path, tables: list[Columns]) -> dict[str, list[Columns]]:
    found = defaultdict(list)
    for table in tables:
        parts = table.sheet.path.relative_to(root).parts
        side = next(filter(None, map(side_of, reversed(parts))), "train")
        alike = (other for other in tables if other.roles == table.roles)
        is_dialog = "dialog" in table.roles or any(map(holds_dialogs, alike))
        kind = "dialogs" if is_dialog or "visdial" in map(str.lower, parts) else "questions"
        found[f"{side}_{kind}"].append(table)
    return found


def _without_copies(paths: list[Path]) -> list[Path]:
    """Among files with equal bytes, keep only the one that is nearest to the root."""
    if not paths[1:]:
        return paths
    by_depth = sorted(paths, key=lambda path: len(path.parts))
    first = {hash_of_file(path): path for path in reversed(by_depth) if path.is_file()}
    return [path for path in paths if path in first.values()]


def _overlap(tables: list[Columns]) -> bool:
    """Whether one table mostly repeats the others' rows, as a copy or predictions would."""
    seen: set[tuple[str, ...]] = set()
    for table in tables:
        names = filter(None, map(table.roles.get, ("image", "question", "conversation")))
        folder = str(table.sheet.path.parent) * (_stem(table.sheet.path) == "metadata")
        rows = {(folder, *row) for row in zip(*map(table.values, names), strict=True)}
        if 2 * len(rows & seen) > min(len(rows), len(seen)):
            return True
        seen |= rows
    return False


def _stem(path: Path | str) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).stem


def _one_or_all(paths: list[str]) -> Any:
    return paths if paths[1:] else next(iter(paths), None)


def discover_unlabelled(root: Path) -> dict[str, Any]:
    """The challenges' test splits and the folders of their images, by their official names."""
    every = [path.relative_to(root) for path in files_under(root)]

    def named(name: str) -> str | None:
        found = (path for path in every if path.name.lower().removesuffix(".gz") == name.lower())
        return next(map(Path.as_posix, found), None)

    pictures = (p for p in every if re.match("coco_test2015_|visualdialog_test2018_", p.name, re.I))
    return {
        "questions": named("v2_OpenEnded_mscoco_test2015_questions.json"),
        "dialogs": named("visdial_1.0_test.json"),
        "images": sorted({path.parent.as_posix() for path in pictures}),
    }


def discover_glove(root: Path) -> dict[int, str]:
    """GloVe's files under their published names, by width. The baselines' 6B is preferred."""
    found: dict[int, str] = {}
    for path in sorted(files_under(root), key=lambda path: ".6b." not in path.name.lower()):
        if (match := _GLOVE.fullmatch(path.name.lower())) and path.exists():
            found.setdefault(int(match[1]), path.relative_to(root).as_posix())
    return found


def _parallel_text(files: list[Path]) -> tuple[dict[str, list[Path]], dict[str, str]]:
    """The files that could fill each role, and the name expected there. English is the target."""
    found = defaultdict(list)
    for path in files:
        if (match := _PARALLEL.fullmatch(path.name.lower())) and not _NO_LANGUAGES.fullmatch(
            match[2]
        ):
            found[_SIDES[match[1]], match[2]].append(path)
    languages = sorted({code for _, code in found}, key=lambda c: (bool(re.match(r"eng?\b", c)), c))
    if len(languages) < 2:
        return {}, {}
    roles = {
        f"{side}_{part}": (side, language)
        for side in ("train", "val", "test")
        for part, language in (("source", languages[0]), ("target", languages[-1]))
    }
    return {r: found[key] for r, key in roles.items()}, {
        r: ".".join(key) for r, key in roles.items()
    }
