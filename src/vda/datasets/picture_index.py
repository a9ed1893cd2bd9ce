"""Which picture a question or a dialog means."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from unicodedata import normalize

from vda.datasets.records import Fault

_OFFICIAL_NAME = re.compile(r"(?:coco|visualdialog)_([a-z]+\d{4})_\d+")
_TRAILING_NUMBER = re.compile(r"\d+$")
VISDIALS_OWN = ("val2018", "test2018")
ADD_IT = "Add its picture, or remove this record"


def _is_id(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 20


class PictureIndex:
    """Looks pictures up by path, by file name, or by the number that ends their name.

    Numbers repeat between collections: COCO's picture 42 is not VisDial val2018's. So a number
    means a picture of the file's own collection wherever that is present, and otherwise any
    picture outside VisDial's own collections. An imported store has to say which it holds.
    """

    def __init__(self, keys: Iterable[str], cure: str = ADD_IT) -> None:
        self._cure = cure
        self._keys = {normalize("NFC", key): key for key in keys}  # a Mac spells é as e and ´
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_number: dict[tuple[str | None, int], list[str]] = defaultdict(list)
        self._collections = set()
        self._meant_by: dict[str, str] = {}
        self._asked_in: dict[str, str] = {}  # an imported picture, and a collection that meant it
        for spelling, key in sorted(self._keys.items()):
            path = PurePosixPath(spelling)
            self._by_name[path.name].append(key)
            stem = path.stem.lower()
            if not (number := _TRAILING_NUMBER.search(stem)):
                continue
            if official := _OFFICIAL_NAME.fullmatch(stem):
                self._collections.add(official[1])
                self._by_number[official[1], int(number[0])].append(key)
            if not stem.startswith("visualdialog_"):
                self._by_number[None, int(number[0])].append(key)

    def find(self, image: int | str | None, collection: str) -> str:
        if image is None:
            raise Fault('it names no picture. Add "image" or "image_id"')
        if isinstance(image, int):
            scope = collection if collection in self._collections else None
            matches = self._by_number.get((scope, image), [])
        else:
            key = PurePosixPath(normalize("NFC", image).replace("\\", "/")).as_posix()
            matches = (
                [self._keys[key]]
                if key in self._keys
                else self._by_name.get(key) or self._imported(key)
            )
            if not matches and _is_id(key):
                return self.find(int(key), collection)
        if not matches:
            raise Fault(f"image {image} is absent. {self._cure}")
        if len(matches) > 1:
            raise Fault(
                f"image {image} could be {matches[0]} or {matches[1]}. Remove or rename one of them"
            )
        if isinstance(image, int) and not PurePosixPath(matches[0]).suffix:
            self._require_no_collision(matches[0], image, collection)
        return matches[0]

    def _require_no_collision(self, key: str, image: int, collection: str) -> None:
        """A bare id counts as COCO's, and no imported picture is both COCO's and VisDial's own."""
        both = collection, "coco" if _is_id(key) else self._asked_in.setdefault(key, collection)
        if len(own := [name for name in both if name in VISDIALS_OWN]) == 1:
            raise Fault(
                f"image {image} of VisDial's {own[0]} would get the regions of COCO's picture "
                f"{key}. Import the features of VisDial's pictures with --collection {own[0]}, "
                "and list that store in regions.stores, in place of any earlier import of them"
            )

    def _imported(self, key: str) -> list[str]:
        """An imported store knows a picture by its name without the ending, or by its number."""
        if _is_id(key):
            return []
        stem = PurePosixPath(key).stem
        number = re.fullmatch(r"(?:coco_[a-z]+\d{4}_)?0*(\d+)", stem.lower())
        names = stem, number[1] if number else stem
        found = [self._keys[name] for name in names if name in self._keys][:1]
        if found and (other := self._meant_by.setdefault(found[0], key)) != key:
            raise Fault(
                f"images {key} and {other} would both be {found[0]} of the imported store. Give "
                "each picture a name of its own, and write it one way"
            )
        return found
