"""Which files make up a data set, and finding them under a root by their names."""

import re
from dataclasses import dataclass, fields
from pathlib import Path

from vda.errors import InputError
from vda.formats.pictures import files_under


@dataclass(frozen=True)
class Layout:
    """Paths under the data root; None for what the data set does not have."""

    train_questions: str | None
    train_annotations: str | None
    val_questions: str | None
    val_annotations: str | None
    train_dialogs: str | None
    val_dialogs: str | None
    val_relevance: str | None
    val_references: str | None

    @property
    def paths(self) -> list[str]:
        return [path for path in vars(self).values() if path]

    def lacking(self) -> list[str]:
        """The roles that are empty, although another file needs them."""
        roles = [role.name for role in fields(self)]
        questions, dialogs = roles[:4], roles[4:]
        needed = questions if any(getattr(self, role) for role in questions) else []
        needed += dialogs[:2] if any(getattr(self, role) for role in dialogs) else []
        return [role for role in needed if not getattr(self, role)]


NAMES = {
    "train_questions": ["v2_OpenEnded_mscoco_train2014_questions.json"],
    "train_annotations": ["v2_mscoco_train2014_annotations.json"],
    "val_questions": ["v2_OpenEnded_mscoco_val2014_questions.json"],
    "val_annotations": ["v2_mscoco_val2014_annotations.json"],
    "train_dialogs": ["visdial_1.0_train.json", "visdial/train.jsonl", "visdial/train.json"],
    "val_dialogs": ["visdial_1.0_val.json", "visdial/val.jsonl", "visdial/val.json"],
    "val_relevance": ["visdial_1.0_val_dense_annotations.json"],
    "val_references": ["visdial_1.0_val_references.json"],
}


def discover(root: Path) -> Layout:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the folder that holds the data.")
    files = [path for path in files_under(root) if ".json" in path.name.lower()]
    found, problems = {}, []
    for role, names in NAMES.items():
        pattern = re.compile(rf"/({'|'.join(map(re.escape, names))})(\.gz)?$", re.IGNORECASE)
        matches = [path for path in files if pattern.search(path.absolute().as_posix())]
        if len(matches) > 1:
            problems.append(
                f"{matches[0]} and {matches[1]} could both be the {role}. Move one away."
            )
        found[role] = matches[0].relative_to(root).as_posix() if matches else None
    layout = Layout(**found)
    if not layout.paths:
        problems.append(
            f"{root} holds no questions or dialogs. Add the VQA v2 or VisDial files under their "
            "official names, or visdial/train.jsonl and visdial/val.jsonl."
        )
    for role in layout.lacking():
        problems.append(
            f"{root}: {' or '.join(NAMES[role][:2])} is missing. Put it in that folder."
        )
    if problems:
        raise InputError(*problems)
    return layout
