"""Hashes of files' content, remembered for as long as their sizes and times stay the same."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from vda.datasets.pictures import files_under
from vda.datasets.records import readable
from vda.files import hash_of, hash_of_file, load_json, save_json

T = TypeVar("T")


class Digests:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._known: dict[str, list[Any]] = {}  # key -> [stamp, value]
        with suppress(OSError, ValueError):
            self._known = load_json(cache)
        self._changed = False

    def remembered(self, key: str, stamp: Any, compute: Callable[[], T]) -> T:
        """A cached value, computed again when `stamp` changes. JSON must be able to hold both."""
        if key not in self._known or self._known[key][0] != stamp:
            self._known[key], self._changed = [stamp, compute()], True
        return self._known[key][1]

    def of_file(self, path: Path, compute: Callable[[Path], T], label: str = "") -> T:
        with readable(path):
            stat = path.stat()
            stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            return self.remembered(f"{label}{path}", stamp, lambda: compute(path))

    def file(self, path: Path) -> str:
        return self.of_file(path, hash_of_file)

    def tree(self, root: Path, paths: Iterable[Path | str], ignore: str = "") -> str:
        """One hash for these files and folders under `root`, wherever `root` is."""
        files = []
        for path in (root / path for path in paths):
            files += files_under(path) if path.is_dir() else [path]
        return hash_of(
            {p.relative_to(root).as_posix(): self.file(p) for p in files if p.name != ignore}
        )

    def save(self) -> None:
        if self._changed:
            save_json(self._cache, self._known)
            self._changed = False
