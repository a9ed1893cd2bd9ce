"""Which image a question or a dialog means."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote

from vda.datasets.embedded import embedded_name
from vda.datasets.records import Fault, Problems
from vda.datasets.roles import side_of

_OFFICIAL_NAME = re.compile(r"(?:coco|visualdialog)_([a-z]+\d{4})_\d+")
_TRAILING_NUMBER = re.compile(r"\d+$")
_LEADING_NUMBER = re.compile(r"\d+(?=[ _-])")
VISDIALS_OWN = ("val2018", "test2018")
_ADDRESS = re.compile(r"[a-z][a-z0-9]+://[^?#]*", re.IGNORECASE)
FEW = 10  # images; more than this that match in the same way are a real group, such as a class
ADD_IT = "Add its image, or remove this record"


def _is_id(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 20


def _doubtful_matches(
    found: Mapping[int | str, str], beside: str
) -> Iterator[tuple[int | str, Fault]]:
    """The images of a table that were found by a loose match, and differently from most others.

    So a missing scan does not become a mask with its number, or another folder's file.
    """

    def way(image: int | str) -> str:
        path = PurePosixPath(found[image])
        where = "" if beside == "." or path.is_relative_to(beside) else "elsewhere"
        if _is_id(str(image)) and not re.match("coco_|visualdialog_", path.name.lower()):
            return re.sub(r"\d+.*", f" {where}", path.stem.lower())
        return where

    ways = {image: way(image) for image in found}
    counts = Counter(ways.values())
    usual = max(counts, key=counts.__getitem__, default="elsewhere")
    example = next((found[image] for image in found if ways[image] == usual), "")
    for image, key in found.items() if usual != "elsewhere" else ():
        is_rare = 2 * counts[ways[image]] <= counts[usual] and counts[ways[image]] <= FEW
        is_apart = posixpath.dirname(key) != posixpath.dirname(example)
        if is_rare and is_apart and key != image and "/" not in str(image):
            fault = f"image {image} would be {key}, where the others are like {example}"
            yield image, Fault(f"{fault}. Add its own image, or write its whole path")


def sides_of(key: str) -> set[str]:
    """The splits after which the folders of this image are named."""
    return {*filter(None, map(side_of, key.split("/")[:-1]))}


def _choice_between(one: str, other: str) -> str:
    """Advice that names the outermost folders that differ, so their images share one message."""
    if posixpath.dirname(one) == posixpath.dirname(other):
        return "Remove or rename one of them"
    depth = len(PurePosixPath(posixpath.commonpath([one, other])).parts) + 1
    first, second = (
        PurePosixPath(*PurePosixPath(key).parent.parts[:depth]) for key in (one, other)
    )
    return (
        f"If one folder has the images of every row, choose between {first} and {second} with "
        "--images or in data.images; otherwise write each row's folder in the table"
    )


class Naming(NamedTuple):
    """A record that names an image. Its id and its split tell images of one name apart."""

    place: str
    image: int | str | None
    id: str = ""
    side: str = ""


class PictureIndex:
    """Looks images up by path, by the end of their path, or by the number that ends their name.

    Numbers repeat between collections: COCO's image 42 is not VisDial val2018's. So a number
    means an image of the file's own collection wherever that is present, and otherwise any
    image outside VisDial's own collections. An imported feature file has to say which it holds.
    """

    def __init__(self, keys: Iterable[str], cure: str = ADD_IT) -> None:
        self._cure = cure
        self._keys = {normalize("NFC", key): key for key in keys}  # a Mac spells é as e and ´
        self._by_ending: dict[str, list[str]] = defaultdict(list)  # of its path, in lower case
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_number: dict[tuple[str | None, int], list[str]] = defaultdict(list)
        self._collections = set()
        self._folder_of: dict[str, str] = {}  # the folder in which a longer path or a URL had it
        self._meant_by: dict[str, str] = {}
        self._asked_in: dict[str, str] = {}  # an imported image, and a collection that meant it
        for spelling, key in sorted(self._keys.items()):
            path = PurePosixPath(spelling)
            if inside := embedded_name(path):
                self._by_ending[inside].append(key)
                continue
            for start in range(len(parts := spelling.lower().split("/"))):
                self._by_ending["/".join(parts[start:])].append(key)
            stem = path.stem.lower()
            self._by_stem[str(int(stem)) if _is_id(stem) else stem].append(key)
            if not (number := _TRAILING_NUMBER.search(stem) or _LEADING_NUMBER.match(stem)):
                continue
            if official := _OFFICIAL_NAME.fullmatch(stem):
                self._collections.add(official[1])
                self._by_number[official[1], int(number[0])].append(key)
            if not stem.startswith("visualdialog_"):
                self._by_number[None, int(number[0])].append(key)

    def locate(
        self,
        path: Path,
        collection: str,
        beside: str,
        records: Iterable[Naming],
        problems: Problems,
    ) -> list[str]:
        """The image of each record of a file. If one is not found, `problems` gets the reason."""
        known: dict[tuple[object, ...], str | Fault] = {}
        found, named_side = [], side_of(path.name) or ""
        for place, image, id_, side in records:
            if isinstance(image, str) and f"{id_}/{image}".lower() in self._by_ending:
                is_shared = len(self._by_ending.get(image.lower(), ())) > 1
                image = f"{id_}/{image}" if is_shared else image
            if (image, side) not in known:
                try:
                    known[image, side] = self.find(image, collection, beside, side or named_side)
                except Fault as fault:
                    known[image, side] = fault
            found.append((place, image, known[image, side]))
        keys = {image: key for _, image, key in found if image is not None and isinstance(key, str)}
        faults: dict[object, Fault] = dict(_doubtful_matches(keys, beside))
        for place, image, key in found:
            if fault_here := faults.get(image) if isinstance(key, str) else key:
                problems.add(path, place, fault_here)
        return [key if isinstance(key, str) else str(image) for _, image, key in found]

    def find(
        self, image: int | str | None, collection: str, beside: str = ".", side: str = ""
    ) -> str:
        """The key of an image. A path may also start at `beside`, the folder of the naming file.

        Among several matches, those below `beside` win, then those in a folder named after `side`.
        """
        if image is None:
            raise Fault('it names no image. Add "image" or "image_id"')
        if "\n" in str(image):
            raise Fault(f"it has {len(str(image).splitlines())} images. Give it one, or remove it")
        if isinstance(image, int):
            scope = collection if collection in self._collections else None
            matches = self._by_number.get((scope, image), [])
            matches = matches if scope else self._by_stem.get(str(image), matches)
        else:
            key = normalize("NFC", image).replace("\\", "/")
            if not (matches := self._by_path(key, beside)) and _is_id(key):
                return self.find(int(key), collection, beside, side)
        if not matches:
            raise Fault(f"image {image!s:.200} is absent. {self._cure}")
        if len(matches) > 1:
            matches = [key for key in matches if key.startswith(f"{beside}/")] or matches
            matches = [key for key in matches if side in sides_of(key)] or matches
        if len(matches) > 1:
            cure = _choice_between(*matches[:2])
            raise Fault(f"image {image} could be {matches[0]} or {matches[1]}. {cure}")
        if isinstance(image, int) and not PurePosixPath(matches[0]).suffix:
            self._require_no_collision(matches[0], image, collection)
        return matches[0]

    def _by_path(self, name: str, beside: str) -> list[str]:
        """The images that match a path. Folders must agree, unless it leads outside the root."""
        if address := _ADDRESS.match(name):
            path = unquote(address[0])
            found = self._by_longest_ending(path) or self._by_path(posixpath.basename(path), ".")
            return self._require_one_folder(found, path)
        key, near = posixpath.normpath(name), posixpath.normpath(posixpath.join(beside, name))
        if exact := [self._keys[path] for path in (near, key) if path in self._keys][:1]:
            return exact
        ending = self._by_ending.get(near.lower()) or self._by_ending.get(key.lower())
        if ending:
            cased = [found for found in ending if normalize("NFC", found).endswith(key)]
            return cased or ending
        if _is_id(key):
            return []
        is_foreign = re.match(r"/|\.\./|[A-Za-z]:/", key)  # a path of another machine
        if is_foreign and (found := self._by_longest_ending(key)):
            return self._require_one_folder(found, key)
        return self._imported(key) or self._by_stem.get(key.lower(), [])

    def _by_longest_ending(self, path: str) -> list[str]:
        """The image whose whole key ends `path`, or else those that share its longest ending."""
        parts = path.split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        if whole := [self._keys[ending] for ending in endings if ending in self._keys]:
            return whole[:1]
        found = next(filter(None, (self._by_ending.get(end.lower()) for end in endings)), [])
        splits = sides_of(path)
        return [key for key in found if not (splits and (own := sides_of(key))) or splits & own]

    def _require_one_folder(self, found: list[str], name: str) -> list[str]:
        folder = posixpath.dirname(name).partition("://")[2] or posixpath.dirname(name)
        if found and (other := self._folder_of.setdefault(found[0], folder)) != folder:
            raise Fault(
                f"{found[0]} would stand for an image of {folder} and for one of {other}. Give "
                "each image a name of its own, and write it one way"
            )
        return found

    def _require_no_collision(self, key: str, image: int, collection: str) -> None:
        """A bare id counts as COCO's, and no imported image is both COCO's and VisDial's own."""
        both = collection, "coco" if _is_id(key) else self._asked_in.setdefault(key, collection)
        if len(own := [name for name in both if name in VISDIALS_OWN]) == 1:
            raise Fault(
                f"image {image} of VisDial's {own[0]} would get the regions of COCO's image "
                f"{key}. Import the features of VisDial's images with --collection {own[0]}, "
                "and list that feature file in regions.stores, in place of any earlier import"
            )

    def _imported(self, key: str) -> list[str]:
        """Look up an image in an imported feature file, by its file stem or by its number."""
        stem = PurePosixPath(key).stem
        number = re.fullmatch(r"(?:coco_[a-z]+\d{4}_)?0*(\d+)", stem.lower())
        names = stem, number[1] if number else stem
        found = [self._keys[name] for name in names if name in self._keys][:1]
        if found and (other := self._meant_by.setdefault(found[0], key)) != key:
            raise Fault(
                f"images {key} and {other} would both be {found[0]} in the feature file. Give "
                "each image a name of its own, and write it one way"
            )
        return found
