"""Which files make up a data set."""

import re
from dataclasses import dataclass

Files = str | list[str] | None  # a split may have several tables
KINDS, SIDES = ("questions", "dialogs"), ("train", "val", "test")
_OFFICIAL = re.compile(r"mscoco_\w+_questions\.json|visdial_1\.0_", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Paths under the data root; None for what the data set does not have."""

    train_questions: Files = None
    train_annotations: str | None = None
    val_questions: Files = None
    val_annotations: str | None = None
    test_questions: Files = None
    cp_train_questions: str | None = None
    cp_test_questions: str | None = None
    train_dialogs: Files = None
    val_dialogs: Files = None
    test_dialogs: Files = None
    val_relevance: str | None = None
    val_references: str | None = None
    train_relevance: str | None = None
    train_references: str | None = None
    train_captions: str | None = None
    val_captions: str | None = None
    train_source: str | None = None
    train_target: str | None = None
    val_source: str | None = None
    val_target: str | None = None
    test_source: str | None = None
    test_target: str | None = None
    word_vectors: str | None = None

    def files(self, role: str) -> list[str]:
        found = getattr(self, role, None)
        return [found] if isinstance(found, str) and found else list(found or [])

    @property
    def paths(self) -> list[str]:
        return [path for role in vars(self) for path in self.files(role)]

    @property
    def is_own(self) -> bool:
        """Whether the questions and dialogs are all in tables, and none in a benchmark's files."""
        asked = [path for kind in KINDS for side in SIDES for path in self.files(f"{side}_{kind}")]
        return bool(asked) and not (self.train_annotations or any(map(_OFFICIAL.search, asked)))

    def lacking(self) -> list[str]:
        """The roles that are empty, although another file needs them."""

        def is_official(role: str) -> bool:
            annotated = getattr(self, role.replace("questions", "annotations")) and "que" in role
            return bool(annotated) or any(map(_OFFICIAL.search, self.files(role)))

        dialogs, cp = ["train_dialogs", "val_dialogs"], ["cp_train_questions", "cp_test_questions"]
        train_asked, val_asked = ([f"{s}_questions", f"{s}_annotations"] for s in ("train", "val"))
        val_asked = val_asked[: 1 + is_official("val_questions")]
        asked = train_asked + val_asked if is_official("train_questions") else train_asked[:1]
        train, val, test = ([f"{s}_source", f"{s}_target"] for s in SIDES)
        needs = [
            ([*train_asked, *val_asked, "test_questions"], asked),
            (val_asked, val_asked),
            (cp, [*cp, *asked, *val_asked]),
            ([*dialogs, "test_dialogs"], dialogs[: 1 + is_official("train_dialogs")]),
            (["val_relevance", "val_references", "train_relevance", "train_references"], dialogs),
            (train + val + test, train),
            (val if self.test_source or self.test_target else train + val, val),
            (test, test),
        ]
        filled = {role for role, path in vars(self).items() if path}
        wanted = (role for some, needed in needs if filled & {*some} for role in needed)
        return [role for role in dict.fromkeys(wanted) if role not in filled]

    @property
    def has_captions(self) -> bool:
        """Whether both splits have captions, from COCO or from the dialogs."""
        return bool(self.train_dialogs or (self.train_captions and self.val_captions))
