"""Which files make up a data set, and finding them under a root by their names."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vda.datasets.pictures import files_under
from vda.datasets.tables import SUFFIXES, suffix
from vda.errors import InputError


@dataclass(frozen=True)
class Layout:
    """Paths under the data root; None for what the data set does not have."""

    train_questions: str | None
    train_annotations: str | None
    val_questions: str | None
    val_annotations: str | None
    cp_train_questions: str | None
    cp_test_questions: str | None
    train_dialogs: str | None
    val_dialogs: str | None
    val_relevance: str | None
    val_references: str | None
    train_relevance: str | None
    train_captions: str | None
    val_captions: str | None
    train_source: str | None
    train_target: str | None
    val_source: str | None
    val_target: str | None
    test_source: str | None
    test_target: str | None
    word_vectors: str | None

    @property
    def paths(self) -> list[str]:
        return [path for path in vars(self).values() if path]

    def lacking(self) -> list[str]:
        """The roles that are empty, although another file needs them."""
        dialogs, cp = ["train_dialogs", "val_dialogs"], ["cp_train_questions", "cp_test_questions"]
        asked = [
            [f"{side}_questions", f"{side}_annotations"][: 1 if is_table(path) else 2]
            for side, path in (("train", self.train_questions), ("val", self.val_questions))
        ]
        questions = [*asked[0], *asked[1]]
        train, val, test = ([f"{s}_source", f"{s}_target"] for s in ("train", "val", "test"))
        needs = [
            (asked[1] if is_table(self.train_questions) else questions, questions),
            (cp, [*cp, *questions]),
            (dialogs, dialogs[:1] if is_table(self.train_dialogs) else dialogs),
            (["val_relevance", "val_references", "train_relevance"], dialogs),
            (train + val + test, train),
            (val if self.test_source or self.test_target else train + val, val),
            (test, test),
        ]
        filled = {role for role, path in vars(self).items() if path}
        wanted = (role for some, needed in needs if filled & {*some} for role in needed)
        return [role for role in dict.fromkeys(wanted) if role not in filled]

    @property
    def has_captions(self) -> bool:
        """On both sides, from COCO or from the dialogs."""
        return bool(self.train_dialogs or (self.train_captions and self.val_captions))


def is_table(path: str | None) -> bool:
    """Users' own files need no annotations beside them, and no file for validation."""
    return suffix(path or "") in SUFFIXES


def _tables(stem: str) -> list[str]:
    return [stem + ending for ending in SUFFIXES]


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
    "train_captions": ["captions_train2014.json"],
    "val_captions": ["captions_val2014.json"],
}
_SIDES = {"train": "train", "val": "val", "valid": "val", "dev": "val", "test": "test"}
_PARALLEL = re.compile(rf"({'|'.join(_SIDES)})\.([a-z]{{2,3}}(?:[-_][a-z]{{2,4}})?)(?:\.gz)?")
_GLOVE = re.compile(r"glove\..+\.(\d+)d\.txt(?:\.gz)?")
_NO_LANGUAGES = {
    "bin",
    "csv",
    "gz",
    "jpg",
    "log",
    "md",
    "npy",
    "npz",
    "pkl",
    "png",
    "pt",
    "py",
    "sh",
    "tar",
    "tsv",
    "txt",
    "xml",
    "yml",
    "zip",
}


def discover(root: Path) -> Layout:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the folder that holds the data.")
    every = files_under(root)
    files = [path for path in every if suffix(path) in (".json", *SUFFIXES)]
    candidates, expected = _parallel_text(every)
    for role, names in NAMES.items():
        pattern = re.compile(rf"/({'|'.join(map(re.escape, names))})(\.gz)?$", re.IGNORECASE)
        candidates[role] = [path for path in files if pattern.search(path.absolute().as_posix())]
        expected[role] = " or ".join(names[:2])
    found, problems = {}, []
    for role in Layout.__annotations__:
        matches = candidates.get(role, [])
        if len(matches) > 1:
            problems.append(
                f"{matches[0]} and {matches[1]} could both be the {role}. Move one away."
            )
        found[role] = matches[0].relative_to(root).as_posix() if matches else None
    layout = Layout(**found)
    if not layout.paths:
        problems.append(
            f"{root} holds no questions, dialogs or parallel text. Add the VQA v2 or VisDial files "
            "under their official names, a table of your own as vqa/train.csv or "
            "visdial/train.csv (or .tsv, or .jsonl), or "
            "train.LANGUAGE and val.LANGUAGE for two languages."
        )
    for role in layout.lacking():
        problems.append(f"{root}: {expected[role]} is missing. Put it in that folder.")
    if problems:
        raise InputError(*problems)
    return layout


def discover_unlabelled(root: Path) -> dict[str, Any]:
    """The challenges' test splits and the folders of their pictures, by their official names."""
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
    """GloVe's files under their published names, by width. 6B, the baselines', comes first."""
    found: dict[int, str] = {}
    for path in sorted(files_under(root), key=lambda path: ".6b." not in path.name.lower()):
        if (match := _GLOVE.fullmatch(path.name.lower())) and path.exists():
            found.setdefault(int(match[1]), path.relative_to(root).as_posix())
    return found


def _parallel_text(files: list[Path]) -> tuple[dict[str, list[Path]], dict[str, str]]:
    """The files that could fill each role, and the name expected there. English is the target."""
    found = defaultdict(list)
    for path in files:
        if (match := _PARALLEL.fullmatch(path.name.lower())) and match[2] not in _NO_LANGUAGES:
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
