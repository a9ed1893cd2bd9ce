"""What a data root contains: its text, and the images that the text is about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath, PureWindowsPath

from vda.datasets.dataset import Dataset, read_dataset
from vda.datasets.discovery import table_files
from vda.datasets.embedded import embedded_name
from vda.datasets.layout import Layout
from vda.datasets.picture_index import sides_of
from vda.datasets.pictures import (
    UNREAD,
    UnreadableError,
    files_under,
    list_pictures,
    require_readable,
)
from vda.datasets.roles import NO_OPTIONS, Options, side_of
from vda.errors import InputError

MOST_UNUSED = 0.25  # a share of the root's images; above it, only folders in use are extracted
FEW = 3


@dataclass(frozen=True)
class Choices:
    """The user's options for reading the data, where vda cannot tell by itself."""

    tables: Sequence[str] = ()
    options: Options = NO_OPTIONS
    images: Sequence[str] = ()  # folders


@dataclass(frozen=True)
class Survey:
    root: Path
    data: Dataset
    folders: list[str]  # for data.images
    pictures: list[str]  # all the images in those folders


def survey(root: Path, layout: Layout, choices: Choices) -> Survey:
    named = [_under(root, folder) for folder in choices.images]
    is_blind = choices.options.columns.get("image") == ""
    keys = [] if is_blind else list_pictures(root, named or ["."])
    if named and not (keys or is_blind):
        raise InputError(f"{root / named[0]} holds no images. Correct --images.")
    data = read_dataset(root, layout, keys or None, choices.options)
    used = set(chain(*data.pictures.values()))
    if not is_blind and (data.problems or not keys):
        _require_a_known_format(root, used - {*keys})
    data.warnings += [] if choices.tables else [*_unread_split_warnings(root, layout)][:FEW]
    if data.pictures and not keys:
        data.warnings.append(f"No image under {root} is read, so the models train blind.")
    if named and keys:
        _require_own_pictures(root, data, {*keys})
    if named or not keys:
        return Survey(root, data, named if keys else [], keys)
    if data.problems or (layout.is_own and _few_and_readable(root, {*keys} - used, len(keys))):
        return Survey(root, data, ["."], keys)  # "." also covers folders that are added later
    parents = {path.parents[bool(embedded_name(path))] for path in map(PurePosixPath, used)}
    folders = sorted(str(folder) for folder in parents if not parents.intersection(folder.parents))
    return Survey(root, data, folders, list_pictures(root, folders))


def _require_own_pictures(root: Path, data: Dataset, keys: set[str]) -> None:
    """Refuse if --images would give test rows the training images with the same file names."""
    left_out = defaultdict(list)
    for key in sorted({*list_pictures(root, ["."])} - keys):
        left_out[PurePosixPath(key).name].append(key)
    for splits in data.splits.values():
        trained = {example.picture for example in splits.train}
        for example in (example for example in splits.reported if example.picture in trained):
            for key in left_out[PurePosixPath(example.picture).name]:
                if example.side in sides_of(key) - sides_of(example.picture):
                    raise InputError(
                        f"{example.path} would get the training image {example.picture}, and "
                        f"not {key}. Leave out --images, or give it both folders."
                    )


def _few_and_readable(root: Path, unused: set[str], count: int) -> bool:
    with suppress(UnreadableError):
        if len(unused) <= MOST_UNUSED * count:
            require_readable(root / key for key in unused)
            return True
    return False


def _unread_split_warnings(root: Path, layout: Layout) -> Iterator[str]:
    """A warning for each table that is named like a test or validation set and is not read."""
    read = {(root / name).with_suffix("") for name in layout.paths}
    for path in table_files(root) if layout.is_own else ():
        splits = {side_of(part) for part in path.relative_to(root).parts}
        if splits & {"val", "test"} and path.with_suffix("") not in read:
            yield (
                f"{path} is not read. If it is part of the data, give it the columns of the "
                "others, with answers, and name every table with --table."
            )


def _under(root: Path, folder: str) -> str:
    """A folder's path relative to the root.

    The user may give it from the root or the working folder.
    """
    for path in root / folder, Path(folder):
        if path.is_dir():
            if path.is_relative_to(root) and ".." not in path.relative_to(root).parts:
                return path.relative_to(root).as_posix()
            if path.resolve().is_relative_to(root.resolve()):
                return path.resolve().relative_to(root.resolve()).as_posix()
    raise InputError(f"--images {folder} is not a folder under {root}. Name one, or link it there.")


def _require_a_known_format(root: Path, unmatched: set[str]) -> None:
    """Refuse images in an unreadable format, which would otherwise seem to be missing."""
    names = {PureWindowsPath(name).name.lower() for name in unmatched}

    def is_meant(path: Path) -> bool:
        stem = path.name.lower().removesuffix(".gz").rpartition(".")
        return path.name.lower() in names or (f".{stem[2]}" in UNREAD and stem[0] in names)

    files = [path for path in files_under(root) if is_meant(path)]
    if files and (unread := sorted({*files} - {root / key for key in list_pictures(root, ["."])})):
        others = f", nor are {len(unread) - 1:,} more" if unread[1:] else ""
        raise InputError(
            f"{unread[0]} is not in a format that Pillow reads{others}. Convert the images to "
            "PNG or JPEG, and keep their names except for the extension."
        )
