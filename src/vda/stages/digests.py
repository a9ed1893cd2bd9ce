"""Hashes of files' content, remembered for as long as their sizes and times stay the same."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vda.files import load_json, save_json
from vda.formats.pictures import files_under
from vda.formats.records import readable


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


class Digests:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._known: dict[str, list[Any]] = {}  # path -> [size and times, hash]
        with suppress(OSError, ValueError):
            self._known = load_json(cache)
        self._changed = False

    def file(self, path: Path) -> str:
        with readable(path):
            stat, key = path.stat(), str(path)
            stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            if key not in self._known or self._known[key][0] != stamp:
                with path.open("rb") as file:
                    self._known[key] = [stamp, hashlib.file_digest(file, "sha256").hexdigest()[:32]]
                self._changed = True
        return self._known[key][1]

    def tree(self, root: Path, paths: Iterable[Path | str], ignore: str = "") -> str:
        """One hash for these files and folders under `root`, wherever `root` is."""
        files = []
        for path in (root / path for path in paths):
            files += files_under(path) if path.is_dir() else [path]
        return digest_of(
            {
                path.relative_to(root).as_posix(): self.file(path)
                for path in files
                if path.name != ignore and path.parent.name != "__pycache__"
            }
        )

    def save(self) -> None:
        if self._changed:
            save_json(self._cache, self._known)
            self._changed = False
